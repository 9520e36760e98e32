# frozen_string_literal: true

require_relative "../test_helper"
require_relative "../support/oracle"

# Calls that never return, return twice, or return in another order or process.
class CountersThroughControlTest < Minitest::Test
  include Oracle

  def test_exceptions_throws_and_breaks
    assert_exact(<<~RUBY, flags: EAGER)
      def leaf(n) = n % 3 == 0 ? raise(ArgumentError) : n % 5 == 0 ? throw(:out, n) : 100 / (n % 7)
      def middle(n) = leaf(n) + 1
      def early(list) = list.each { return it if it > 2 }
      def guarded(n)
        tries = 0
        begin
          catch(:out) { middle(n + tries) + [1, 2, 3].each { break it if it == 2 } + early([1, 2, 3]) }
        rescue ArgumentError, ZeroDivisionError
          retry if (tries += 1) < 2
          -1
        ensure
          tries += 1
        end
      end
      p (1..500).sum { guarded(it) }
    RUBY
  end

  def test_a_stack_overflow
    run = assert_exact(<<~RUBY, flags: EAGER)
      def down(n) = down(n + 1) + 1
      3.times { begin; down(0); rescue SystemStackError => e; p e.class; end }
    RUBY

    assert_equal "SystemStackError\n" * 3, run.out
  end

  def test_fibers_that_finish_wait_or_are_dropped
    assert_exact(<<~RUBY, flags: EAGER)
      def step(n) = Fiber.yield(n) + 1
      def work(n) = n.times.sum { |i| i.even? ? step(i) : i }
      fibers = Array.new(200) { |n| Fiber.new { work(n % 9) } }
      3.times { p(fibers.select(&:alive?).sum { it.resume(1) }) }
      fibers.shift(100)
      GC.start
      p [1, 2, 3].each.then { |e| [e.next, e.next] }
    RUBY
  end

  def test_a_continuation_that_returns_many_times
    run = assert_exact(<<~RUBY, flags: [*EAGER, "-W0"])
      require "continuation"
      def mark = callcc { $again = it; 0 }
      def twice(n) = n.even? ? mark + n : mark - n
      total = 0
      20.times do |n|
        $count = 0
        value = twice(n)
        total += value
        $again.call($count) if ($count += 1) < 4
      end
      p total
    RUBY

    assert_equal "80\n", run.out
  end

  # Whether another thread's start or end interrupts JIT code varies, so each waits outside it for its turn.
  def test_threads_that_take_turns_or_are_killed
    assert_exact(<<~RUBY, flags: EAGER)
      def wait(queue) = queue.pop + 1
      def work(queue, n) = n.times.sum { |i| i == 7 ? wait(queue) : i }
      queues = Array.new(8) { Queue.new }
      threads = queues.map { |queue| Thread.new { work(queue, 50) }.tap { |t| t.join(0.02) } }
      threads.zip(queues).each_slice(2) do |(first, queue), (second, _)|
        queue << 1
        p first.value
        second.kill.join
      end
    RUBY
  end

  # The lowest priority shortens a time slice to an eighth, so that no machine finishes a thread's work in one.
  def test_threads_that_preempt_each_other_lose_nothing
    run = record(<<~RUBY, flags: EAGER)
      Box = Struct.new(:value)
      def read(box) = box.public_send(:value)
      def work(box, n) = n.times { read(box) }
      work(Box.new(1), 10)
      RubyVM::ZJIT.reset_stats!
      Thread.current.priority = -3
      Array.new(4) { Thread.new { work(Box.new(1), 2_000_000) } }.each(&:join)
    RUBY
    calls = run.lines(/\A(send_fallback_|\w+_optimized_send_count\z)/).fetch(["Object#read", 2])

    assert_equal 8_000_000, calls
    assert_operator run.stats["exit_interrupt"], :>, 0
    assert_sites_add_up run
  end

  def test_a_forked_child_counts_on_from_its_parent
    assert_exact(<<~RUBY, flags: EAGER)
      def add(a, b) = a + b
      def counts = RubyVM::ZJIT.stats.values_at(:zjit_insn_count, :guard_type_count, :side_exit_count)
      $stdout.sync = true
      100.times { add(it, 1) }
      Process.wait(fork do
        def triple(a) = a * 3
        100.times { add(triple(it), 1.5) }
        p counts
      end)
      100.times { add(it, 1) }
    RUBY
  end

  def test_compaction_moves_what_the_code_names
    run = assert_exact(<<~RUBY, flags: EAGER)
      classes = Array.new(40) do |n|
        Array.new(100) { Object.new }
        Class.new { class_eval "TEXT = 'text \#{n}'.freeze; def text = TEXT; def both = [text, text, :\\"s\#{n}\\", 2**70]" }
      end
      objects = classes.map(&:new)
      before = Array.new(5) { objects.map(&:both) }.uniq
      3.times do
        GC.verify_compaction_references(expand_heap: true, toward: :empty)
        p Array.new(5) { objects.map(&:both) }.uniq == before
      end
    RUBY

    assert_equal "true\n" * 3, run.out
  end

  %w[--zjit-trace-exits --zjit-trace-exits=exit_patchpoint_stable_constant_names].each do |flag|
    define_method(:"test_exits_traced_by_#{flag}") do
      skip "skipped: on arm64 ZJIT's own tracing crashes on this program" unless x86_64?
      run = assert_exact(<<~RUBY, flags: [*EAGER, flag], chdir: tmpdir)
        LIMIT = 1
        def add(a, b) = (Object.send(:remove_const, :LIMIT).then { Object.const_set(:LIMIT, 2) } if a == 70; a + b + LIMIT)
        100.times { add(it, it.between?(40, 60) ? 1.5 : 1) }
        p RubyVM::ZJIT.exit_locations[:samples]
        RubyVM::ZJIT.define_singleton_method(:dump_locations) {}
      RUBY

      assert_operator Integer(run.out), :>, 0
    end
  end

  # --zjit-mem-size ends compilation in the same way, but at a point that varies with ZJIT's own allocations.
  # The embedded host's code is smaller than stock's, so more of it fits and only the results can be compared.
  def test_running_out_of_code_memory
    methods = embedded_host? ? 2000 : 1000
    program = <<~RUBY
      LIMIT = 1
      #{methods}.times { |n| eval "def m\#{n}(a) = a.odd? ? [a + LIMIT, a * \#{n}].max : m\#{n / 2}(a + 1)" }
      run = -> { #{methods}.times.sum { |n| 4.times.sum { send(:"m\#{n}", it) } } }
      p run.call
      Object.send(:remove_const, :LIMIT)
      LIMIT = 2
      p run.call
    RUBY
    flags = [*EAGER, "--zjit-exec-mem-size=1"]
    run = embedded_host? ? record(program, flags:) : assert_exact(program, flags:)

    assert_equal run_ruby!(program).out, run.out
    assert_operator run.stats["failed_iseq_count"], :>, 0
    assert_sites_add_up run
  end
end
