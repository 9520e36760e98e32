# frozen_string_literal: true

require_relative "test_helper"
require_relative "walk/driver"

# The programs that crash rb_profile_frames, sampled at 20 kHz through both the walk and the drop-in.
class WalkCrashTest < Minitest::Test
  include Driver
  parallelize_me!

  SECONDS = FULL ? 60 : 1

  MODES.keys.product(%w[env_escape compaction continuation thread_exit]) do |mode, name|
    define_method(:"test_#{name}_under_#{mode}") { assert_survives mode, name }
  end

  def test_m_n_threads_that_end = assert_survives(:zjit, "thread_exit", env: { "RUBY_MN_THREADS" => "1" })

  def test_an_ending_thread_that_another_ractor_collects
    flags = %w[--zjit -rzjit/lens]
    assert_equal "ok\n", run_ruby!(<<~RUBY, flags:, env: preload("#{__dir__}/walk/slow_hooks.c")).out
      Ractor.new { loop { GC.start; Array.new(30_000) { "A" * 15 }; sleep 0.005 } }
      def unreferenced_thread = Thread.new { Thread.current.name = "slow" }.then { nil }
      15.times { unreferenced_thread; sleep 0.1 }
      puts "ok"
    RUBY
  end

  def test_the_recorder_lets_a_thread_run_when_signals_outlast_their_interval
    program = "Recorder.sample(10_000_000) { 100_000.times { nil } }; p Recorder.taken.positive?"
    assert_equal "true\n", run_ruby!(program, flags: lens_flags(:zjit, "test/zjit/walk/recorder.c")).out
  end

  private

  def assert_survives(mode, name, **options)
    walks = drive(mode, "sample", name, SECONDS, **options)[:walks].compact
    report(mode:, name:, **options, samples: times(walks), statuses: tally(walks) { _1[:status] })

    assert_operator times(walks.select { _1[:status] == :ok }), :>, 100
    assert_true_stacks truth(mode, name), name, walks
  end
end
