# frozen_string_literal: true

module ZJIT
  # The integrations load when they are first named, also on a Ruby where the lens is inactive.
  module Lens
    autoload :Collector, "#{__dir__}/collector"
    autoload :Metrics, "#{__dir__}/metrics"
    autoload :Middleware, "#{__dir__}/middleware"
    autoload :SentryProfiler, "#{__dir__}/sentry_profiler"
  end
end
