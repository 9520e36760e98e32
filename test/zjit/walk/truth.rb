# frozen_string_literal: true

# Judges walks against traces (see trace.rb) of the same program, taken in other processes without the lens.
#
# Backtraces fold a built-in method's inner calls away, so of each run of built-in frames only the outermost counts.
class Truth
  HARNESS = __dir__

  def initialize(*traces)
    @threads = traces.first
    stacks = traces.flatten(2).uniq.map { program_part(_1) }
    @stacks = stacks.flat_map { |stack| stack.each_index.map { without_leaf_line(stack.drop(_1)) } }.to_set
    frames = stacks.flatten(1).group_by { _1[0, 2] }
    @lines = frames.transform_values { |same| Range.new(*same.map(&:last).minmax) }
  end

  # Whether the program was ever in this stack: each method, each caller's line, and a leaf line inside its method.
  def possible?(frames)
    stack = program_part(triples(frames))
    return true if stack.empty?

    label, path, line = stack.first
    @stacks.include?(without_leaf_line(stack)) &&
      (path.empty? || frames.first[:line_status] == "unknown" || @lines[[label, path]].cover?(line))
  end

  # Each distinct way through the program: the order in which a thread entered and left its methods and blocks, from
  # one call by the harness to its return. Comparing these shows that no frame is lost or invented, however brief.
  def visits = visits_in(@threads.map { |stacks| stacks.map { chain(_1) } })

  def visits_of(walks, events)
    chains = walks.map { _1 && chain(triples(_1[:frames])) }
    visits_in(events.group_by(&:first).values.map { |thread| thread.map { chains[_1[1]] } })
  end

  private

  # The program's own frames as text: "" in the harness, and nil on a fiber that has none yet.
  def chain(stack)
    labels = program_part(stack).reject { _1[1].empty? }.map(&:first)
    labels.join(" < ") if labels.any? || stack.any? { _1[1].start_with?(HARNESS) }
  end

  def visits_in(threads)
    visits = threads.flat_map { |chains| chains.compact.chunk { _1.empty? ? :_separator : true }.map(&:last) }
    visits.map { |chains| chains.chunk(&:itself).map { "#{_1.first}\n" }.join.b }.uniq.sort
  end

  # A TracePoint does not report the VM's own helper methods.
  def triples(frames)
    frames.drop_while { _1[:label].match?(/\A(RubyVM::FrozenCore|core#)/) }
          .map { [_1[:label], _1[:path].start_with?("<internal:") ? "" : _1[:path], _1[:line]] }
  end

  def program_part(stack)
    stack = stack.take_while { !_1[1].start_with?(HARNESS) }
    stack.pop while stack.last && stack.last[1].empty?
    stack.chunk_while { |inner, outer| inner[1].empty? && outer[1].empty? }
         .map { |run| run.last[1].empty? ? [run.last[0], "", 0] : run.last }
  end

  def without_leaf_line(stack) = [stack.first[0, 2], *stack.drop(1)]
end
