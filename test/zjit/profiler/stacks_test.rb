# frozen_string_literal: true

require_relative "../test_helper"
require_relative "../support/profiler"

class ProfilerStacksTest < Minitest::Test
  include ProfilerHelper

  # Each method is on lines 3n+1 to 3n+3. Fresh copies keep first-time calls, through stubs, among the samples.
  CALL_GRAPH = <<~'RUBY'
    CALLS = { a: %i[b c], b: %i[d], c: %i[d e], d: %i[f], e: [], f: [] }
    SOURCE = CALLS.map { |name, callees| "def #{name}(x)\n  #{callees.map { "#{_1}(x) + " }.join}(x * 3 & 255)\nend\n" }.join
    profile = ZJIT::Lens.profile(hz: 20_000) do
      stop = cpu_ns + 400_000_000
      while cpu_ns < stop
        object = Class.new { class_eval(SOURCE, "graph.rb", 1) }.new
        50.times { Native.poison; 100.times { object.a(1) } }
      end
    end
    stacks = profile.samples.map(&:frames).uniq.map { |frames| frames.select { _1.path == "graph.rb" } }
    stacks.reject! { _1.empty? || _1.last.label.start_with?("block") }
    edges = stacks.flat_map { |frames| [*frames.map(&:label), "root"].each_cons(2).map { "#{_2}#{_1}" } }.uniq
    lines = stacks.flatten.map { [_1.label, _1.line] }.uniq
    answer(edges: edges.sort, dropped: profile.dropped.keys,
           strays: lines.reject { |name, line| (line - 1) / 3 == CALLS.keys.index(name.to_sym) })
  RUBY

  MODES.each_key do |jit|
    define_method("test_on_a_poisoned_stack_every_edge_and_line_is_possible_#{jit}") do
      got = ask(CALL_GRAPH, jit:, native: true)
      assert_equal %w[ab ac bd cd ce df roota], got[:edges]
      # A leaf in YJIT code has no known line.
      assert_empty(got[:strays].reject { |_, line| jit == :yjit && line.zero? })
      assert_empty got[:dropped] - %w[overrun undelivered]
    end

    define_method("test_compaction_is_charged_to_gc_#{jit}") do
      got = ask(<<~RUBY, jit:)
        load "#{ROOT}/test/zjit/cases/compaction.rb"
        profile = ZJIT::Lens.profile(hz: 10_000) { 10.times { run } }
        samples = under(profile, "GC.compact")
        answer(states: ms_by(samples, &:state), callers: samples.map { labels(_1).grep(/#f\\d/).size }.uniq)
      RUBY
      assert_operator got.dig(:states, :gc), :>, 0.9 * got[:states].values.sum
      assert_equal [31], got[:callers]
    end

    define_method("test_programs_that_crash_other_samplers_#{jit}") do
      counts = ask(<<~RUBY, jit:)
        answer(%w[env_escape continuation thread_exit].map do |name|
          load "#{ROOT}/test/zjit/cases/\#{name}.rb"
          recording = ZJIT::Lens.start(hz: 20_000)
          # A slow machine drops samples at this rate, and gets more time.
          samples = 0
          50.times do
            stop = cpu_ns + 200_000_000
            run while cpu_ns < stop
            break if (samples += recording.rotate.sample_count) > 2000
          end
          recording.discard
          samples
        end)
      RUBY
      counts.each { assert_operator _1, :>, 2000 }
    end
  end

  def test_code_that_has_been_removed_keeps_its_name
    got = ask(<<~'RUBY')
      profile = ZJIT::Lens.profile do
        10.times do |n|
          eval("class Gone#{n}\n def work = burn(10)\nend", nil, "gone#{n}.rb")
          Object.const_get("Gone#{n}").new.work
          Object.const_get("Gone#{n}").remove_method(:work)
          GC.compact
        end
      end
      GC.start
      answer(profile.samples.flat_map(&:frames).select { _1.path&.start_with?("gone") && _1.label.end_with?("work") }
                    .map { [_1.label, _1.path, _1.line] }.uniq)
    RUBY
    assert_equal Array.new(10) { ["Gone#{_1}#work", "gone#{_1}.rb", 2] }, got
  end

  def test_thousands_of_frames_survive_and_a_cut_is_shown
    got = ask(<<~RUBY, env: BIG_STACKS)
      def dive(n, ms) = n.zero? ? burn(ms) : dive(n - 1, ms)
      answer([9000, 30_000].map do |depth|
        profile = ZJIT::Lens.profile { Thread.new { dive(depth, 30) }.join }
        under(profile, "Object#burn").map { [labels(_1).count("Object#dive"), _1.frames.last.label] }.max
      end)
    RUBY
    assert_equal [9001, "block (3 levels) in <main>"], got[0]
    assert_equal "(truncated)", got[1][1]
    assert_operator got[1][0], :>, 16_000
  end

  def test_a_stack_overflow_is_still_an_exception
    assert_equal ["SystemStackError"], ask(<<~RUBY)
      def endless = [1].each_entry { endless }
      ZJIT::Lens.profile(hz: 20_000) do
        answer(Array.new(20) { Fiber.new { begin; endless; rescue SystemStackError => e; e.class; end }.resume }.uniq)
      end
    RUBY
  end

  def test_anonymous_classes_and_templates_have_the_same_labels_in_every_run
    runs = Array.new(2) do
      ask(<<~'RUBY')
        template = "_app_views_a_html_erb__#{"a".hash.abs}_#{rand(10_000)}"
        namespace = Module.new.tap { _1.module_eval("class Inner; def call = burn(20); end") }
        anonymous = Class.new { class_eval("def call = burn(20); def #{template} = burn(20)") }.new
        profile = ZJIT::Lens.profile { anonymous.call; anonymous.send(template); namespace::Inner.new.call }
        answer(under(profile, "Object#burn").map { |sample| labels(sample).then { _1[_1.index("Object#burn") + 1] } }.uniq)
      RUBY
    end
    assert_equal [%w[call _app_views_a_html_erb]] * 2, runs
  end
end
