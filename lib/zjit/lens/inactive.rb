# frozen_string_literal: true

module ZJIT
  # On a Ruby that the extension cannot serve, a shared Gemfile and shared code keep working: nothing is counted,
  # and only asking for a profile raises.
  module Lens
    class << self
      def status = { host: :none, reason: Support.problem }
      def sites(*) = []
      def with_tags(*, **) = yield
      def profile(**, &) = raise(Error, "cannot profile: #{Support.problem}")
      alias start profile
      def stats_json = raise(Error, "no stats: #{Support.problem}")
    end
  end
end
