# frozen_string_literal: true

require_relative "helper"

# Timeouts, signals and other threads can cut in anywhere. The program must get them, and no sampling may run on.
class InterruptsTest < Minitest::Test
  include ProductionHelper

  # Ruby delivers an interrupt as a method returns. This runs the block once for each such moment, and returns their
  # number and those at which the interrupt was swallowed.
  EVERYWHERE = <<~RUBY
    class Late < StandardError; end
    def running = ObjectSpace.each_object(ZJIT::Lens::Recording).count(&:running?)
    def interrupt_everywhere(&work)
      work.call
      swallowed = []
      (1..).each do |moment|
        left = moment
        TracePoint.new(:return, :c_return) { Thread.current.raise(Late) if (left -= 1).zero? }.enable(&work)
        return { moments: moment, swallowed: } if left.positive?

        swallowed << moment
      rescue Late
      end
    end
  RUBY

  def test_a_profiled_block_leaves_no_recording_running
    assert_clean ask("#{EVERYWHERE}answer(**interrupt_everywhere { ZJIT::Lens.profile {} }, running:)")
  end

  def test_a_sampled_request_gets_its_timeout
    assert_clean ask(<<~RUBY)
      #{EVERYWHERE}
      app = ZJIT::Lens::Middleware.new(proc { [200] }, sample_rate: 1, output: "out")
      answer(**interrupt_everywhere { app.call(env_for("/")) }, running:)
    RUBY
  end

  def test_an_interrupted_start_leaves_a_collector_that_works
    got = ask(<<~RUBY)
      #{EVERYWHERE}
      collectors = []
      result = interrupt_everywhere { collectors.push(ZJIT::Lens::Collector.new(output: "out")).last.start }
      started = collectors.map(&:start).uniq
      collectors.each(&:stop)
      answer(**result, started:, running:)
    RUBY
    assert_equal [true], got["started"]
    assert_clean got
  end

  def test_a_profile_that_is_interrupted_as_it_stops_is_written_and_kept
    assert_equal [true, true], ask(<<~RUBY)
      trace = TracePoint.new(:c_return) { Thread.current.raise(IOError) if _1.method_id == :take }
      trace.enable { ZJIT::Lens.profile(out: "a.zlens") { spin(0.02) } } rescue nil
      answer([*profiles("a.zlens"), ZJIT::Lens.last_profile].map { _1.sample_count.positive? })
    RUBY
  end

  def test_a_recording_that_has_stopped_has_written_its_file
    got = ask(<<~RUBY)
      #{EVERYWHERE}
      recordings = Array.new(300) { ZJIT::Lens.start(out: "\#{_1}.zlens") }
      unused = recordings.dup
      result = interrupt_everywhere { unused.pop.stop }
      recordings.each(&:stop)
      answer(**result, running:, files: Dir["*.zlens"].size)
    RUBY
    assert_equal 300, got["files"]
    assert_clean got
  end

  def test_a_write_to_a_pipe_that_nobody_reads_can_time_out
    File.mkfifo("#{tmpdir}/pipe")
    assert_equal "Timeout::Error", ask(<<~RUBY, timeout: 30)
      require "timeout"
      main = Thread.current
      Thread.new { await { main.backtrace.any?(/binwrite/) }; main.raise(Timeout::Error) }
      answer((ZJIT::Lens.profile(out: "pipe") {} rescue ZJIT::Lens.last_profile && $!.class))
    RUBY
  end

  def test_a_killed_collector_keeps_its_profile_and_starts_again
    assert_equal [1, 0, 2], ask(<<~RUBY)
      #{EVERYWHERE}
      collector = ZJIT::Lens::Collector.new(output: "out").tap(&:start)
      writer = Thread.list.last
      await { writer.backtrace&.any?(/gather/) }
      writer.kill.join
      after_kill = [profiles.size, running]
      collector.start
      collector.stop
      answer [*after_kill, profiles.size]
    RUBY
  end

  def test_a_daemon_does_not_wait_for_the_lock_that_its_parent_held
    run_program(<<~RUBY)
      GC.disable
      writing = Queue.new
      trace = TracePoint.new(:c_call) { (trace.disable; writing << true; sleep) if _1.method_id == :write_file }
      trace.enable(target_thread: nil)
      collector = ZJIT::Lens::Collector.new(output: "out", every: 0.01).tap(&:start)
      writing.pop
      Process.daemon(true, true)
      collector.start
      collector.stop
      File.write("draft", profiles.size)
      File.rename("draft", "count")
      exit!
    RUBY
    600.times { sleep 0.1 unless File.exist?("#{tmpdir}/count") }
    assert_operator File.read("#{tmpdir}/count").to_i, :>, 0
  end

  private

  def assert_clean(got)
    assert_operator got["moments"], :>, 20
    assert_equal [[], 0], got.values_at("swallowed", "running")
  end
end
