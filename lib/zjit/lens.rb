# frozen_string_literal: true

require_relative "lens/version"
require "zjit/lens/zjit_lens"
