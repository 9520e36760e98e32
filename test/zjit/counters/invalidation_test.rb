# frozen_string_literal: true

require_relative "../test_helper"
require_relative "../support/oracle"

# Each program breaks an assumption while a frame that relies on it is running.
class CountersThroughInvalidationTest < Minitest::Test
  include Oracle

  def assert_invalidates(counter, expected, code)
    run = assert_exact(code, flags: EAGER)

    assert_equal expected, run.out.chomp
    refute_empty run.lines(counter), "no site for #{counter} among #{run.sites.map { _1["counter"] }.uniq}"
    run
  end

  def test_a_redefined_method
    run = assert_invalidates "exit_patchpoint_method_redefined", "[2, 2, 2, 2, 11, 20]", <<~RUBY
      def value = 1
      def sum(n)
        a = value
        Object.class_eval { def value = 10 } if n == 4
        a + value
      end
      p (0..5).map { sum(it) }
    RUBY

    assert_equal({ ["Object#sum", 5] => 1 }, run.lines("exit_patchpoint_method_redefined"))
  end

  def test_a_redefined_operator
    assert_invalidates(/exit_patchpoint_(bop|method)_redefined/, "[6, 6, 6, 6, 42, 42]", <<~RUBY)
      def change = Integer.prepend(Module.new { def *(_) = 42 })
      def product(n, a)
        change if n == 4
        a * 3
      end
      p (0..5).map { product(it, 2) }
    RUBY
  end

  def test_a_redefined_basic_operation
    assert_invalidates "exit_patchpoint_bop_redefined", "[\"a\", \"a\", \"a\", \"a\", 42, 42]", <<~RUBY
      def change = String.prepend(Module.new { def freeze = 42 })
      def text(n)
        change if n == 4
        "a".freeze
      end
      p (0..5).map { text(it) }
    RUBY
  end

  def test_a_changed_constant
    assert_invalidates "exit_patchpoint_stable_constant_names", "[2, 2, 2, 2, 11, 20]", <<~RUBY
      LIMIT = 1
      def change = Object.send(:remove_const, :LIMIT).then { Object.const_set(:LIMIT, 10) }
      def sum(n)
        a = LIMIT
        change if n == 4
        a + LIMIT
      end
      p (0..5).map { sum(it) }
    RUBY
  end

  def test_a_singleton_class
    assert_invalidates "exit_patchpoint_no_singleton_class", "[3, 3, 3, 3, 42, 3]", <<~RUBY
      def change(text) = text.define_singleton_method(:bytesize) { 42 }
      def size(n, text)
        change(text) if n == 4
        text.bytesize
      end
      p (0..5).map { size(it, +"abc") }
    RUBY
  end

  def test_tracing
    assert_invalidates "exit_patchpoint_no_tracepoint", "[5, 6]", <<~RUBY
      TRACE = TracePoint.new(:line) { |point| LINES << point.lineno if point.method_id == :traced }
      LINES = []
      def traced(n)
        TRACE.enable(target_thread: nil) if n == 4
        n += 1
        n * 2
      end
      5.times { traced(it) }
      TRACE.disable
      p LINES
    RUBY
  end

  def test_an_escaped_environment
    assert_invalidates "exit_patchpoint_no_ep_escape", "[1, 1, 1, 1, 1, 1]", <<~RUBY
      def local(name)
        a = 1
        send(name)
        a
      end
      p (0..5).map { local(it == 4 ? :binding : :itself) }
    RUBY
  end

  def test_the_first_ractor
    assert_invalidates "exit_patchpoint_single_ractor_mode", "[1, 1, 1, 1, 1, 1]", <<~RUBY
      Warning[:experimental] = false
      LIST = [1]
      def start = Ractor.new { 1 }.join.then { sleep 0.02 }
      def first(n)
        start if n == 4
        LIST[0]
      end
      p (0..5).map { first(it) }
    RUBY
  end

  def test_every_frame_of_a_recursion_and_its_recompilations
    run = assert_exact(<<~RUBY, flags: EAGER)
      def value = 0
      def down(n, next_value)
        Object.define_method(:value) { next_value } if n.zero? && next_value
        (n.zero? ? 0 : down(n - 1, next_value)) + value
      end
      p (1..6).map { |round| 5.times { down(20, nil) }.then { down(20, round) } }
    RUBY

    assert_equal "[21, 42, 63, 84, 105, 126]\n", run.out
  end

  def test_a_method_that_was_collected_before_its_assumption_died
    assert_exact(<<~RUBY, flags: EAGER)
      LIMIT = 1
      50.times { Class.new { eval("def get = LIMIT + 1") }.new.then { |object| 5.times { object.get } } }
      3.times { GC.start }
      Object.send(:remove_const, :LIMIT)
      TracePoint.new(:line) {}.enable { p 1 }
    RUBY
  end
end
