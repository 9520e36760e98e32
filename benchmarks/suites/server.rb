# frozen_string_literal: true

# Puma (2 workers of 4 threads) serving the Rails workload to wrk: plain --zjit against counters and continuous
# profiles. Both servers stay up and take turns under load.
require "tmpdir"
require_relative "../harness"
require_relative "../support/puma_server"

$stdout.sync = true
rounds = 15
OptionParser.new("usage: bin/bench server [OPTION...]") do |parser|
  parser.on("--rounds N", /\A[1-9]\d*\z/, "Seconds of load on each server and path (15)") { |n| rounds = n.to_i }
end.parse!

def spread(ratios) = format("%.3f (%.2f-%.2f)", Bench.median(ratios), *ratios.minmax)
def megabytes(server) = server.resident_bytes.map { |bytes| format("%.1f", bytes / 1e6) }.join(" and ")

# Requests a second, requests a second of the workers' CPU time, and failures.
def turn(server, path)
  before = server.cpu_seconds
  load = server.load(path, seconds: 1)
  [load.requests / load.seconds, load.requests / (server.cpu_seconds - before), load.failures]
end

Dir.mktmpdir("zjit-lens-bench") do |folder|
  rackup = "#{__dir__}/../production/config.ru"
  servers = [
    PumaServer.new(rackup, log: "#{folder}/plain.log", flags: %w[--zjit], env: { "ZJIT_LENS" => "off" }),
    PumaServer.new(rackup, log: "#{folder}/lens.log", flags: %w[--zjit-stats-quiet -rzjit/lens],
                           env: { "ZJIT_LENS" => nil, "PROFILES" => "#{folder}/profiles" })
  ]
  paths = %w[/products /products/3]
  failures = servers.product(paths).sum { |server, path| server.load(path, seconds: 4).failures }
  memory = [servers.map { |server| megabytes(server) }]

  puts RUBY_DESCRIPTION, "lens against --zjit: median (range) of #{rounds} pairs of 1 s under wrk", "",
       "| path | --zjit, requests/s | lens, throughput | lens, requests for each CPU second |", "|---|---|---|---|"
  paths.each do |path|
    pairs = Array.new(rounds) { |round| servers.rotate(round).map { |server| turn(server, path) }.rotate(-round) }
    failures += pairs.flatten(1).sum(&:last)
    ratios = [0, 1].map { |column| spread(pairs.map { |plain, lens| lens[column] / plain[column] }) }
    puts "| #{path} | #{Bench.median(pairs.map { |plain, _| plain[0] }).round} | #{ratios.join(" | ")} |"
    memory << servers.map { |server| megabytes(server) }
  end

  puts "", "Each worker's resident MB after the warm-up, and after each path:"
  %w[--zjit lens].zip(memory.transpose) { |name, sizes| puts "  #{name}: #{sizes.join(", ")}" }
  puts "#{failures} failed requests, #{Dir["#{folder}/profiles/*"].size} profiles written"
  exit 1 if failures.positive?
ensure
  servers&.each(&:stop)
end
