# frozen_string_literal: true

# What publishing whole frames costs, with stats off.
require_relative "../harness"

Bench.compare(Bench::PLAIN, Bench::Variant.new(name: "lens", flags: %w[--zjit -rzjit/lens]))
