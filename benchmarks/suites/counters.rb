# frozen_string_literal: true

# What counting costs, with stock increments and with the lens's.
require_relative "../harness"

flags = %w[--zjit-stats-quiet -rzjit/lens]
Bench.compare(
  Bench::PLAIN,
  Bench::Variant.new(name: "stock --zjit-stats", flags:, env: { "ZJIT_LENS" => "off" }),
  Bench::Variant.new(name: "lens --zjit-stats", flags:)
)
