# frozen_string_literal: true

# What the lens adds to ZJIT's compile time and memory. Both times come from the same compilations in one process.
require "json"
require_relative "../harness"

PROGRAM = "Workloads.load(ARGV[0]).warm_up; stats = RubyVM::ZJIT.stats; require 'json'; puts JSON.generate(stats)"
options = Bench.parse(ARGV, Workloads::REAL)

%w[--zjit-stats-quiet --zjit].each do |flag|
  puts "", "#{flag}: medians of #{options.launches} launches", "",
       "| workload | methods | ZJIT, ms | with the lens | ZJIT's code, KiB | copies | tables |", "#{"|---" * 7}|"
  options.workloads.each do |name|
    command = [RbConfig.ruby, flag, "-rzjit/lens", "-r#{__dir__}/../workloads", "-e", PROGRAM, name]
    runs = Array.new(options.launches) { JSON.parse(IO.popen(command, &:read)) }
    median = ->(key, per = nil) { Bench.median(runs.map { _1.fetch(key).fdiv(per ? _1.fetch(per) : 1) }) }
    puts format("| %s | %d | %.0f | %.3f | %d | %.2f | %.2f |", name, median["compiled_iseq_count"],
                median["compile_time_ns"] / 1e6, 1 + median["lens_time_ns", "compile_time_ns"],
                median["code_region_bytes"] / 1024, median["lens_code_bytes", "code_region_bytes"],
                median["lens_table_bytes", "code_region_bytes"])
  end
end
