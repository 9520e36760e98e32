# frozen_string_literal: true

require_relative "profile_command"

module ZJIT
  module Lens
    module CLI
      # zjit-lens record
      class Record < ProfileCommand
        private

        def usage = "record [OPTION...] -- COMMAND..."

        def options(parser)
          output_options(parser)
          parser.on("-m", "--mode MODE", "cpu (the default) or wall") { |mode| @mode = mode }
          parser.on("--hz RATE", "Samples a second, for each thread (997)") { |rate| @hz = rate }
          parser.on("--[no-]timeline", "Keep the time of every sample, or of none") { |keep| @timeline = keep }
          parser.on("--keep-jit", "Do not turn ZJIT and its counters on") { @keep_jit = true }
          parser.on("-q", "--quiet", "Print no progress and no report") { @quiet = true }
        end

        def call(command)
          load_profiler
          path = @out || Time.now.strftime("profile-%Y%m%d-%H%M%S.zlens")
          checked = explaining("write", path) { check(path) }
          settings = [checked.mode, checked.hz, checked.format, @timeline.inspect]
          env = { "ZJIT_LENS_RECORD" => [*settings, *("keep-jit" if @keep_jit), *("quiet" if @quiet)].join(" ") }
          launch(command, preload: "record", env: env.merge(RunOutput.env(path)))
        end

        def check(path)
          rate = @hz || "997"
          hz = rate.match?(/\A\d+\z/) ? rate.to_i : rate
          Recording::Options.new(mode: (@mode || "cpu").to_sym, hz:, out: File.expand_path(path), format: @format)
        end
      end
    end
  end
end
