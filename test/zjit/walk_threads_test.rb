# frozen_string_literal: true

require_relative "test_helper"
require_relative "walk/client_helper"

# The C API on other threads, fibers, Ractors and processes.
class WalkThreadsTest < Minitest::Test
  include ClientHelper
  parallelize_me!

  { native: "0", m_n: "1" }.each do |kind, switch|
    env = { "RUBY_MN_THREADS" => switch }

    define_method(:"test_each_of_many_#{kind}_threads_gets_its_own_stack") do
      walks = ask_client(<<~RUBY, env:)
        def down(n) = n == 0 ? Array.new(40) { Thread.pass; Client.walk(64) } : down(n - 1)
        threads = Array.new(8) { |n| Thread.new { down(n) } }
        threads.map { [_1.object_id, _1.value] }
      RUBY

      walks.each_with_index do |(thread, own), depth|
        assert_equal([[thread, depth + 1]], own.map { [_1[:thread], labels(_1).count("Object#down")] }.uniq)
      end
      assert_equal 8, walks.flat_map(&:last).map { _1[:thread_id] }.uniq.size
    end

    define_method(:"test_parked_#{kind}_threads_are_walked_and_ended_ones_have_no_stack") do
      parked, in_fiber, ended, own = ask_client(<<~RUBY, env:)
        def wait = Queue.new.pop
        threads = [Thread.new { wait }, Thread.new { Fiber.new { wait }.resume }, Thread.new {}]
        Thread.pass until threads.all?(&:stop?)
        threads.last.join
        [*threads, Thread.current].map { Client.walk(64, _1) }
      RUBY

      assert_equal [:ok, false], parked.values_at(:status, :has_gvl)
      assert_equal [["Object#wait", 1], ["block in <main>", 2]], own_frames(parked, :label, :line)
      assert_equal ["Object#wait", "block (2 levels) in <main>"], labels(in_fiber)
      assert_equal [:no_stack, []], ended.values_at(:status, :frames)
      assert_equal [:ok, true], own.values_at(:status, :has_gvl)
    end

    define_method(:"test_ten_thousand_short_#{kind}_threads_under_sampling") do
      program = "Recorder.sample(20_000) { 10_000.times { Thread.new {}.join } }\n" \
                "puts Recorder.walks.compact.map { _1[:status] }.uniq"
      statuses = run_ruby!(program, flags: lens_flags(:zjit, "test/zjit/walk/recorder.c"), env:, timeout: 600).out.split

      assert_equal %w[ok], statuses - %w[no_stack not_ruby_thread]
    end
  end

  # The main Ractor compiles `here` while the others wait. Ractors that race to compile it can finish before it is.
  def test_fibers_and_ractors_have_their_own_identity_and_stack
    main, fiber, *ractors = ask_client(<<~RUBY)
      def here = Client.walk(64)
      ractors = Array.new(2) { Ractor.new { Ractor.receive && here } }
      calls = 0
      here while (calls += 1) <= 100
      ractors.each { _1 << true }
      [here, Fiber.new { here }.resume, *ractors.map(&:value)]
    RUBY

    assert_equal main.values_at(:thread, :ractor_id), [fiber[:thread], 1]
    refute_equal main[:fiber_id], fiber[:fiber_id]
    assert_equal ["Object#here", "block in <main>"], labels(fiber)
    assert_equal [1, 2, 3], [main, *ractors].map { _1[:ractor_id] }.sort
    ractors.each { assert_equal ["Object#here", "zjit"], own_frames(_1, :label, :tier).first }
  end

  def test_a_walk_without_the_gvl_never_meets_moved_objects
    whole, compacting, other = ask_client(<<~'RUBY')
      junk = Array.new(500) { RubyVM::InstructionSequence.compile("1") }
      eval((0...30).map { "def f#{_1} = [1].each { break f#{_1 + 1} }\n" }.first(15).join + "def f15 = Client.walk_without_gvl")
      junk.clear
      walker = Thread.new { f0 }
      Thread.pass until walker.stop?
      GC.auto_compact = true
      10.times do
        GC.verify_compaction_references(toward: :empty)
        GC.start(immediate_mark: false)
        Array.new(30_000) { "filler #{_1}" }
        sleep 0.01
      end
      Client.stop
      walker.value
    RUBY

    assert_equal [true, true, 0], [whole.positive?, compacting.positive?, other]
  end

  # This calls mark functions outside a collection, with a callback that allocates.
  def test_the_heap_can_be_inspected_while_frames_are_retained
    assert_equal :ok, ask_client(<<~RUBY)[:status]
      require "objspace"
      Client.keep
      lists = ObjectSpace.reachable_objects_from_root.values.flatten.grep(ObjectSpace::InternalObjectWrapper)
      hidden = lists.flat_map { ObjectSpace.reachable_objects_from(_1) }.grep(ObjectSpace::InternalObjectWrapper)
      hidden.select! { _1.type == :T_DATA }
      GC.stress = 1
      hidden.each { ObjectSpace.reachable_objects_from(_1) }
      GC.stress = false
      Client.kept
    RUBY
  end

  def test_a_child_forked_from_a_thread_walks_and_compacts
    walk = ask_client(<<~RUBY)
      walker = Thread.new { Client.walk_without_gvl }
      Thread.pass until walker.stop?
      def in_child = GC.compact && Client.walk
      reader, writer = IO.pipe
      Thread.new { Process.wait(fork { Marshal.dump(in_child, writer) }) }.join
      Client.stop
      Marshal.load(reader)
    RUBY

    assert_equal [:ok, true, "Object#in_child"], [*walk.values_at(:status, :has_gvl), labels(walk).first]
  end
end
