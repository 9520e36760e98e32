# frozen_string_literal: true

require_relative "../test_helper"
require_relative "../support/profiler"

class ProfilerApiTest < Minitest::Test
  include ProfilerHelper

  def test_a_sample_has_its_thread_time_weight_state_and_frames
    got = ask(<<~RUBY)
      class Foo
        def bar = [1].cycle(1) { burn(100) }
      end
      before = Process.clock_gettime(Process::CLOCK_REALTIME, :nanosecond)
      profile = ZJIT::Lens.profile(mode: :cpu, hz: 1000) { Foo.new.bar }
      after = Process.clock_gettime(Process::CLOCK_REALTIME, :nanosecond)
      sample = under(profile, "Object#burn").find { _1.state == :running }
      answer(frames: sample.frames.drop_while { _1.label != "block in Foo#bar" }.first(3).map { _1.to_a.first(4) },
             own: sample.thread_id == Thread.current.object_id, timed: sample.time_ns.between?(before, after),
             weight: sample.weight_ns, ms: total_ms(profile.samples), thread: profile.threads.map(&:name))
    RUBY
    path = "#{tmpdir}/main.rb"
    assert_equal [["block in Foo#bar", path, 2, "interpreter"], ["Array#cycle", nil, 0, "cfunc"],
                  ["Foo#bar", path, 2, "interpreter"]], got[:frames]
    assert_equal [true, true, 1_000_000, ["main"]], got.values_at(:own, :timed, :weight, :thread)
    assert_in_delta 100, got[:ms], 10
  end

  def test_rotate_loses_no_sample_and_repeats_none
    got = ask(<<~RUBY)
      recording = ZJIT::Lens.start(mode: :wall, hz: 1000)
      parts = Array.new(5) { burn(10); sleep 0.01; recording.rotate } << recording.stop
      whole = ZJIT::Lens::Profile.merge(parts)
      times = whole.samples.map(&:time_ns)
      answer(due: whole.duration_ns / 1e6, taken: times.size + whole.dropped.values.sum,
             closest: times.each_cons(2).map { _2 - _1 }.min, same: recording.stop.equal?(parts.last),
             running: recording.running?)
    RUBY
    assert_in_delta got[:due], got[:taken], 3
    assert_operator got[:closest], :>, 500_000
    assert_equal [true, false], got.values_at(:same, :running)
  end

  def test_tags_nest_and_belong_to_their_thread
    got = ask(<<~'RUBY')
      early = Queue.new
      thread = Thread.new { ZJIT::Lens.with_tags(job: "a\n\"b\"") { early.pop; burn(50) } }
      Thread.pass until thread.stop?
      recording = ZJIT::Lens.start
      early << 1
      ZJIT::Lens.with_tags(route: "/x") { burn(50); ZJIT::Lens.with_tags(id: 7) { burn(50) } }
      burn(50)
      thread.join
      answer(ms_by(recording.stop(tags: { all: :yes }).samples, &:tags).to_a)
    RUBY
    expected = [{ job: "a\n\"b\"" }, { route: "/x" }, { route: "/x", id: "7" }, {}].map { { all: "yes", **_1 } }
    assert_equal expected.to_set, got.to_set(&:first)
    got.each { |tags, ms| assert_in_delta 50, ms, 10, tags }
  end

  def test_fibers_that_take_turns_keep_their_own_tags
    got = ask(<<~RUBY)
      def first = burn(20)
      def second = burn(20)
      def plain = burn(20)
      def after = burn(20)
      tagged = ->(job, &work) { Fiber.new { ZJIT::Lens.with_tags(job:, &work) } }
      recording = nil
      ZJIT::Lens.with_tags(app: "x") do
        one = tagged.call(1) { recording = ZJIT::Lens.start; Fiber.yield; first }
        two = tagged.call(2) { Fiber.yield; ZJIT::Lens.with_tags(step: 3) { second } }
        [one, two, Fiber.new { plain }, one, two].each(&:resume)
        after
      end
      profile = recording.stop
      answer(%w[first second plain after].map { |name| under(profile, "Object#\#{name}").map(&:tags).uniq })
    RUBY
    assert_equal [{ job: "1" }, { job: "2", step: "3" }, {}, {}].map { [{ app: "x", **_1 }] }, got
  end

  def test_bad_options_are_refused_before_the_block_runs
    got = ask(<<~RUBY)
      bad = [{ hz: 0 }, { hz: 20_001 }, { hz: 1.5 }, { hz: "99" }, { mode: :object }, { threads: 1 }, { timeline: 1 },
             { format: :svg }, { out: "missing/a.zlens" }, { out: "." }, { interval: 1 }]
      answer(bad.map { |options| ZJIT::Lens.profile(**options) { abort "ran" } rescue "\#{$!.class}: \#{$!.message}" })
    RUBY
    expected = [*[/ArgumentError: hz must be a whole number from 1 to 20000/] * 4, /mode must be :cpu or :wall/,
                /threads must/, /timeline must/, /unknown format "svg": use one of zlens/, /ENOENT.*missing/, /EISDIR/,
                /unknown keyword: :interval/]
    expected.zip(got) { |pattern, message| assert_match pattern, message }
  end

  def test_nothing_is_lost_when_the_block_raises_or_the_file_cannot_be_written
    got = ask(<<~RUBY)
      raised = (ZJIT::Lens.profile(out: "raised.zlens") { burn(50); raise "boom" } rescue $!.message)
      kept = [ZJIT::Lens.last_profile, ZJIT::Lens::Profile.load("raised.zlens")]
      Dir.mkdir("gone")
      failed = (ZJIT::Lens.profile(out: "gone/a.html") { burn(50); Dir.rmdir("gone") } rescue $!.class)
      kept << ZJIT::Lens.last_profile
      full = (kept.last.write("/dev/full", format: :pprof) rescue $!.class)
      answer(errors: [raised, failed, full], ms: kept.map { total_ms(_1.samples) }, distinct: kept.uniq.size)
    RUBY
    assert_equal ["boom", "Errno::ENOENT", "Errno::ENOSPC"], got[:errors]
    assert_equal 3, got[:distinct]
    got[:ms].each { assert_in_delta 50, _1, 10 }
  end

  def test_a_trap_can_start_and_stop_a_recording
    assert_in_delta 50, ask(<<~RUBY), 10
      trap("USR1") { $recording ? answer(total_ms($recording.stop.samples)) : $recording = ZJIT::Lens.start }
      Process.kill("USR1", $$)
      burn(50)
      Process.kill("USR1", $$)
    RUBY
  end

  def test_no_timer_outlives_the_last_recording
    skip "skipped: this kernel does not list timers" unless File.exist?("/proc/self/timers")
    assert_equal [1, 1, 0], ask(<<~RUBY)
      def timers = File.read("/proc/self/timers").scan("/tid.").size
      one, other = Array.new(2) { ZJIT::Lens.start }
      answer([timers, one.stop.then { timers }, other.discard.then { timers }])
    RUBY
  end

  def test_the_kill_switch_refuses_clearly
    message = ask("answer((ZJIT::Lens.profile { 1 } rescue $!.message))", env: { "ZJIT_LENS" => "off" })
    assert_equal "cannot profile: the lens is switched off", message
  end
end
