# frozen_string_literal: true

# The name that Bundler.require looks for.
require_relative "zjit/lens"
