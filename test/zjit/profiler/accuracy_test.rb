# frozen_string_literal: true

require_relative "../test_helper"
require_relative "../support/profiler"

# Each share that the profile gives is held against the clock's, read in the same run.
class ProfilerAccuracyTest < Minitest::Test
  include ProfilerHelper

  POINTS = 3

  # `split(part => code) { |sample| part }` runs the parts in turn, and answers each one's two shares.
  SPLIT = <<~RUBY
    def split(parts, mode: :cpu, warm_up: 0, &classify)
      warm_up.times { parts.each_value(&:call) }
      clock, spent = method(mode == :cpu ? :cpu_ns : :wall_ns), Hash.new(0)
      profile = ZJIT::Lens.profile(mode:, hz: 4999) do
        stop = cpu_ns + 600_000_000
        while cpu_ns < stop
          parts.each do |name, part|
            began = clock.call
            part.call
            spent[name] += clock.call - began
          end
        end
      end
      sampled = ms_by(profile.samples, &classify)
      answer(spent.to_h do |name, ns|
        [name, [100.0 * ns / spent.values.sum, 100 * sampled.fetch(name, 0) / sampled.values.sum]]
      end)
    end
  RUBY

  def assert_split(code, **)
    shares = ask(SPLIT + code, **)
    warn "#{name}: #{shares.transform_values { |pair| pair.map { _1.round(1) } }}" if ENV["SHOW_SHARES"]
    shares.each { |part, (clock, profile)| assert_in_delta clock, profile, POINTS, "#{part} of #{shares}" }
  end

  MODES.each_key do |jit|
    # The leaves call nothing and check no interrupt, so a sampler that waits for a safe point never sees them.
    define_method("test_straight_line_leaves_#{jit}") do
      assert_split(<<~'RUBY', jit:)
        { short: 100, long: 300 }.each do |name, lines|
          eval "def #{name}(a)\n#{"a = (a * 3 + 1) & 0xffff\n" * lines}a\nend"
          eval "def drive_#{name} = (i = 0; (#{name}(i); i += 1) while i < 3000)"
        end
        parts = { "Object#short" => -> { drive_short }, "Object#long" => -> { drive_long } }
        split(parts, warm_up: 32) { _1.frames[0].label }
      RUBY
    end

    define_method("test_long_c_calls_#{jit}") do
      assert_split(<<~RUBY, jit:, native: true)
        def ruby_work = (i = 0; i += 1 while i < 400_000)
        parts = { "Native.with_gvl" => -> { Native.with_gvl(:compute, 7) }, "Object#ruby_work" => -> { ruby_work },
                  "Native.without_gvl" => -> { Native.without_gvl(:compute, 3) } }
        32.times { ruby_work }
        split(parts) { _1.frames[0].label }
      RUBY
    end

    define_method("test_one_loop_against_many_calls_#{jit}") do
      assert_split(<<~RUBY, jit:, flags: { zjit: %w[--zjit-call-threshold=2], yjit: %w[--yjit-call-threshold=2] }[jit])
        load "#{ROOT}/test/zjit/cases/loop_vs_calls.rb"
        parts = { "Object#long_loop" => -> { long_loop(1) }, "Object#many_calls" => -> { many_calls(1) } }
        split(parts, warm_up: 2) { |sample| (labels(sample) & parts.keys).first }
      RUBY
    end

    define_method("test_jit_against_interpreter_#{jit}") do
      # The same loop twice. The second is in fresh code each time, which no JIT has compiled.
      assert_split(<<~RUBY, jit:)
        def hot(n) = (i = 0; i += 1 while i < n)
        40.times { hot(10) }
        cold = -> { eval("i = 0; i += 1 while i < 700_000") }
        parts = :#{jit} == :interpreter ? { interpreter: -> { hot(500_000); cold.call } } : { #{jit}: -> { hot(2_000_000) } }
        split({ interpreter: cold, **parts, cfunc: -> { 3**400_000 } }) { _1.frames[0].tier }
      RUBY
    end

    define_method("test_work_against_sleep_by_the_wall_clock_#{jit}") do
      assert_split(<<~RUBY, jit:)
        split({ "Object#burn" => -> { burn(15) }, "Kernel#sleep" => -> { sleep 0.005 } }, mode: :wall) do |sample|
          (labels(sample) & %w[Object#burn Kernel#sleep]).first
        end
      RUBY
    end
  end

  def test_sampling_adds_no_side_exit
    got = ask(<<~RUBY, flags: %w[--zjit-stats-quiet])
      load "#{ROOT}/test/zjit/cases/loop_vs_calls.rb"
      def exits = RubyVM::ZJIT.stats(:side_exit_count).then { |before| yield; RubyVM::ZJIT.stats(:side_exit_count) - before }
      35.times { run }
      recording = ZJIT::Lens.start(hz: 10_000)
      sampled = exits { 100.times { run } }
      answer(sampled:, samples: recording.stop.sample_count, plain: exits { 20.times { run } })
    RUBY
    assert_operator got[:samples], :>, 500
    assert_equal [0, 0], got.values_at(:plain, :sampled)
  end

  # Distinct samples, not weights: a sampler bound to the kernel's tick could fake the latter.
  def test_the_rate_is_delivered_above_the_kernel_tick_without_perf_events
    skip "skipped: under an emulator the handler is too slow for this rate" if Emulation::ON
    got = ask(<<~'RUBY', native: true)
      forbidden = Native.forbid_perf_events
      # Each method runs for a tenth of a millisecond, and no two in a row are the same.
      2000.times { eval "def m#{_1} = (stop = cpu_ns + 100_000; nil while cpu_ns < stop)" }
      calls = Array.new(2000) { method("m#{_1}") }
      began = cpu_ns
      profile = ZJIT::Lens.profile(hz: 5000) { calls.each(&:call) }
      answer(forbidden:, due: (cpu_ns - began) / 200_000, samples: profile.sample_count,
             methods: profile.samples.flat_map { labels(_1).grep(/#m\d/) }.uniq.size)
    RUBY
    assert_in_epsilon got[:due], got[:samples], 0.1
    assert_in_delta 1000, [got[:methods], 1000].min, 149
    skip "skipped in part: this kernel has no seccomp filters" unless got[:forbidden]
  end
end
