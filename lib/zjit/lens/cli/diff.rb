# frozen_string_literal: true

require_relative "profile_command"

module ZJIT
  module Lens
    module CLI
      # zjit-lens diff
      class Diff < ProfileCommand
        private

        def usage = "diff [OPTION...] BEFORE AFTER"

        def options(parser)
          limit_option(parser)
          parser.separator("\nFor two stats files. The status is 1 if a count grew past both:")
          parser.on("--threshold PERCENT", /\A\d+(?:\.\d+)?%?\z/, "Growth that is allowed (10)") do |percent|
            gate[:threshold] = percent.to_f
          end
          parser.on("--min-count EVENTS", /\A\d+\z/, "The least growth that matters (100)") do |events|
            gate[:min_count] = events.to_i
          end
        end

        def gate = @gate ||= {}

        def call(arguments)
          raise Error, "diff takes two files or folders\nUsage: zjit-lens #{usage}" unless arguments.size == 2

          load_profiler
          before = arguments.fetch(0)
          after = arguments.fetch(1)
          profile?(before) || profile?(after) ? profiles(before, after) : stats(before, after)
        end

        # A pipe can be read only once.
        def profile?(path)
          File.directory?(path) || path.end_with?(".zlens") || (File.file?(path) && Profile.file?(path))
        end

        def stats(before, after)
          require_relative "../stats_diff"
          diff = StatsDiff.new(before, after, limit:, **gate)
          $stdout.write(diff.to_s)
          diff.failed? ? 1 : 0
        end

        def profiles(before, after)
          raise Error, "--threshold and --min-count are for stats files, and these are profiles" if gate.any?

          $stdout.write(read(files(before)).diff(read(files(after)), limit:))
          0
        end
      end
    end
  end
end
