# frozen_string_literal: true

# Runs a program with the lens and with ZJIT_LENS=off, whose unedited code is an exact oracle for every counter.
module Oracle
  Run = Struct.new(:out, :err, :stats, :sites, :totals) do
    # Times and sizes are not counts, and only one run has the lens's own keys.
    def counts(all = stats) = all.reject { |key, _| key.match?(/\Alens_|(?<!\Accall)_ns\z|\A\w+_bytes\z/) }

    # {[label, line] => count} for the counters that match.
    def lines(counter)
      found = sites.select { counter === _1["counter"] } # rubocop:disable Style/CaseEquality
      found.group_by { _1.values_at("label", "line") }.transform_values { |same| same.sum { _1["count"] } }
    end
  end

  # Finalizers interrupt JIT code at moments that vary, so the GC runs only when a program calls it.
  RECORDER = <<~RUBY
    GC.disable
    recorder = Process.pid
    at_exit do
      next unless Process.pid == recorder

      stats = RubyVM::ZJIT.stats
      json = ZJIT::Lens.stats_json
      File.binwrite(ENV.fetch("ORACLE_OUTPUT"), Marshal.dump([stats, json]))
    end
  RUBY

  def record(code = nil, flags: [], lens: true, preload: true, env: {}, **options)
    output = "#{tmpdir}/oracle.dump"
    flags = ["--zjit-stats-quiet", *flags, *("-rzjit/lens" if preload), "-r#{write_file("recorder.rb", RECORDER)}"]
    result = run_ruby!(code, flags:, env: { "ORACLE_OUTPUT" => output, "ZJIT_LENS" => lens ? "on" : "off", **env },
                             **options)
    stats, json = Marshal.load(File.binread(output)) # rubocop:disable Security/MarshalLoad
    Run.new(result.out, result.err, stats.transform_keys(&:to_s), *JSON.parse(json).values_at("sites", "counters"))
  end

  # Returns the run with the lens.
  #
  # Ruby seeds its hashes anew in each process, and a chance collision makes it call `eql?` once more, so stock runs
  # sometimes differ from each other. Counts therefore get three tries; a wrong one is wrong in all of them.
  def assert_exact(code = nil, skipped: 0, tries: 3, **options)
    stock = record(code, lens: false, **options)
    lens = record(code, **options)

    assert_equal stock.out, lens.out
    assert_equal stock.err, lens.err if skipped.zero?
    return assert_exact(code, skipped:, tries: tries - 1, **options) if tries > 1 && stock.counts != lens.counts

    ours = lens.counts

    assert_empty(stock.counts.filter_map { |key, n| "#{key}: #{n} != #{ours[key]}" if n != ours[key] })
    assert_equal stock.counts.keys.sort, lens.counts.keys.sort
    assert_operator lens.stats["zjit_insn_count"], :>, 0
    assert_equal skipped, lens.stats["lens_skipped_function_count"]
    assert_sites_add_up lens
    lens
  end

  SUMS = /\A(side_exit|send|optimized_send|dynamic_\w+|\w+_iseq|vm_insn|total_insn)_count\z|\Aratio_in_zjit\z/

  def assert_sites_add_up(run)
    sums = run.sites.group_by { _1["counter"] }.transform_values { |sites| sites.sum { _1["count"] } }

    assert_equal run.counts(run.totals).reject { |key, count| count.zero? || key.match?(SUMS) }, sums
  end
end
