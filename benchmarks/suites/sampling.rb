# frozen_string_literal: true

# What sampling costs under ZJIT, beside stackprof, vernier (if it can be required) and an empty signal handler.
require "json"
require_relative "../harness"
require_relative "../support/stackprof"

RATES = [101, 1000, 10_000].freeze

options = Bench.parse(["--rounds=15", "--slice=20", *ARGV], Workloads::REAL)
floor = "#{Tools::ROOT}/target/sampling/empty_handler.so"
NativeGem.compile(["#{__dir__}/../sampling/empty_handler.c"], floor)
command = ["taskset", "-c", Bench::Worker::CORE, RbConfig.ruby, "--zjit", *Stackprof.flags, "-r#{floor}",
           "#{__dir__}/../sampling/slices.rb"]

# By workload, then by sampler and rate: the ratio of CPU time, and the microseconds that a sample adds.
results = options.workloads.to_h do |name|
  rows = JSON.parse(IO.popen([*command, name, *[options.rounds, options.slice_ms, *RATES].map(&:to_s)], &:read))
  [name, rows.to_h { |sampler, hz, *figures| [[sampler, hz], figures] }]
end
samplers = results.values.first.keys.map(&:first).uniq.sort

table = lambda do |title, mean_title, mean, &figure|
  rows = results.transform_values { |result| samplers.map { |sampler| figure.call(result, sampler) } }
  rows[mean_title] = rows.values.transpose.map(&mean)
  puts "", title, ""
  Bench.print_table(["workload", *samplers], rows.map { |name, values| [name, *values.map { format("%.3f", _1) }] })
end

puts RUBY_DESCRIPTION, "Medians of #{options.rounds} slices of #{options.slice_ms} ms, in one process a workload"
RATES.each do |hz|
  table.call("CPU time at #{hz} Hz, against no sampler", "geomean", Bench.method(:geometric_mean)) do |result, sampler|
    result[[sampler, hz]].first
  end
end
title = "Microseconds a sample at #{RATES.last} Hz, above the empty handler's"
table.call(title, "mean", ->(values) { values.sum / values.size }) do |result, sampler|
  result[[sampler, RATES.last]].last - result[["empty handler", RATES.last]].last
end
