# frozen_string_literal: true

require_relative "../test_helper"
require_relative "../support/profiler"

class ProfilerThreadsTest < Minitest::Test
  include ProfilerHelper

  SCHEDULERS = { native: {}, many_to_many: { "RUBY_MN_THREADS" => "1" } }.freeze

  SCHEDULERS.each do |scheduler, env|
    define_method("test_samples_go_to_the_thread_that_ran_#{scheduler}") do
      got = ask(<<~'RUBY', env:)
        4.times { eval "def work#{_1} = #{(_1 + 1) * 10}.times { burn(3); sleep 0.001 }" }
        threads = nil
        profile = ZJIT::Lens.profile(hz: 2000) { threads = Array.new(4) { |n| Thread.new { send("work#{n}") } }.each(&:join) }
        answer(threads.each_with_index.map do |thread, n|
          samples = under(profile, "Object#work#{n}")
          [samples.map(&:thread_id).uniq == [thread.object_id], total_ms(samples)]
        end)
      RUBY
      assert_equal [true] * 4, got.map(&:first)
      got.each.with_index(1) { |(_, ms), n| assert_in_epsilon 30 * n, ms, 0.25 }
    end

    define_method("test_each_threads_wall_weights_add_up_to_its_elapsed_time_#{scheduler}") do
      got = ask(<<~RUBY, env:)
        reader, _writer = IO.pipe
        jobs = [-> { loop { burn(1) } }, -> { loop { burn(1) } }, -> { sleep }, -> { reader.read },
                -> { loop { burn(1); sleep 0.002 } }, -> { loop { Thread.pass } }]
        threads = jobs.map { Thread.new(&_1) }
        sleep 0.01
        profile = ZJIT::Lens.profile(mode: :wall, hz: 1000) { sleep 0.5 }
        totals = ms_by(profile.samples, &:thread_id)
        answer(elapsed: profile.duration_ns / 1e6, totals: [Thread.current, *threads].map { totals[_1.object_id] })
      RUBY
      got[:totals].each { assert_in_epsilon got[:elapsed], _1, 0.02, got }
    end

    define_method("test_ten_thousand_short_threads_#{scheduler}") do
      got = ask(<<~RUBY, env:)
        profile = ZJIT::Lens.profile(mode: :wall, hz: 10_000) do
          500.times { |n| Array.new(20) { Thread.new { "x" * 1000 } }.each(&:join); GC.start if n % 50 == 0 }
        end
        answer(threads: profile.threads.size, dropped: profile.dropped.keys)
      RUBY
      assert_operator got[:threads], :>, 100
      assert_empty got[:dropped] - %w[no_stack overrun undelivered]
    end
  end

  # A wait this short is often over before Ruby has put the thread to sleep, and Ruby does not say that it ran on.
  def test_a_many_to_many_thread_whose_sleep_is_cancelled_is_still_sampled
    assert_in_delta 200, ask(<<~RUBY, env: SCHEDULERS[:many_to_many]), 20
      profile = ZJIT::Lens.profile { Thread.new { 100.times { sleep 0.000001; burn(2) } }.join }
      answer(total_ms(under(profile, "Object#burn")))
    RUBY
  end

  def test_a_thread_that_could_not_be_created_is_not_sampled
    skip "skipped: qemu-user ignores the limit on address space" if Emulation::ON
    assert_equal ["ThreadError", ["main"]], ask(<<~'RUBY', env: { "RUBY_THREAD_MACHINE_STACK_SIZE" => (1 << 28).to_s })
      recording = ZJIT::Lens.start(mode: :wall)
      before = Process.getrlimit(:AS)
      Process.setrlimit(:AS, (File.read("/proc/self/status")[/^VmSize:\s*(\d+)/, 1].to_i << 10) + (1 << 27), before[1])
      error = (Thread.new {} rescue $!)
      Process.setrlimit(:AS, *before)
      sleep 0.02
      answer([error.class, recording.stop.threads.map(&:name)])
    RUBY
  end

  def test_running_waiting_blocked_and_gc_are_told_apart
    got = ask(<<~RUBY, native: true)
      def collect = GC.start
      def wait_for_gvl = (rival = Thread.new { Native.with_gvl(:compute, 100) }; Thread.pass while rival.alive?)
      def work = burn(100)
      def nap = sleep(0.1)
      def nap_with_gvl = Native.with_gvl(:poll, 100)
      def read_with_gvl = Native.with_gvl(:read, 100)
      $live = Array.new(500_000) { [] }
      names = %w[collect wait_for_gvl work nap nap_with_gvl read_with_gvl]
      profile = ZJIT::Lens.profile(mode: :wall) { names.each { send(_1) } }
      answer(names.map { |name| ms_by(under(profile, "Object#\#{name}"), &:state).max_by(&:last)[0] })
    RUBY
    assert_equal %w[gc gvl running blocked blocked blocked], got
  end

  def test_in_cpu_mode_a_blocked_thread_gets_nothing
    got = ask(<<~RUBY, native: true)
      reader, _writer = IO.pipe
      idle = [-> { sleep }, -> { reader.read }, -> { Queue.new.pop }].map { Thread.new(&_1) }
      await_sleep(idle)
      ZJIT::Lens.profile { burn(2) } # Under an emulator, the first start and stop take 10 ms.
      profile = ZJIT::Lens.profile do
        burn(100)
        sleep 0.1
        Native.without_gvl(:poll, 100)
        Native.with_gvl(:poll, 100)
        Native.with_gvl(:read, 100)
      end
      answer(threads: profile.threads.map(&:name), ms: total_ms(profile.samples), burn: total_ms(under(profile, "Object#burn")))
    RUBY
    assert_equal ["main"], got[:threads]
    assert_in_delta 100, got[:burn], 5
    assert_in_delta got[:burn], got[:ms], 4
  end

  def test_overlapping_profiles_start_and_stop_on_their_own
    got = ask(<<~RUBY)
      def first_job = burn(100)
      def second_job = burn(100)
      def late_job = burn(100)
      first_started, second_started, first_stopped = Array.new(3) { Queue.new }
      first = Thread.new do
        ZJIT::Lens.profile(hz: 2000, threads: :current) { first_started << 1; second_started.pop; first_job }
                  .tap { first_stopped << 1 }
      end
      second = Thread.new do
        first_started.pop
        ZJIT::Lens.profile(hz: 499, threads: :current) { second_started << 1; second_job; first_stopped.pop; late_job }
      end
      answer([first, second].map do |thread|
        %w[first second late].map { total_ms(under(thread.value, "Object#\#{_1}_job")) } << thread.value.hz
      end)
    RUBY
    [100, 0, 0, 2000, 0, 100, 100, 499].zip(got.flatten) { |expected, ms| assert_in_delta expected, ms, expected / 10 }
  end

  def test_each_fiber_has_its_own_identity_and_stack
    got = ask(<<~RUBY)
      def left = loop { burn(5); Fiber.yield }
      def right = loop { burn(5); Fiber.yield }
      fibers = [Fiber.new { left }, Fiber.new { right }]
      profile = ZJIT::Lens.profile { 10.times { fibers.each(&:resume); burn(5) } }
      answer(under(profile, "Object#burn").group_by(&:fiber_id).values.map do |samples|
        samples.flat_map { labels(_1) }.uniq & %w[Object#left Object#right <main>]
      end)
    RUBY
    assert_equal [%w[<main>], %w[Object#left], %w[Object#right]], got.sort
  end

  MODES.each_key do |jit|
    define_method("test_each_ractor_has_its_own_identity_and_stack_#{jit}") do
      got = ask(<<~RUBY, jit:)
        def early = 100.times { burn(1); Array.new(2000) { [] } }
        def late = 100.times { burn(1); Array.new(2000) { [] } }
        def own = burn(100)
        before = Ractor.new { Ractor.receive; early }
        sleep 0.05
        profile = ZJIT::Lens.profile { before << 1; after = Ractor.new { late }; own; [before, after].each(&:join) }
        answer(%w[own early late].map do |name|
          samples = under(profile, "Object#\#{name}")
          [samples.map(&:ractor_id).uniq, samples.map(&:thread_id).uniq, total_ms(samples)]
        end)
      RUBY
      assert_equal [[1], [2], [3]], got.map(&:first)
      assert_equal 3, got.flat_map { _1[1] }.uniq.size
      got.each { assert_operator _1[2], :>, 80 }
    end
  end

  def test_a_ractor_that_is_already_running_is_sampled
    assert_operator ask(<<~RUBY), :>, 100
      def endless(port) = loop { burn(50); port << wall_ns }
      port = Ractor::Port.new
      Ractor.new(port) { endless(_1) }
      port.receive
      profile = ZJIT::Lens.profile(mode: :wall) do
        began = wall_ns
        nil until port.receive > began + 200_000_000
      end
      answer(under(profile, "Object#endless").size)
    RUBY
  end
end
