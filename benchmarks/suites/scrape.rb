# frozen_string_literal: true

# What a scrape of the Rails workload costs, in requests of that workload. Requests run before each scrape, so it
# meets cold caches, as it would in a server.
require "zjit/lens"
require_relative "../harness"

RubyVM::ZJIT.enable(stats: true)
rails = Workloads.load("rails")
metrics = ZJIT::Lens::Metrics.new
requests = rails.call.size

def milliseconds(&) = Bench.cpu_time(:float_millisecond, &)

# Each has a guard that fails and a call that falls back.
def compile_methods(count)
  owner = Class.new
  count.times do |index|
    owner.class_eval("def m#{index}(number, any) = any.to_s && number + 1", "generated/#{index / 10}.rb", index) # rubocop:disable Style
    object = owner.new
    40.times { |call| object.send(:"m#{index}", call < 35 ? 1 : 1.0, call.odd? ? :a : nil) }
  end
end

puts RUBY_DESCRIPTION, "CPU time: median (range) of 30 pairs", "",
     "| compiled methods | request, ms | scrape, ms | scrape, in requests | bytes |", "|---|---|---|---|---|"
[0, 10_000].each do |extra|
  compile_methods(extra)
  5.times { rails.warm_up }
  page = nil
  pairs = Array.new(30) do
    [milliseconds { 10.times { rails.call } } / 10 / requests,
     milliseconds { page = metrics.call("REQUEST_METHOD" => "GET").last.first }]
  end
  ratios = pairs.map { |request, scrape| scrape / request }
  puts format("| %d | %.2f | %.2f | %.1f (%.1f-%.1f) | %d |", RubyVM::ZJIT.stats(:compiled_iseq_count),
              *pairs.transpose.map { |times| Bench.median(times) }, Bench.median(ratios), *ratios.minmax, page.bytesize)
end
