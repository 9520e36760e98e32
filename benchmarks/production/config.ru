# frozen_string_literal: true

# The Rails workload, behind the middleware if PROFILES names a folder.
require_relative "../workloads"
Workloads.load("rails").warm_up

use ZJIT::Lens::Middleware, output: ENV.fetch("PROFILES"), continuous: true, hz: 101, every: 2 if ENV["PROFILES"]
run RailsWorkload::Application
