# frozen_string_literal: true

require_relative "notice"
require_relative "run_output"

module ZJIT
  module Lens # :nodoc:
    # Prepended to RubyVM::ZJIT. The extension defines #stats, #stats_string and #reset_stats!.
    module StatsMethods
      # Turns ZJIT on, with counters if +stats+ is true. Returns false if a JIT is on already.
      def enable(stats: false)
        lens_turn_stats_on if stats
        super().tap { lens_attach } # typeprof:ignore
      end

      private

      # Ruby calls this at exit for --zjit-stats.
      def print_stats = Notice.write(stats_string)

      # Ruby calls this at exit for --zjit-stats=FILE.
      def print_stats_file
        STATS_FILE&.write { |json| json ? Lens.stats_json : stats_string }
      end
    end

    RubyVM::ZJIT.singleton_class.prepend(StatsMethods)

    # The file of --zjit-stats=FILE.
    class StatsFile
      def initialize(path)
        @output = RunOutput.new(path)
        @json = RunOutput.json?(path)
        # Ruby has tried to create it at boot, and has said so if it could not.
        @complained = File.directory?(path) || !File.writable?(path)
      end

      # Writes what the block returns. The block is told whether the file is for JSON.
      def write
        text = yield @json
        File.binwrite(@output.path, text) if text
      rescue IOError, SystemCallError => e
        Notice.say("the stats were not written: #{e.message}") unless @complained
      end
    end

    STATS_FILE = RubyVM::ZJIT.__send__(:lens_stats_file)&.then { StatsFile.new(_1) }
    private_constant :StatsMethods, :StatsFile, :STATS_FILE
  end
end
