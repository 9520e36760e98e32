# frozen_string_literal: true

require_relative "../test_helper"
require_relative "../support/profiler"

# Whatever a signal costs, the thread that gets it must go on.
class ProfilerPaceTest < Minitest::Test
  include ProfilerHelper

  WORK = { computing: "burn(100)", waiting_for_a_lock: "Native.with_gvl(:lock, 100)", collecting: "GC.start" }.freeze

  WORK.each do |name, work|
    define_method("test_at_the_highest_rate_a_deep_stack_gets_on_with_#{name}") do
      got = record(work, depth: 16_000)
      assert_operator got[:samples], :>, 0
      assert_includes got[:dropped], :overrun unless name == :collecting
      assert_all_counted got
    end

    define_method("test_with_signals_that_outlast_their_interval_a_thread_gets_on_with_#{name}") do
      got = record(work, env: slow_signals(60))
      assert_includes got[:dropped], :overrun
      assert_all_counted got
    end
  end

  def test_signals_can_outlast_a_long_interval_too
    assert_all_counted record("burn(20)", hz: 2000, env: slow_signals(600))
  end

  def test_a_wait_for_a_lock_is_not_mistaken_for_a_standstill
    got = record("Native.with_gvl(:lock, 500)")
    assert_in_epsilon got[:due], got[:blocked], 0.1
  end

  private

  def record(work, depth: 0, hz: 20_000, env: {})
    interval = 1_000_000_000 / hz
    ask(<<~RUBY, native: true, env: { **BIG_STACKS, **env })
      def dive(n) = n.zero? ? #{work} : dive(n - 1)
      Thread.new do
        profile = ZJIT::Lens.profile(mode: :wall, hz: #{hz}, threads: :current) { dive(#{depth}) }
        answer(due: profile.duration_ns / #{interval}, samples: profile.sample_count, dropped: profile.dropped,
               blocked: profile.samples.select { _1.state == :blocked }.sum(&:weight_ns) / #{interval})
      end.join
    RUBY
  end

  def assert_all_counted(got) = assert_in_delta(got[:due], got[:samples] + got[:dropped].values.sum, 5)
end
