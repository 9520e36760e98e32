# frozen_string_literal: true

module Bench
  # Prints each row as soon as it is measured, in Markdown.
  class Table
    def initialize(variants, options)
      $stdout.sync = true
      @rows = []
      baseline, *others = variants.map(&:name)
      headings = ["workload", "#{baseline}, ms", *others]
      @widths = headings.zip([20, 0]).map { |heading, least| [heading.size, least || 20].max }
      puts RUBY_DESCRIPTION, "CPU time against #{baseline}: median (range) of #{options.launches} launches, " \
                             "#{options.rounds} paired slices each", ""
      line(headings)
      line(@widths.map { |width| "-" * width })
    end

    def <<(row)
      @rows << row
      cells = row.ratios.map { |ratios| format("%.3f (%.2f-%.2f)", Bench.median(ratios), *ratios.minmax) }
      line([row.workload, format("%.2f", row.baseline_ms), *cells])
    end

    def finish
      real, micro = @rows.partition { |row| Workloads::REAL.include?(row.workload) }
      mean("geomean of #{real.size} real", real)
      mean("geomean of #{micro.size} micro", micro)
    end

    private

    def mean(title, rows)
      return if rows.size < 2

      columns = rows.map { |row| row.ratios.map { |ratios| Bench.median(ratios) } }.transpose
      line([title, "", *columns.map { |ratios| format("%.3f", Bench.geometric_mean(ratios)) }])
    end

    def line(cells) = puts("| #{cells.zip(@widths).map { |cell, width| cell.ljust(width) }.join(" | ")} |")
  end
end
