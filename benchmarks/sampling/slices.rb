# frozen_string_literal: true

# Times slices of one workload under each sampler and rate, each between two slices with no sampler. One process serves
# them all, since code layout differs between processes by more than a sampler costs at 101 Hz.
require "json"
require_relative "../harness"
require_relative "samplers"

name, rounds, slice_ms, *rates = ARGV
workload = Workloads.load(name)
workload.warm_up

time = lambda do |iterations|
  # Every slice then has as many collections as every other.
  GC.start(full_mark: false)
  began = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID, :nanosecond)
  iterations.times { workload.call }
  # This makes the lens store the samples that it has buffered, so that none of its work escapes the clock.
  ZJIT::Lens.with_tags { nil }
  Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID, :nanosecond) - began
end
iterations = (Integer(slice_ms) * 1e6 / (time.call(5) / 5)).ceil

# A sampler's buffers take page faults on first use, which a long recording pays once.
Samplers::ALL.each_value { |sampler| sampler.call(10_000) { time.call(iterations * 10) } }

pairs = Samplers::ALL.keys.product(rates.map { |rate| Integer(rate) })
results = Hash.new { |all, pair| all[pair] = [] }
random = Random.new(1)
before = time.call(iterations)
Integer(rounds).times do
  pairs.shuffle(random:).each do |sampler, hz|
    sampled = nil
    samples = Samplers::ALL.fetch(sampler).call(hz) { sampled = time.call(iterations) }
    after = time.call(iterations)
    plain = (before + after) / 2.0
    # A thread that the kernel kept waiting gets no signals, though its wall samples are counted.
    signals = samples.clamp(1, [sampled * hz / 1e9, 1].max)
    results[[sampler, hz]] << [sampled / plain, (sampled - plain) / signals / 1000]
    before = after
  end
end
puts JSON.generate(results.map { |pair, slices| [*pair, *slices.transpose.map { |values| Bench.median(values) }] })
