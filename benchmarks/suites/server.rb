# frozen_string_literal: true

# Puma (2 workers of 4 threads) serving the Rails workload to wrk: plain --zjit against counters and continuous
# profiles. Both servers stay up and take turns under load.
require "tmpdir"
require_relative "../harness"
require_relative "../support/flat_memory"
require_relative "../support/puma_server"

$stdout.sync = true
rounds = 15
memory_rounds = nil
OptionParser.new("usage: bin/bench server [OPTION...]") do |parser|
  parser.on("--rounds N", /\A[1-9]\d*\z/, "Seconds of load on each server and path (15)") { |n| rounds = n.to_i }
  parser.on("--memory N", /\A[1-9]\d+\z/, "Then watch memory for N rounds of 4 s") { |n| memory_rounds = n.to_i }
end.parse!

PATHS = %w[/products /products/3].freeze

# Of the sums, since a median could leave out the seconds in which a profile is written.
def ratio(plain, lens) = format("%.3f (%.2f-%.2f)", lens.sum / plain.sum, *lens.zip(plain).map { _1 / _2 }.minmax)

# Requests a second, requests a second of the workers' CPU time, and failures.
def turn(server, path)
  before = server.cpu_seconds
  load = server.load(path, seconds: 1)
  [load.requests / load.seconds, load.requests / (server.cpu_seconds - before), load.failures]
end

# Returns the failures.
def warm_up(server, path)
  loads = []
  loads << server.load(path, seconds: 2) while loads.sum(&:requests) < 3000
  loads.sum(&:failures)
end

# Returns the failures, and whether the memory of the lens's workers has levelled off.
def watch_memory(servers, rounds)
  puts "", "| round | --zjit, requests | larger worker's resident MB | lens, requests | resident MB |", "#{"|---" * 5}|"
  loads = servers.map { [] }
  sizes = (1..rounds).map do |round|
    servers.zip(loads) { |server, own| PATHS.each { |path| own << server.load(path, seconds: 1) } }
    megabytes = servers.map { |server| (server.resident_bytes.max / 1e6).round(1) }
    cells = [round, *loads.map { |own| own.sum(&:requests) }.zip(megabytes).flatten]
    puts "| #{cells.join(" | ")} |" if (round % (rounds / 10)).zero?
    megabytes
  end
  puts
  verdicts = %w[--zjit lens].zip(sizes.transpose).map { |name, own| FlatMemory.flat?(name, (1..rounds).zip(own)) }
  [loads.flatten.sum(&:failures), verdicts.last]
end

Dir.mktmpdir("zjit-lens-bench") do |folder|
  rackup = "#{__dir__}/../production/config.ru"
  servers = [
    PumaServer.new(rackup, log: "#{folder}/plain.log", flags: %w[--zjit], env: { "ZJIT_LENS" => "off" }),
    PumaServer.new(rackup, log: "#{folder}/lens.log", flags: %w[--zjit-stats-quiet -rzjit/lens],
                           env: { "ZJIT_LENS" => nil, "PROFILES" => "#{folder}/profiles" })
  ]
  failures = servers.product(PATHS).sum { |server, path| warm_up(server, path) }

  puts RUBY_DESCRIPTION, "lens against --zjit: #{rounds} pairs of 1 s under wrk: all together (range of the pairs)", "",
       "| path | --zjit, requests/s | lens, throughput | lens, requests for each CPU second |", "|---|---|---|---|"
  PATHS.each do |path|
    pairs = Array.new(rounds) { |round| servers.rotate(round).map { |server| turn(server, path) }.rotate(-round) }
    failures += pairs.flatten(1).sum(&:last)
    ratios = [0, 1].map { |column| ratio(*pairs.transpose.map { |turns| turns.map { |turn| turn[column] } }) }
    puts "| #{path} | #{Bench.median(pairs.map { |plain, _| plain[0] }).round} | #{ratios.join(" | ")} |"
  end

  lost, is_flat = memory_rounds ? watch_memory(servers, memory_rounds) : [0, true]
  puts "", "#{failures + lost} failed requests, #{Dir["#{folder}/profiles/*"].size} profiles written"
  exit((failures + lost).zero? && is_flat)
ensure
  servers&.each(&:stop)
end
