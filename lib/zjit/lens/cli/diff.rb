# frozen_string_literal: true

require_relative "profile_command"

module ZJIT
  module Lens
    module CLI
      # zjit-lens diff
      class Diff < ProfileCommand
        private

        def usage = "diff [OPTION...] BEFORE AFTER"

        def options(parser) = limit_option(parser)

        def call(arguments)
          raise Error, "diff takes two files or folders\nUsage: zjit-lens #{usage}" unless arguments.size == 2

          profiles(arguments.fetch(0), arguments.fetch(1))
        end

        def profiles(before, after)
          load_profiler
          $stdout.write(read(files(before)).diff(read(files(after)), limit:))
          0
        end
      end
    end
  end
end
