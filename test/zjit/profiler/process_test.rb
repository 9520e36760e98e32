# frozen_string_literal: true

require_relative "../test_helper"
require_relative "../support/profiler"
require_relative "../../../benchmarks/support/stackprof"

# The profiler beside the rest of the process: its end, its forks and other profilers.
class ProfilerProcessTest < Minitest::Test
  include ProfilerHelper

  def run_profiled(code)
    run_ruby("ZJIT::Lens.start(mode: :wall, hz: 20_000); burn(10)\n#{code}",
             flags: ["--zjit", "-rzjit/lens", "-r#{PRELUDE}"])
  end

  def test_a_process_that_ends_while_profiled_keeps_its_status
    { "exit 3" => 3, "exit!(4)" => 4, "raise 'x'" => 1, "Thread.new { loop {} }; sleep 0.01" => 0,
      "at_exit { burn(10); exit 5 }" => 5 }.each do |code, status|
      result = run_profiled(code)
      assert_equal status, result.status.exitstatus, result
    end
    assert_equal Signal.list["TERM"], run_profiled("Process.kill(:TERM, $$); sleep").status.termsig
  end

  # Ruby frees no object at the end of a process that was forked while a finalizer ran.
  def test_nothing_is_sampled_while_the_vm_is_freed
    skip "skipped: this kernel does not list timers" unless File.exist?("/proc/self/timers")
    result = run_ruby!(<<~RUBY, flags: lens_flags(:zjit, "test/zjit/profiler/after_vm.c"))
      ZJIT::Lens.start(mode: :wall, hz: 20_000)
      began, forked = Array.new(2) { Queue.new }
      finalizer = proc { began << 1; forked.pop }
      collector = Thread.new { 100.times { ObjectSpace.define_finalizer(Object.new, finalizer) }; GC.start }
      Thread.new { began.pop; 10.times { Process.wait(fork { report_after_vm }) }; forked.close }.join
      collector.join
      report_after_vm
    RUBY
    assert_equal ["0 timers, walker inactive, its own signal stack\n"] * 11, result.out.lines
  end

  def test_no_late_signal_reaches_a_successor
    successor = "sleep 0.05; grep -E '^(SigPnd|ShdPnd|SigBlk)' /proc/self/status | grep -cv '0000000000000000'; exit 7"
    5.times do
      result = run_profiled("sleep 0.001; exec(#{successor.dump})")
      assert_equal [7, "0\n"], [result.status.exitstatus, result.out], result
    end
    assert_equal "0\n7", run_profiled("system(#{successor.dump}); print $?.exitstatus").out
  end

  def test_a_forked_child_records_for_itself_and_leaves_its_parents_file_alone
    got = ask(<<~RUBY)
      def in_parent = burn(50)
      def in_child = burn(50)
      busy = Thread.new { loop { burn(1); sleep 0.001 } }
      recording = ZJIT::Lens.start(out: "out.zlens", hz: 10_000)
      in_parent
      reader, writer = IO.pipe
      child = fork { reader.read(1); in_child; recording.stop }
      idle = Array.new(20) { Process.wait2(fork {})[1].success? }
      recording.stop
      writer.write("x")
      answer(exits: [Process.wait2(child)[1].success?, *idle].uniq, files: ["out.zlens", "out.\#{child}.zlens"].map do |path|
        profile = ZJIT::Lens::Profile.load(path)
        [profile.samples.flat_map { labels(_1) }.uniq.grep(/#in_/), profile.samples.map(&:pid).uniq == [child]]
      end)
    RUBY
    assert_equal [true], got[:exits]
    assert_equal [[["Object#in_parent"], false], [["Object#in_child"], true]], got[:files]
  end

  def test_a_child_is_not_sampled_for_a_thread_that_it_does_not_have
    skip "skipped: this kernel does not list timers" unless File.exist?("/proc/self/timers")
    assert_equal 0, ask(<<~RUBY)
      others = [Thread.new { ZJIT::Lens.profile { sleep } }, Thread.new { ZJIT::Lens.start(threads: :current); sleep }]
      Thread.pass until others.all?(&:stop?)
      Process.wait(fork { answer(File.read("/proc/self/timers").scan("/tid.").size) })
    RUBY
  end

  def test_ticks_that_a_library_keeps_out_are_counted
    got = ask(<<~RUBY, native: true)
      profile = ZJIT::Lens.profile(mode: :wall, hz: 1000) { Native.block_signals; burn(100) }
      answer(dropped: profile.dropped, due: profile.duration_ns / 1e6 - profile.sample_count)
    RUBY
    assert_operator got[:due], :>, 95
    assert_in_delta got[:due], got.dig(:dropped, :undelivered), 2
  end

  def test_stackprof_and_the_lens_both_work
    got = ask(<<~RUBY, flags: installing { Stackprof.flags })
      answer(%i[cpu wall].map do |mode|
        theirs = nil
        ours = ZJIT::Lens.profile { theirs = StackProf.run(mode:, interval: 10_000) { burn(300) } }
        [total_ms(under(ours, "Object#burn")), theirs[:frames].values.find { _1[:name] == "Object#burn" }[:total_samples]]
      end)
    RUBY
    got.each do |ours, theirs|
      assert_in_epsilon 300, ours, 0.1
      assert_operator theirs, :>, 3
    end
  end

  def test_a_trap_on_a_real_time_signal_is_left_alone
    got = ask(<<~RUBY)
      caught = []
      signals = (56..64).each { |signal| trap(signal) { caught << signal } }
      profile = ZJIT::Lens.profile { burn(50); signals.each { Process.kill(_1, $$) } }
      sleep 0.01 until caught.size >= 9
      answer(caught: caught.sort, samples: profile.sample_count)
    RUBY
    assert_equal [*56..64], got[:caught]
    assert_operator got[:samples], :>, 40
  end
end
