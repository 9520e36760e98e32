# frozen_string_literal: true

require "optparse"
require_relative "harness/table"
require_relative "harness/worker"
require_relative "workloads"

# Compares the CPU time of variants of one workload, in a way that holds on a noisy machine.
#
# All variants' processes are warmed up, stay alive, and take turns on short slices on one core, so that whatever
# disturbs one disturbs its neighbours. A launch yields the median of its paired ratios. Code layout differs between
# launches, so the result is the median of several.
module Bench
  # `flags` and `env` start Ruby. `wrap` is Ruby code, evaluated once after the warm-up, for a lambda that is given
  # each slice as a block: "->(&slice) { Profiler.run(&slice) }". Only the block is timed.
  Variant = Data.define(:name, :flags, :env, :wrap) do
    def initialize(name:, flags:, env: {}, wrap: nil) = super
  end

  # `ratios` has one list for each variant after the first, with one ratio for each launch.
  Row = Data.define(:workload, :baseline_ms, :ratios)

  Options = Struct.new(:launches, :rounds, :slice_ms, :workloads)

  # A Ruby built with the patch-set has the lens on without the gem.
  PLAIN = Variant.new(name: "--zjit", flags: %w[--zjit], env: { "ZJIT_LENS" => "off" })

  class << self
    # Reads the command line, prints a table of each variant against the first, and returns its Rows.
    def compare(*variants, workloads: Workloads::ALL)
      options = parse(ARGV, workloads)
      table = Table.new(variants, options)
      options.workloads.map { |workload| measure(workload, variants, options).tap { |row| table << row } }
             .tap { table.finish }
    end

    def parse(argv, workloads = Workloads::ALL)
      options = Options.new(5, 30, 20)
      parser = OptionParser.new("usage: bin/bench SUITE [WORKLOAD...] [OPTION...]")
      positive = /\A[1-9]\d*\z/
      parser.on("--launches N", positive, "Processes of each variant (5)") { |n| options.launches = n.to_i }
      parser.on("--rounds N", positive, "Slices in each process (30)") { |n| options.rounds = n.to_i }
      parser.on("--slice MS", positive, "Length of a slice (20)") { |n| options.slice_ms = n.to_i }
      names = parser.parse(argv)
      unknown = names - Workloads::ALL
      abort "no workload named #{unknown.first}; there are: #{Workloads::ALL.join(", ")}" if unknown.any?
      options.tap { options.workloads = names.empty? ? workloads : names }
    rescue OptionParser::ParseError => e
      abort "#{e.message}\n#{parser}"
    end

    # The process's CPU time for the block, in a unit of Process.clock_gettime.
    def cpu_time(unit)
      start = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID, unit)
      yield
      Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID, unit) - start
    end

    def median(values)
      sorted = values.sort
      (sorted[(sorted.size - 1) / 2] + sorted[sorted.size / 2]) / 2.0
    end

    def geometric_mean(values) = Math.exp(values.sum { |value| Math.log(value) } / values.size)

    def print_table(headings, rows)
      widths = [headings, *rows].transpose.map { |cells| cells.map { |cell| cell.to_s.size }.max }
      [headings, widths.map { |width| "-" * width }, *rows].each do |cells|
        puts "| #{cells.zip(widths).map { |cell, width| cell.to_s.ljust(width) }.join(" | ")} |"
      end
    end

    private

    def measure(workload, variants, options)
      baselines, *ratios = Array.new(options.launches) { launch(workload, variants, options) }.transpose
      Row.new(workload, median(baselines), ratios)
    end

    # The baseline's milliseconds an iteration, then each other variant's ratio.
    def launch(workload, variants, options)
      workers = variants.map { |variant| Worker.new(variant, workload) }
      raise "the variants of #{workload} compute different results" unless workers.map(&:checksum).uniq.one?

      iterations = (options.slice_ms * 1e6 / median(workers.map { |worker| worker.time(3) / 3 })).ceil
      baseline, *others = Array.new(options.rounds) { |round| take_turns(workers, iterations, round) }.transpose
      [median(baseline) / iterations / 1e6, *others.map { |times| median(times.zip(baseline).map { _1.fdiv(_2) }) }]
    ensure
      workers&.each(&:stop)
    end

    # The order rotates, so that no variant always follows the same neighbour's cache contents.
    def take_turns(workers, iterations, round)
      workers.rotate(round).map { |worker| worker.time(iterations) }.rotate(-round)
    end
  end
end
