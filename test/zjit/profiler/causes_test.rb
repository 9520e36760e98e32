# frozen_string_literal: true

require_relative "../test_helper"
require_relative "../support/profiler"

class ProfilerCausesTest < Minitest::Test
  include ProfilerHelper

  STATS = %w[--zjit-stats-quiet].freeze

  # Line 2 exits often and cheaply, and line 6 seldom and dearly.
  EXITS = <<~RUBY
    def often(x)
      y = x + 1
      y
    end
    def seldom(x, n)
      y = x + 1
      i = 0
      i += 1 while i < n
      y
    end
    100.times { often(1); seldom(1, 1) }
    spent = 0
    profile = ZJIT::Lens.profile(hz: 4999) do
      300_000.times { often(1.5) }
      began = cpu_ns
      10.times { seldom(1.5, 2_000_000) }
      spent = cpu_ns - began
    end
    answer(spent:, costs: profile.exit_costs.map { { **_1.site.to_h, ns: _1.weight_ns } }, report: profile.report,
           frame: under(profile, "Object#seldom")[-5].frames[0].then { [_1.tier, _1.cause, _1.line, _1.exit_site.line] })
  RUBY

  def test_exits_rank_by_time_and_not_by_count
    got = ask(EXITS, flags: STATS)
    dearest = got[:costs].first
    assert_equal ["exit_guard_type_failure", "Object#seldom", "#{tmpdir}/main.rb", 6],
                 dearest.values_at(:counter, :label, :path, :line)
    assert_in_epsilon got[:spent], dearest[:ns], 0.05
    assert_includes got[:costs].map { _1.values_at(:label, :line) }, ["Object#often", 2]
    assert_equal ["interpreter", "side_exit", 8, 6], got[:frame]
    assert_match(/Side exits.*\n.*\n.*Object#seldom .*main.rb:6  a value has another class/, got[:report])
  end

  def test_without_stats_an_exit_still_has_its_line
    dearest = ask(EXITS)[:costs].first
    assert_equal [nil, "Object#seldom", 6, nil], dearest.values_at(:counter, :label, :line, :reason)
  end

  def test_a_caller_that_left_jit_code_with_its_callee_is_charged_to_the_callees_exit
    assert_equal [["Object#callee", 1]], ask(<<~RUBY).first(1)
      def callee(x) = x + 1
      def outer(x, n) = (callee(x); i = 0; i += 1 while i < n)
      100.times { outer(1, 1) }
      answer(ZJIT::Lens.profile { outer(1.5, 10_000_000) }.exit_costs.map { [_1.site.label, _1.site.line] })
    RUBY
  end

  CAUSES = <<~'RUBY'
    LOOP = "i = 0; i += 1 while i < n"
    LINES = "n = (n * 3 + 1) & 0xffff\n" * 300
    300.times { eval "def cold#{_1}(n)\n#{LINES}end" }
    eval "def once(n) = (#{LOOP})"
    eval "def too_wide(n) = (wide = [#{"n, " * 200}]; #{LOOP})"
    eval "def rescued(n) = (begin; raise 'x'; rescue; end; #{LOOP})"
    100.times { too_wide(1); rescued(1) }
    profile = ZJIT::Lens.profile(hz: 4999) do
      300.times { |index| 20.times { send("cold#{index}", 1) } }
      [:once, :too_wide, :rescued].each { send(_1, 3_000_000) }
    end
    leaves = profile.samples.select { _1.state == :running }.group_by { _1.frames[0].label[/Object#(\D+)/, 1] }
    answer(causes: leaves.transform_values { |samples| samples.map { _1.frames[0].cause }.tally.max_by(&:last)[0] },
           report: profile.report)
  RUBY

  [STATS, []].each do |flags|
    define_method("test_each_cause_of_interpreted_time_#{flags.empty? ? "without" : "with"}_stats") do
      got = ask(CAUSES, flags:)
      assert_equal %w[not_hot entered_before_compilation compile_failed unwound],
                   got[:causes].values_at(:cold, :once, :too_wide, :rescued)
      why = flags.empty? ? "run with --zjit-stats" : "an expression holds 127 values"
      assert_match(/compilation failed \(#{why}.*in Object#too_wide/, got[:report])
    end
  end

  def test_time_in_a_runtime_helper_has_its_frames_tier
    tiers = ask(<<~RUBY)
      def interpolate(text) = "\#{text}\#{text}\#{text}"
      text = "x" * 100_000
      work = proc { interpolate(text) }
      100.times(&work)
      profile = ZJIT::Lens.profile { 10_000.times(&work) }
      leaves = ms_by(profile.samples) { _1.frames[0].to_a.values_at(0, 2, 3) }
      answer(leaves.select { |_, ms| ms > leaves.values.sum * 0.9 }.keys)
    RUBY
    assert_equal [["Object#interpolate", 1, "zjit"]], tiers
  end

  def test_without_zjit_no_frame_has_a_cause
    assert_equal [nil], ask(<<~RUBY, jit: :interpreter)
      answer(ZJIT::Lens.profile { burn(30) }.samples.flat_map(&:frames).map(&:cause).uniq)
    RUBY
  end
end
