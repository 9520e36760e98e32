# frozen_string_literal: true

# The stacks that a program goes through, as Ruby's own TracePoint and caller_locations tell them.
class Trace
  EVENTS = %i[line call return b_call b_return c_call c_return class end].freeze
  LEAVING = %i[return b_return end].freeze

  def initialize
    @threads = Hash.new { |all, thread| all[thread] = [] }.compare_by_identity
  end

  # For each thread, its stacks in order; a frame is [label, path, line], and the path of a C method is "".
  def record(&)
    TracePoint.new(*EVENTS) { note(_1, caller_locations(1)) }.enable(target_thread: nil, &)
    @threads.values
  end

  private

  def note(point, locations)
    # A method from define_method has been left already, as a block.
    return if point.event == :return && locations[0].label.start_with?("block ")

    stack = locations.map { [_1.label, native?(_1) ? "" : _1.path, _1.lineno] }
    stacks = @threads[Thread.current]
    stacks << [[*stack[0][0, 2], point.lineno], *stack.drop(1)] if stack.dig(0, 1) == point.path
    stacks << stack
    stacks << [[native_label(point), "", 0], *stack] if point.event == :c_call
    stacks << stack.drop(1) if LEAVING.include?(point.event) && stack.dig(0, 1) == point.path
  end

  # A backtrace gives a built-in method its caller's place. Only the programs' own classes have Ruby methods.
  def native?(location)
    owner, name = location.label.match(/\A([A-Z][\w:]*)[#.](.*)/)&.captures
    return location.path.start_with?("<internal:") unless owner

    owner = Object.const_get(owner)
    method = location.label.include?("#") ? owner.instance_method(name) : owner.method(name)
    method.source_location.nil? || method.source_location[0].start_with?("<internal:")
  end

  def native_label(point)
    owner = point.defined_class
    return "#{owner.name}##{point.method_id}" if owner.name

    is_class_method = owner.singleton_class? && owner.attached_object.is_a?(Module)
    is_class_method ? "#{owner.attached_object}.#{point.method_id}" : point.method_id.to_s
  end
end
