# frozen_string_literal: true

# The frame walk against rb_profile_frames, on criterion: bin/bench walk [STACK...] [--rounds=N] [--milliseconds=N]
require "json"
require "open3"
require "optparse"
require "rbconfig"
require "tmpdir"
require_relative "../harness"

STACKS = %w[10 100 1000 rails blocks11 blocks101].freeze
WAYS = { "stock" => "rb_profile_frames, lines", "walk" => "walk", "drop_in" => "drop-in, lines",
         "stock_no_lines" => "rb_profile_frames, no lines" }.freeze

options = { rounds: 7, milliseconds: 200 }
parser = OptionParser.new { |known| options.each_key { |name| known.on("--#{name}=N", /\A[1-9]\d*\z/) } }
stacks = parser.parse(ARGV, into: options).then { _1.empty? ? STACKS : _1 }
abort "the stacks are: #{STACKS.join(", ")}" unless (stacks - STACKS).empty?

root = File.expand_path("../..", __dir__)
system("cargo", "build", "--quiet", "--release", "--package", "zjit_lens_walk_bench", chdir: root, exception: true)
extension = "#{ENV.fetch("CARGO_TARGET_DIR", "#{root}/target")}/release/libzjit_lens_walk_bench.so"

Dir.mktmpdir("zjit-lens-bench") do |folder|
  log, status = Open3.capture2e(RbConfig.ruby, "--zjit", "-rzjit/lens", "-r#{extension}",
                                "#{root}/benchmarks/walk/stacks.rb", folder, *options.values.map(&:to_s), *stacks)
  abort log unless status.success?
  puts RUBY_DESCRIPTION, "CPU ns a stack, and the ratio to the first: medians of #{options[:rounds]} paired rounds", ""
  puts "| stack | frames | #{WAYS.values.join(" | ")} |", "#{"| --- " * (WAYS.size + 2)}|"
  stacks.each do |stack|
    times = WAYS.keys.map do |way|
      Dir["#{folder}/#{stack}/*/#{way}/new/estimates.json"].map { JSON.load_file(_1).dig("median", "point_estimate") }
    end
    cells = times.map do |own|
      format("%.1f (%.2f)", Bench.median(own), Bench.median(own.zip(times.first).map { |ours, stock| ours / stock }))
    end
    puts "| #{stack} | #{File.read("#{folder}/#{stack}/frames")} | #{cells.join(" | ")} |"
  end
end
