# frozen_string_literal: true

# Scores a log of single steps against the markers of an accuracy program.
#
# There, a constant 0x5NN000 marks line NN, and survives as an immediate in the machine code. The markers that a frame
# executes tell its method. The last and the next tell its line, or the lines that no marker separates.
class Accuracy
  Step = Struct.new(:pc, :cfp, :answers, :marker)

  def initialize(path, walks, events)
    @source = File.readlines(path)
    code = File.read("/proc/self/maps").scan(/^(\h+)-(\h+) r.x. \h+ 00:00 0 *(?:\[anon:.*)?$/)
    @jit_code = code.map { |start, finish| start.hex...finish.hex }
    @steps = events.map do |_, walk, pc, cfp, *stock|
      Step.new(pc, cfp, { walk: walks[walk][:frames].first&.values_at(:label, :line, :tier) || [], stock: })
    end
    @steps.each_cons(2) { |step, following| step.marker = marker(step.pc, following.pc) }
  end

  # The shares of the instructions at which each reader is right: of the machine code of the method `m` (:own), and of
  # all that runs while the frame of a marked method is on top, runtime helpers included (:all).
  def shares
    judged = activations.flat_map { judge(_1) }
    own = judged.select { |step, label| label == "Object#m" && jit?(step.pc) }
    { own:, all: judged }.transform_values { { steps: _1.size, walk: score(_1, :walk), stock: score(_1, :stock) } }
  end

  private

  def jit?(pc) = @jit_code.any? { _1.cover?(pc) }

  # The line that the instruction from `start` to `finish` marks. A Fixnum is twice its value, with or without a tag.
  def marker(start, finish)
    return unless jit?(start) && (5..15).cover?(finish - start)

    value = Recorder.read_code(finish - 4, 4).unpack1("V") >> 1
    (value >> 12) & 0xff if value & ~0xff01f == 0x500000
  end

  # The steps of each frame, from its push to its pop, without its callees'.
  def activations
    open = []
    @steps.each_with_object([]) do |step, all|
      open.pop while open.any? && open.last.first.cfp < step.cfp
      all << open.push([]).last unless open.last&.first&.cfp == step.cfp
      open.last << step
    end
  end

  # [[step, label, lines]]
  def judge(steps)
    markers = steps.filter_map(&:marker)
    return [] if markers.empty?

    first = markers.first.downto(1).find { @source[_1 - 1].start_with?("def ") }
    last = (first..).find { @source[_1 - 1].start_with?("end") }
    label = "Object##{@source[first - 1][/def (\w+)/, 1]}"
    before = first
    steps.map do |step|
      before = markers.shift if step.marker
      after = step.marker || markers.first || last
      [step, label, [before, after, *before..after]]
    end
  end

  def score(judged, reader)
    answers = judged.map { |step, label, lines| [step.answers[reader], label, lines] }
    named = answers.select { |(name, _), label| name == label }
    counts = { method: named.size, line: named.count { |(_, line), _, lines| lines.include?(line) },
               zjit: named.count { |answer, _| answer[2] == "zjit" } }
    counts.transform_values { _1.fdiv(judged.size) }
  end
end
