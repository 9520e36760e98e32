# frozen_string_literal: true

# The name that Bundler.require looks for.
require_relative "zjit/lens"
# Again, in case the lens was preloaded before Rails.
require_relative "zjit/lens/railtie" if defined?(Rails::Railtie)
