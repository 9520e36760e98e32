# frozen_string_literal: true

require_relative "../test_helper"
require_relative "../support/profiler"

class ProfilerMemoryTest < Minitest::Test
  include ProfilerHelper

  FIB = <<~RUBY
    def fib(n) = n < 2 ? n : fib(n - 1) + fib(n - 2)
    def work(ms) = (stop = cpu_ns + ms * 1e6; fib(20) while cpu_ns < stop)
  RUBY

  def test_without_a_timeline_memory_levels_off
    got = ask(<<~RUBY)
      #{FIB}
      recording = ZJIT::Lens.start(hz: 20_000, timeline: false)
      # A Thread and a Fiber for each request, as in some servers.
      serve = -> { 3000.times { Thread.new { Fiber.new { work(0.2) }.resume }.join } }
      sizes = Array.new(2) { serve.call; GC.start; ObjectSpace.each_object(Thread).count }
      profile = recording.stop
      answer(threads: sizes, identities: profile.threads.size, timeline: profile.timeline?)
    RUBY
    assert_operator got[:threads].max, :<, 100
    assert_equal 1025, got[:identities]
    refute got[:timeline]
  end

  def test_threads_that_have_ended_are_not_kept_alive_and_keep_their_identities
    got = ask(<<~RUBY)
      class Result; end
      Thread.report_on_exception = false
      endings = [-> { Result.new }, -> { raise "failed" }, -> { Thread.exit }]
      outcomes, alive = [], nil
      profile = ZJIT::Lens.profile(hz: 2000) do
        150.times do |n|
          thread = Thread.new { Thread.current.name = "t\#{n}"; Thread.current[:kept] = Result.new; burn(5); endings[n % 3].call }
          outcomes << [thread.object_id, "t\#{n}", begin thread.value.class.name; rescue => e; e.message end]
          GC.start if n % 10 == 0
        end
        GC.start
        alive = ObjectSpace.each_object(Result).count
      end
      answer(alive:, outcomes:, threads: profile.threads.map { [_1.id, _1.name] }.reject { _1[1] == "main" })
    RUBY
    assert_operator got[:alive], :<, 20
    assert_equal %w[Result failed NilClass] * 50, got[:outcomes].map(&:last)
    assert_empty got[:threads] - got[:outcomes].map { _1.first(2) }
    assert_operator got[:threads].uniq.size, :>, 100
  end

  def test_sampled_code_is_not_kept_alive_without_bound
    got = ask(<<~RUBY, jit: :interpreter)
      class Record; end
      profile = ZJIT::Lens.profile(hz: 20_000) do
        10_000.times do |n|
          Record.new.tap { |record| def record.work = (stop = cpu_ns + 60_000; nil while cpu_ns < stop) }.work
          GC.start(full_mark: false) if n % 200 == 0
        end
        GC.start
        $alive = ObjectSpace.each_object(Record).count
      end
      answer(alive: $alive, samples: under(profile, "work").size, overrun: profile.dropped.fetch(:overrun, 0))
    RUBY
    # A slow machine drops samples at this rate. Those that are left would keep far more than 2,000 records alive.
    assert_operator got[:samples] + got[:overrun], :>, 9000
    assert_operator got[:samples], :>, 4000
    assert_operator got[:alive], :<, 2000
  end

  def test_unused_profiles_bring_on_the_collection_that_frees_them
    got = ask(<<~RUBY)
      require "objspace"
      large = ZJIT::Lens.profile(hz: 20_000) { 400.times { |n| Object.new.instance_eval("def m\#{"x" * 5000}\#{n} = burn(0.3); m\#{"x" * 5000}\#{n}") } }
      GC.start
      most = Array.new(300) { ZJIT::Lens::Profile.merge([large]); "x" * 1000; ObjectSpace.memsize_of_all(large.data.class) }.max
      answer(made: 300 * ObjectSpace.memsize_of(large.data), most:)
    RUBY
    assert_operator got[:made], :>, 2e8
    assert_operator got[:most], :<, 8e7
  end

  # These call mark functions outside a collection, with a callback that allocates.
  def test_the_heap_can_be_inspected_while_profiled
    assert_operator ask(<<~RUBY), :>, 0
      require "objspace"
      profile = ZJIT::Lens.profile do
        burn(20)
        ours = ObjectSpace.each_object(Object).select { _1.class.name.to_s.start_with?("ZJIT::Lens::") }
        GC.stress = 1
        ours.each { ObjectSpace.reachable_objects_from(_1) }
        GC.stress = false
      end
      answer(under(profile, "Object#burn").size)
    RUBY
  end

  # Naming a C method takes the VM's lock, which lets in a waiting collection. The long tag gives it time to come.
  def test_another_ractor_can_collect_while_a_profile_is_named
    got = ask(<<~'RUBY', jit: :interpreter)
      collector = Ractor.new { loop { Ractor.receive; sleep 0.002; GC.start } }
      tags = { "long" => "x" * 30_000_000 }
      answer(Array.new(5) do
        recording = ZJIT::Lens.start(hz: 5000, threads: :current)
        20.times { |n| Object.new.instance_eval("def work#{n} = burn(2); work#{n}") }
        collector << :go
        recording.stop(tags:).data.frames.map(&:first).uniq.grep(/work\d+\z/).size
      end)
    RUBY
    assert_operator got.min, :>=, 15
  end

  def test_a_timeline_takes_at_most_32_bytes_a_sample_and_a_summary_stops_growing
    got = ask(<<~RUBY)
      require "objspace"
      #{FIB}
      work(50)
      recordings = [true, true, false, false].map { ZJIT::Lens.start(hz: 20_000, timeline: _1) }
      work(500)
      short = recordings.values_at(0, 2).map(&:stop)
      work(1000)
      answer(short.zip(recordings.values_at(1, 3).map(&:stop)).map do |before, after|
        (ObjectSpace.memsize_of(after.data) - ObjectSpace.memsize_of(before.data)).fdiv(after.sample_count - before.sample_count)
      end)
    RUBY
    assert_includes 8..32, got[0]
    assert_operator got[1], :<, got[0] / 2
  end
end
