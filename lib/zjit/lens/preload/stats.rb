# frozen_string_literal: true

require_relative "../../lens"
require_relative "../counting"
require_relative "../preload"
require_relative "../run_output"

module ZJIT
  module Lens
    module Preload
      # What `zjit-lens stats` does inside each Ruby process.
      module Stats
        class << self
          def start
            problem = Counting.enable
            return Preload.complain_once("no stats: #{problem}") if problem

            output = RunOutput.claim
            json = ENV.fetch("ZJIT_LENS_STATS_FORMAT", nil) == "json"
            # Registered before the program's own handlers, so it runs after them.
            at_exit { write(output&.path, json) }
          end

          private

          def write(path, json)
            text = json ? "#{Lens.stats_json&.chomp}\n" : RubyVM::ZJIT.stats_string.to_s
            return Preload.to_stderr(text) unless path

            File.write(path, text, mode: path.b.match?(RunOutput::DESCRIPTOR) ? "a" : "w")
            # Under Rake, say, the work is in a child, and the file that was asked for has only Rake's own counts.
            Preload.to_stderr("zjit-lens: wrote #{path}\n") unless path == ENV.fetch(RunOutput::PATH, nil)
          rescue SystemCallError => e
            Preload.to_stderr("zjit-lens: cannot write #{path}: #{Error.words(e)}\n#{text}")
          end
        end
      end
    end
  end
end

ZJIT::Lens::Preload::Stats.start
