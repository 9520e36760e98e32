# frozen_string_literal: true

module ZJIT
  # The integrations load when they are first named, also on a Ruby where the lens is inactive.
  # Each file requires its parts last: before the class is defined, reopening it would autoload the file again.
  module Lens
    autoload :Collector, "#{__dir__}/collector"
    autoload :Metrics, "#{__dir__}/metrics"
    autoload :Middleware, "#{__dir__}/middleware"
    autoload :SentryProfiler, "#{__dir__}/sentry_profiler"
  end
end
