# frozen_string_literal: true

require "rbconfig"
require "tmpdir"
require_relative "generator"
require_relative "stacks"
require_relative "../support/oracle"

module Differential
  # Runs generated programs in the interpreter, under ZJIT with ZJIT_LENS=off, and with the lens while sampling.
  # A quarter of them also run with the lens and no stats.
  class Batch
    Outcome = Struct.new(:value, :stats, :stacks) do
      def counts = Oracle::Run.new.counts(stats)
    end

    # `kind` is :result, :count or :stack for a fault of the lens, :stock for one of ZJIT, or :generator.
    Finding = Data.define(:seed, :kind, :detail)

    OFF = { "ZJIT_LENS" => "off" }.freeze

    # What the lens ran, summed over the programs: some stats keys, and the distinct stacks that were checked.
    attr_reader :totals

    # `env` goes to the runs with the lens on.
    def initialize(threshold:, env: {})
      @jit = ["--zjit-disable", "--zjit-call-threshold=#{threshold}", "-rzjit/lens"]
      @env = env
      @totals = Hash.new(0)
    end

    def findings(seeds)
      Dir.mktmpdir("zjit-lens-differential") do |folder|
        @folder = folder
        sources = seeds.to_h { |seed| [seed, Generator.new(seed).source.tap { File.write("#{folder}/#{seed}", _1) }] }
        runs = [run("interpreter", seeds, [], OFF), stock(seeds), counting(seeds)]
        runs << run("publishing", seeds.first(seeds.size / 4), @jit, @env)
        seeds.zip(*runs).flat_map { |seed, *outcomes| judge(seed, sources[seed], *outcomes) }
      end
    end

    private

    def stock(seeds) = run("stock", seeds, ["--zjit-stats-quiet", *@jit], OFF)
    def counting(seeds) = run("counting", seeds, ["--zjit-stats-quiet", *@jit], @env)

    def run(name, seeds, flags, env)
      paths = seeds.map { "#{@folder}/#{_1}" }
      command = [RbConfig.ruby, "--disable-gems", *flags, "#{__dir__}/worker.rb", name, *paths]
      system({ "ZJIT_LENS" => "on", **env }, *command, err: File::NULL, rlimit_core: 0, exception: true)
      paths.map { |path| load_outcome("#{path}.#{name}") }
    end

    def load_outcome(path)
      return Outcome.new("crashed", {}, []) unless File.exist?(path)

      Outcome.new(*Marshal.load(File.binread(path))).tap { File.delete(path) } # rubocop:disable Security/MarshalLoad
    end

    def judge(seed, source, interpreted, stock, counted, published)
      return [Finding.new(seed, :generator, "the program does not run")] if interpreted.value == "crashed"

      ours = [counted, *([published] if published)]
      counted.stats.each { |key, count| @totals[key] += count if key.match?(/\Aexit_|_function_count\z|\Azjit_insn/) }
      @totals[:stacks] += ours.sum { _1.stacks.size }
      {
        stock: ("ZJIT alone gives #{stock.value[0, 60]}" if stock.value != interpreted.value),
        result: ours.map(&:value).find { _1 != stock.value }&.then { "the lens gives #{_1[0, 60]}" },
        count: wrong_counts(seed, stock, counted),
        stack: ours.filter_map { Stacks.new(source).fault(_1.stacks) }.first
      }.compact.map { |kind, detail| Finding.new(seed, kind, detail) }
    end

    def wrong_counts(seed, stock, counted)
      return "a function was skipped" if counted.stats[:lens_skipped_function_count]

      wrong = Oracle.differences(stock.counts, counted.counts) { (stock([seed]) + counting([seed])).map(&:counts) }
      "stock and the lens count #{wrong.first(4).join(", ")}" if wrong.any?
    end
  end
end
