# frozen_string_literal: true

require "zlib"
require_relative "support/libraries"

# Deterministic programs for tests and benchmarks. One iteration takes a few milliseconds.
#
#   workload = Workloads.load("rouge")
#   workload.call           # one iteration's result
#   workload.checksum(50)   # of 50 iterations' results
#
# As a program, `bin/ruby benchmarks/workloads.rb NAME [ITERATIONS]` prints the checksum.
module Workloads
  REAL = %w[rails sinatra liquid kramdown sequel rouge rexml csv chunky_png matrix].freeze
  MICRO = %w[fib sieve exits dynamic_send].freeze
  ALL = (REAL + MICRO).freeze

  # Enough for ZJIT, at its default threshold, to have compiled what runs once an iteration.
  WARM_UP = 40

  Workload = Struct.new(:name, :iteration) do
    def call = iteration.call
    def warm_up = WARM_UP.times { call }
    def checksum(iterations) = iterations.times.inject(0) { |sum, _| Zlib.crc32(call.to_s, sum) }
  end

  @loaded = {}

  class << self
    def load(name)
      raise ArgumentError, "no workload named #{name.inspect}; there are: #{ALL.join(", ")}" unless ALL.include?(name)

      require_relative "workloads/#{name}"
      @loaded.fetch(name)
    end

    # Each file in workloads/ calls this with its iteration.
    def define(name, &iteration) = @loaded[name] = Workload.new(name, iteration)
  end
end

if $PROGRAM_NAME == __FILE__
  abort "usage: #{__FILE__} #{Workloads::ALL.join("|")} [ITERATIONS]" unless Workloads::ALL.include?(ARGV[0])
  puts Workloads.load(ARGV[0]).checksum(Integer(ARGV[1] || 100))
end
