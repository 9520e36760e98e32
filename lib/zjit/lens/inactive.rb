# frozen_string_literal: true

module ZJIT
  # On a Ruby that the extension cannot serve, a shared Gemfile and shared code keep working: nothing is counted,
  # and only asking for a profile raises.
  module Lens
    INACTIVE_METRICS = <<~TEXT
      # HELP zjit_lens_active Whether zjit-lens serves this process
      # TYPE zjit_lens_active gauge
      zjit_lens_active 0
      # EOF
    TEXT
    private_constant :INACTIVE_METRICS

    class << self
      def status = { host: :none, reason: Support.problem }
      def sites(*) = []
      def with_tags(*, **) = yield
      def profile(**, &) = raise(Error, "cannot profile: #{Support.problem}")
      alias start profile
      def last_profile = nil
      def openmetrics(**) = INACTIVE_METRICS.dup

      def count
        yield
        nil
      end

      def stats_json = raise(Error, "no stats: #{Support.problem}")
    end

    # Ruby 4.0's own RubyVM::ZJIT.enable takes no keyword, and cannot turn counters on.
    module EnableWithoutStats
      def enable(**) = super() # typeprof:ignore
    end
    private_constant :EnableWithoutStats

    if defined?(RubyVM::ZJIT) && RubyVM::ZJIT.method(:enable).parameters.empty?
      RubyVM::ZJIT.singleton_class.prepend(EnableWithoutStats)
    end
  end
end
