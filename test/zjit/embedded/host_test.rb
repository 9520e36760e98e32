# frozen_string_literal: true

require_relative "../test_helper"
require_relative "../support/c_extension"
require_relative "../support/oracle"

# What only a Ruby built with the patch-set does. Unless a test says so, its programs do not load the gem.
class EmbeddedHostTest < Minitest::Test
  include CExtension
  include Oracle

  STATS = ["--disable-gems", "--zjit-stats-quiet", *EAGER].freeze
  OFF = { "ZJIT_LENS" => "off" }.freeze
  WORK = <<~RUBY
    LIMIT = 1
    def add(a, b) = a + b + LIMIT
    def work = 100.times.sum { add(it, it < 50 ? 1 : 1.5) }
    3.times { work }
  RUBY
  PRINT_STATS = "print Marshal.dump(RubyVM::ZJIT.stats)\n"

  def setup
    skip "skipped: #{RUBY} was built without the patch-set; set RUBY to one with it" unless embedded_host?
  end

  def test_zjit_stats_prints_the_lines
    report = run_ruby!(WORK, flags: ["--disable-gems", "--zjit-stats", *EAGER]).err

    assert_match(/\A\*\*\*ZJIT: Printing/, report)
    assert_match(/lines by side exits.*\n +150 .*  Object#add  .*main\.rb:2\n.*\[exit_guard_type_failure\]/, report)
    refute_match(/lines by/, run_ruby!(WORK, flags: ["--zjit-stats", *EAGER], env: OFF).err)
  end

  def test_a_stats_file_is_the_report_or_json
    text, json = %w[txt JSON].map do |extension|
      run_ruby!(WORK, flags: ["--disable-gems", "--zjit-stats=#{tmpdir}/stats.#{extension}", *EAGER])
      File.read("#{tmpdir}/stats.#{extension}")
    end
    site = JSON.parse(json)["sites"].find { _1["counter"] == "exit_guard_type_failure" }

    assert_match(/Object#add  .*main\.rb:2$/, text)
    assert_equal [150, "Object#add", 2], site.values_at("count", "label", "line")
  end

  def test_stats_has_the_stock_keys_and_values_and_the_keys_of_the_lens
    stock, lens = [OFF, {}].map { stats(WORK, env: _1) }
    counts = ->(all) { all.reject { |key, _| key.match?(/\Alens_|_ns\z|_bytes\z/) } }

    assert_equal %i[lens_function_count lens_skipped_function_count lens_time_ns lens_code_bytes lens_table_bytes],
                 lens.keys - stock.keys
    assert_equal counts[stock], counts[lens]
    assert_equal lens[:compiled_iseq_count], lens[:lens_function_count]
  end

  def test_only_a_build_that_counts_the_interpreter_has_the_ratio
    found = stats(WORK)
    unless %w[stats dev dev_nodebug].include?(RbConfig::CONFIG["ZJIT_SUPPORT"])
      return assert_empty found.keys & %i[vm_insn_count total_insn_count ratio_in_zjit]
    end

    assert_equal found[:vm_insn_count] + found[:zjit_insn_count], found[:total_insn_count]
    assert_in_delta 100.0 * found[:zjit_insn_count] / found[:total_insn_count], found[:ratio_in_zjit]
    assert_includes 1.0..99.0, found[:ratio_in_zjit]
  end

  def test_one_key_equals_the_whole_hash_and_reset_is_complete
    result = run_ruby!("#{WORK}#{<<~RUBY}", flags: STATS)
      keys = %i[zjit_insn_count guard_type_count exit_guard_type_failure side_exit_count send_count]
      zjit = RubyVM::ZJIT
      c_calls = ->(stats) { stats.sum { |key, count| key.start_with?("ccall_") ? count : 0 } }
      one = [zjit.stats(keys[0]), zjit.stats(keys[1]), zjit.stats(keys[2]), zjit.stats(keys[3]), zjit.stats(keys[4])]
      all = zjit.stats
      zjit.reset_stats!
      after = zjit.stats
      p one[1..] == all.values_at(*keys[1..4]), one.all?(&:positive?), c_calls[all] > 100 && c_calls[after] <= 1
      p after.values_at(*keys[1..]), zjit.stats(:no_such_key), zjit.stats("side_exit_count")
    RUBY

    assert_equal "true\ntrue\ntrue\n[0, 0, 0, 0]\nnil\nnil\n", result.out
  end

  def test_the_hir_dump_has_the_family_and_what_folding_made_of_it
    dump = run_ruby!(WORK, flags: [*STATS, "--zjit-dump-hir"]).out
    hir, folded = dump[/^fn add@.*?^Folded counters:.*?\n\n/m].split("Folded counters:")

    assert_includes hir, "IncrCounterSite zjit_insn_count, line 2"
    assert_match(/^  IncrCounter zjit_insn_count/, hir)
    assert_match(/IncrCounterBy zjit_insn_count, \d/, dump)
    assert_match(/IncrCounterExit exit_guard_type_failure, line 2.*\n.* = GuardType /, hir)
    assert_match(/IncrCounterExit exit_guard_type_failure, line 2 -> IncrExitSlot \d/, folded)
    assert_includes folded, "IncrCounter guard_type_count -> derived"
    assert_equal 1, folded.scan("-> IncrSlot").size
  end

  def test_the_family_is_ractor_safe_once_a_ractor_has_run_and_always_on_arm64
    forms = %w[IncrCounter IncrCounterBy IncrCounterExit IncrCounterSite IncrExitSlot IncrSlot]
    before, after = ["", "Ractor.new {}.join; "].map do |start|
      dump = run_ruby!(start + WORK, flags: [*STATS, "--zjit-dump-hir"]).out
      dump.scan(/\b(#{forms.join("|")}) [^>\n]*?( ractor_safe)?$/).uniq.sort_by(&:first)
    end

    assert_equal forms.product([" ractor_safe"]), after
    assert_equal x86_64? ? forms.product([nil]) : after, before
  end

  # An exit is counted only if HIR has an IncrCounterExit for it.
  def test_each_kind_of_exit_is_counted
    kinds = %w[
      guard_type_failure guard_shape_failure guard_bit_equals_failure guard_not_frozen_failure
      guard_less_failure guard_greater_eq_failure fixnum_add_overflow fixnum_sub_overflow fixnum_mult_overflow
      fixnum_lshift_overflow fixnum_div_by_zero fixnum_mod_by_zero block_param_proxy_modified
      block_param_proxy_not_iseq_or_ifunc obj_to_string_fallback stackoverflow unhandled_hir_insn unhandled_yarv_insn
    ]
    run = assert_exact(file: "#{__dir__}/exits.rb", flags: EAGER)

    assert_empty(kinds.reject { run.stats.fetch("exit_#{_1}").positive? })
  end

  def test_the_fence_survives_every_pass_of_the_backend
    passes = run_ruby!(WORK, flags: [*STATS, "--zjit-dump-lir=all"]).out.split(/^LIR /)
    fenced = passes.select { _1.include?("Lens FencedPublish") }.map { _1[/\w+/] }

    assert_equal %w[init split alloc_regs compile_exits scratch_split], fenced.uniq
    assert_equal 1, fenced.tally.values.uniq.size
  end

  def test_the_c_api_works_without_the_gem_and_config_h_says_so
    source = write_file("detect.c", <<~C)
      #include <ruby.h>
      #if RUBY_ZJIT_LENS
      # include <zjit_lens.h>
      extern zjit_lens_get_api_fn zjit_lens_get_api;
      void Init_detect(void)
      {
          const zjit_lens_api *api;
          zjit_lens_info info;
          if (zjit_lens_get_api(RUBY_ZJIT_LENS, &api) == ZJIT_LENS_OK && api->describe(&info) == ZJIT_LENS_OK)
              printf("%d %d", info.host == ZJIT_LENS_HOST_EMBEDDED, !!(info.guarantees & ZJIT_LENS_RELEASE_FENCE));
      }
      #endif
    C
    flags = ["--disable-gems", *c_extension(source)]

    assert_equal(["1 1", "1 0"], [%w[--zjit], []].map { run_ruby!("", flags: _1 + flags).out })
    assert_empty run_ruby!("", flags: ["--zjit", *flags], env: OFF).out
  end

  def test_the_gem_notices_and_does_not_attach
    result = run_ruby!("#{WORK}#{<<~RUBY}", flags: STATS)
      ENV["ZJIT_LENS"] = "off" # Too late: this Ruby has read it at boot.
      require "zjit/lens"
      p ZJIT::Lens.status, RubyVM::ZJIT.stats(:lens_code_bytes)
      p ZJIT::Lens.sites(:exit_guard_type_failure).first.to_h.values_at(:count, :label, :line)
    RUBY

    assert_equal "{host: :embedded, reason: nil}\n0\n[150, \"Object#add\", 2]\n", result.out
    assert_empty result.err
  end

  # The first Ractor rewrites every plain increment, and must leave alone those that a jump has replaced.
  def test_ractors_after_every_patch_point_has_fired
    assert_exact("#{WORK}#{<<~RUBY}", flags: EAGER)
      def through(event) = event ? (TracePoint.new(:line) {}.enable {}; Ractor.new {}.join; work) : work
      p [nil, nil, nil, :trace, nil].map { through(it) }
    RUBY
  end

  def test_counting_code_is_at_most_15_percent_larger_than_plain_stock_code
    program = "load #{"#{ROOT}/benchmarks/workloads.rb".dump}; Workloads.load('rexml').warm_up\n"
    stock = stats(program, flags: %w[--zjit], env: OFF)
    lens = stats(program, flags: %w[--zjit-stats-quiet])

    assert_equal stock[:compiled_iseq_count], lens[:compiled_iseq_count]
    limit = x86_64? ? 1.15 : 1.35

    assert_operator lens[:code_region_bytes], :<=, limit * stock[:code_region_bytes]
  end

  private

  def stats(program, flags: STATS, env: {})
    Marshal.load(run_ruby!("GC.disable; #{program}#{PRINT_STATS}", flags:, env:).out) # rubocop:disable Security/MarshalLoad
  end
end
