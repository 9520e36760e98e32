# frozen_string_literal: true

require_relative "../lens"

module ZJIT
  module Lens
    # A Rack app that serves ZJIT::Lens.openmetrics. It reveals paths and method names, so only the app can mount it.
    class Metrics
      OPENMETRICS = "application/openmetrics-text"

      # The options are those of ZJIT::Lens.openmetrics.
      def initialize(**options)
        @options = options
        Lens.openmetrics(**options) if options.any?
      end

      def call(env)
        method = env["REQUEST_METHOD"]
        return [405, { "allow" => "GET, HEAD" }, []] unless %w[GET HEAD].include?(method)

        strict = env["HTTP_ACCEPT"].to_s.include?(OPENMETRICS)
        text = Lens.openmetrics(**@options, strict:)
        type = strict ? "#{OPENMETRICS}; version=1.0.0" : "text/plain; version=0.0.4"
        headers = { "content-type" => "#{type}; charset=utf-8", "content-length" => text.bytesize.to_s,
                    "cache-control" => "no-store", "x-content-type-options" => "nosniff" }
        [200, headers, method == "HEAD" ? [] : [text]]
      end
    end
  end
end
