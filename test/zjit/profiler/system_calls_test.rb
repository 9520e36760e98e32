# frozen_string_literal: true

require "etc"
require_relative "../test_helper"
require_relative "../support/profiler"

# Native code must see the same results of its system calls while it is sampled.
class ProfilerSystemCallsTest < Minitest::Test
  include ProfilerHelper

  MASKED = %i[ppoll pselect pepoll].freeze

  %i[cpu wall].each do |mode|
    define_method("test_native_calls_that_do_not_retry_complete_#{mode}") do
      ways = x86_64? ? %i[with_gvl without_gvl] : %i[without_gvl]
      got = ask(<<~RUBY, native: true)
        recording = ZJIT::Lens.start(mode: :#{mode})
        answer(#{ways}.product(%i[poll select nanosleep deadline epoll read readv]).map do |how, call|
          began = wall_ns
          ["\#{call} \#{how}", Native.send(how, call, 30), (wall_ns - began) / 1e6]
        end)
      RUBY
      got.each { |call, errno, ms| assert_equal [0, true], [errno, ms >= 30], call }
      skip "skipped in part: with the GVL held, only x86-64 completes calls in the handler" unless x86_64?
    end
  end

  # It makes all these calls through one instruction, so the handler must look further to tell them apart.
  def test_native_calls_complete_on_debian_13s_c_library
    skip "skipped: only x86-64 completes calls in the handler" unless x86_64?
    own = Gem::Version.new(Etc.confstr(Etc::CS_GNU_LIBC_VERSION).split.last)
    skip "skipped: the other tests run on glibc #{own} already" if own >= "2.41"
    folder = "#{tool(:debian, "glibc-trixie", "libc6")}/usr/lib/x86_64-linux-gnu"
    loader = ["#{folder}/ld-linux-x86-64.so.2", "--library-path", "#{folder}:#{RbConfig::CONFIG["libdir"]}"]
    code = "ZJIT::Lens.start; p %i[poll select deadline epoll ppoll].map { Native.with_gvl(_1, 30) }"
    assert_equal "[0, 0, 0, 0, 0]\n", run_command(*loader, RUBY, "-rzjit/lens", *c_extension(NATIVE), "-e", code).out
  end

  def test_someone_elses_signal_still_interrupts_a_native_call
    assert_equal Errno::EINTR::Errno, ask(<<~RUBY, native: true)
      trap("USR1") {}
      parent = $$
      child = fork { loop { sleep 0.05; Process.kill("USR1", parent) } }
      ZJIT::Lens.profile { answer(Native.with_gvl(:poll, 60_000)) }
      Process.kill("KILL", child)
    RUBY
  end

  # At this rate our next signal often comes before the thread has seen the result.
  def test_no_interruption_by_someone_elses_signal_is_lost
    skip "skipped: only x86-64 completes calls in the handler" unless x86_64?
    skip "skipped: this kernel does not show system calls" unless File.exist?("/proc/self/syscall")
    assert_equal [Errno::EINTR::Errno], ask(<<~RUBY, native: true)
      trap("USR1") {}
      ZJIT::Lens.start(hz: 20_000)
      answer((%i[poll select epoll read readv] * 40).map { Native.interrupted(_1, 100_000) }.uniq)
    RUBY
  end

  def test_a_wait_whose_own_mask_lets_the_signal_through_completes
    skip "skipped: only x86-64 completes calls in the handler" unless x86_64?
    assert_equal [0] * 6, ask(<<~RUBY, native: true)
      ZJIT::Lens.start
      answer(%i[with_gvl without_gvl].product(#{MASKED}).map { |how, call| Native.send(how, call, 30) })
    RUBY
  end

  def test_a_wait_for_a_signal_misses_none
    skip "skipped: only x86-64 completes calls in the handler" unless x86_64?
    assert_equal [Errno::EINTR::Errno], ask(<<~RUBY, native: true, env: slow_signals(20), timeout: 60)
      ZJIT::Lens.start(hz: 10_000)
      waits = %i[with_gvl without_gvl].product(#{[*MASKED, :suspend]} * 200)
      answer(waits.map { |how, call| Native.await_signal(how, call) }.uniq)
    RUBY
  end
end
