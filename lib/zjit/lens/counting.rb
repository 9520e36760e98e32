# frozen_string_literal: true

require_relative "support"

module ZJIT
  module Lens
    # Turns ZJIT's counters on in a process whose flags are not ours to choose.
    module Counting
      # Returns nil, or why there will be no counters.
      def self.enable
        return Support.problem if Support.problem
        return "this Ruby was built without ZJIT" unless defined?(RubyVM::ZJIT)
        return "YJIT is on, and only one JIT can be" if defined?(RubyVM::YJIT) && RubyVM::YJIT.enabled?

        RubyVM::ZJIT.enable(stats: true)
        "ZJIT was started without its counters; add --zjit-stats-quiet" unless RubyVM::ZJIT.stats_enabled?
      end
    end
    private_constant :Counting
  end
end
