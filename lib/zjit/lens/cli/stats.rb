# frozen_string_literal: true

module ZJIT
  module Lens
    module CLI
      # zjit-lens stats
      class Stats < Command
        private

        def usage = "stats [OPTION...] -- COMMAND..."

        def options(parser)
          out_option(parser, "Write to FILE, not stderr; forks and children write NAME.PID.EXT")
          parser.on("--json", "Write JSON, as for a FILE that ends in .json") { @json = true }
        end

        def call(command)
          format = @json || RunOutput.json?(@out.to_s) ? "json" : "text"
          # The lens turns ZJIT on itself, together with the counters.
          env = { "ZJIT_LENS_STATS_FORMAT" => format, "RUBY_YJIT_ENABLE" => nil, "RUBY_ZJIT_ENABLE" => nil }
          launch(command, preload: "stats", env: env.merge(RunOutput.env(@out)))
        end
      end
    end
  end
end
