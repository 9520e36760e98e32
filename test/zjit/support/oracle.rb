# frozen_string_literal: true

# Runs a program with the lens and with ZJIT_LENS=off, whose unedited code is an exact oracle for every counter.
module Oracle
  EAGER = %w[--zjit-call-threshold=2].freeze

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

  # Ruby seeds its hashes anew in each process, and a chance collision makes it call `eql?` once more, so stock runs
  # sometimes differ from each other. A wrong count is wrong in every run.
  TRIES = 8

  # How the lens's counts differ from stock's: in nothing, once any run of each has counted the same. The block gives
  # the counts of one more run of each.
  def self.differences(stock, lens)
    stocks = [stock]
    lenses = [lens]
    until stocks.intersect?(lenses) || stocks.size == TRIES
      stock, lens = yield
      stocks << stock
      lenses << lens
    end
    return [] if stocks.intersect?(lenses)

    (stock.keys | lens.keys).filter_map { |key| "#{key}: #{stock[key]} != #{lens[key]}" if stock[key] != lens[key] }
  end

  def record(code = nil, flags: [], lens: true, preload: true, env: {}, **options)
    output = "#{tmpdir}/oracle.dump"
    flags = ["--zjit-stats-quiet", *flags, *("-rzjit/lens" if preload), "-r#{write_file("recorder.rb", RECORDER)}"]
    result = run_ruby!(code, flags:, env: { "ORACLE_OUTPUT" => output, "ZJIT_LENS" => lens ? "on" : "off", **env },
                             **options)
    stats, json = Marshal.load(File.binread(output)) # rubocop:disable Security/MarshalLoad
    Run.new(result.out, result.err, stats.transform_keys(&:to_s), *JSON.parse(json).values_at("sites", "counters"))
  end

  # Returns the run with the lens.
  def assert_exact(code = nil, skipped: 0, **options)
    pair = lambda do
      [record(code, lens: false, **options), record(code, **options)].tap do |stock, lens|
        assert_equal stock.out, lens.out
        assert_equal stock.err, lens.err if skipped.zero?
      end
    end
    stock, lens = pair.call

    assert_empty Oracle.differences(stock.counts, lens.counts) { pair.call.map(&:counts) }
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
