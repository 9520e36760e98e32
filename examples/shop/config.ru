# frozen_string_literal: true

# RUBYOPT=--zjit-stats-quiet puma --workers 2 --preload --bind tcp://127.0.0.1:9292
require "zjit/lens"
require_relative "shop"

map("/metrics") { run ZJIT::Lens::Metrics.new }

use ZJIT::Lens::Middleware, output: "tmp/profiles", continuous: true, every: 10, sample_rate: 0.01
run Shop
