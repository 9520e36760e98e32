# frozen_string_literal: true

require_relative "../test_helper"
require_relative "../support/oracle"

# RubyVM::ZJIT's methods, and ZJIT::Lens.status.
class StatsApiTest < Minitest::Test
  include Oracle

  STATS = %w[--zjit-stats-quiet --zjit-call-threshold=2].freeze
  WORK = <<~RUBY
    def add(a, b) = [a, b].first.itself + b.abs
    def work = 100.times { add(it, it < 50 ? 1 : 1.5); it.to_s.send(:size) }
  RUBY

  def evaluate(code, flags = STATS, **options)
    code = "#{WORK}result = (#{code})\nrequire 'json'\nputs JSON.generate(result)"
    run_ruby!(code, flags: [*flags, "-rzjit/lens"], **options).tap { assert_empty _1.err }.json
  end

  def test_one_key_equals_its_entry_in_the_hash
    differing = evaluate(<<~RUBY, %w[--zjit-stats-quiet --zjit-call-threshold=50])
      200.times { work }
      stats = RubyVM::ZJIT.stats
      pairs, index = stats.to_a, 0
      singles = []
      singles << RubyVM::ZJIT.stats(pairs[index][0]) and index += 1 while index < pairs.size
      pairs.zip(singles).reject { |(key, all), one| all == one || key.match?(/_ns\\z|_bytes\\z|\\Avm_insn|total_insn|ratio/) }
    RUBY

    assert_empty differing
  end

  def test_bad_keys_do_what_stock_does
    code = "[[:unknown], ['side_exit_count'], [1], [1, 2]].map { |keys| RubyVM::ZJIT.stats(*keys) rescue $!.inspect }"

    assert_equal run_ruby!("require 'json'; puts JSON.generate(#{code})", flags: STATS).json, evaluate(code)
  end

  def test_the_hash_is_the_callers_own
    assert evaluate("work; RubyVM::ZJIT.stats.clear; RubyVM::ZJIT.stats[:zjit_insn_count] > 0")
  end

  def test_reading_changes_nothing
    before, after = evaluate(<<~RUBY, %w[--zjit-stats-quiet --zjit-call-threshold=1])
      work
      eval(<<~READ)
        before = RubyVM::ZJIT.stats
        #{"RubyVM::ZJIT.stats_string; ZJIT::Lens.sites; ZJIT::Lens.stats_json; " * 5}
        [before, RubyVM::ZJIT.stats].map { it.slice(:side_exit_count, :compiled_iseq_count, :failed_iseq_count) }
      READ
    RUBY

    assert_equal before, after
  end

  def test_reset_leaves_no_count_and_no_site
    %w[on off].each do |lens|
      before, after, sites = evaluate(<<~RUBY, %w[--zjit-stats-quiet], env: { "ZJIT_LENS" => lens })
        GC.disable
        40.times { work }
        before = RubyVM::ZJIT.stats
        RubyVM::ZJIT.reset_stats!
        [before, RubyVM::ZJIT.stats, ZJIT::Lens.sites]
      RUBY

      refute_empty(before.select { |key, count| key.start_with?("ccall_") && count.positive? })
      assert_empty(after.reject { |key, count| count.zero? || key.match?(/_bytes\z|\A(vm|total)_insn_count/) })
      assert_empty sites
    end
  end

  def test_counting_goes_on_exactly_after_a_reset_in_a_running_frame
    assert_exact("#{WORK}def outer(n) = 20.times { work; RubyVM::ZJIT.reset_stats! if it == n }\n5.times { outer(it) }",
                 flags: %w[--zjit-call-threshold=2])
  end

  def test_enable_with_stats_needs_no_boot_flag
    enabled, again, host, labels = evaluate(<<~RUBY, [])
      [RubyVM::ZJIT.enable(stats: true), RubyVM::ZJIT.enable(stats: true), ZJIT::Lens.status[:host],
       40.times { work }.then { ZJIT::Lens.sites(:side_exit_count).map(&:label) }]
    RUBY

    assert_equal [true, false], [enabled, again]
    refute_equal "none", host
    assert_includes labels, "Object#add"
  end

  def test_enable_without_stats_counts_nothing
    assert_equal [true, false, []], evaluate(<<~RUBY, [])
      [RubyVM::ZJIT.enable, 40.times { work }.then { RubyVM::ZJIT.stats_enabled? }, ZJIT::Lens.sites]
    RUBY
  end

  def test_enable_with_stats_under_a_running_jit_counts_later_code_and_says_so
    result = run_ruby!("#{WORK}#{<<~RUBY}", flags: %w[--zjit --zjit-call-threshold=2 -rzjit/lens])
      work
      RubyVM::ZJIT.enable(stats: true)
      def later(a) = a + 1
      [1, 1, 1, 1.5, 1.5].each { later(it) }
      work
      p ZJIT::Lens.sites(:side_exit_count).select { it.label == "Object#later" }.map(&:count)
    RUBY

    assert_equal "[2]\n", result.out
    assert_match(/\Azjit-lens: ZJIT was already on without stats.*\n\z/, result.err)
  end

  def test_every_method_is_safe_without_zjit
    [[], %w[--yjit], %w[--zjit-disable --zjit-stats], %w[--zjit-disable --zjit-stats-quiet]].each do |flags|
      next if flags == %w[--yjit] && !defined?(RubyVM::YJIT)

      *values, status = evaluate(<<~RUBY, flags)
        [RubyVM::ZJIT.stats, RubyVM::ZJIT.stats(:side_exit_count), RubyVM::ZJIT.stats_string, RubyVM::ZJIT.reset_stats!,
         ZJIT::Lens.sites, ZJIT::Lens.status]
      RUBY

      assert_equal [nil, nil, nil, nil, []], values
      assert_equal "none", status["host"]
      assert_match(/ZJIT is off/, status["reason"])
    end
  end

  def test_the_kill_switch
    %w[off OFF 0 false].each do |value|
      assert_equal({ "host" => "none", "reason" => "ZJIT_LENS=off" },
                   evaluate("ZJIT::Lens.status", env: { "ZJIT_LENS" => value }))
    end
  end

  def test_a_ratio_appears_only_where_it_is_measured
    stats, report = evaluate("work; [RubyVM::ZJIT.stats, RubyVM::ZJIT.stats_string]")

    assert_equal stats.key?("vm_insn_count") && stats["vm_insn_count"].positive?, stats.key?("ratio_in_zjit")
    assert_equal stats.key?("ratio_in_zjit"), report.include?("ratio_in_zjit")
    refute_match(/NaN|Inf/, evaluate("RubyVM::ZJIT.stats_string", %w[--zjit-stats-quiet --zjit-call-threshold=9999]))
  end

  def test_every_exit_fallback_and_failure_has_a_reason_in_words
    assert_empty evaluate(<<~RUBY)
      keys = RubyVM::ZJIT.stats.keys.grep(/\\A(exit|compile_error|(send|\\w+ivar)_fallback)_/)
      raise if keys.size < 50
      keys.reject { ZJIT::Lens::Site.new(it, 1, nil, nil, nil).reason }
    RUBY
  end
end
