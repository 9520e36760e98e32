# frozen_string_literal: true

require_relative "lens/error"
require_relative "lens/production"
require_relative "lens/support"
require_relative "lens/version"
require_relative "lens/railtie" if defined?(Rails::Railtie)

if ZJIT::Lens::Support.problem
  require_relative "lens/inactive"
  return
end

require "zjit/lens/zjit_lens"
require_relative "lens/counters"
require_relative "lens/stats_methods"
require_relative "lens/profiling"
