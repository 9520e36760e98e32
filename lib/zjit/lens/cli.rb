# frozen_string_literal: true

require_relative "cli/command"
require_relative "notice"
require_relative "version"

module ZJIT
  module Lens
    # The zjit-lens command. Each subcommand is the class of its name in cli/, loaded when it is asked for.
    module CLI
      COMMANDS = {
        "stats" => "Run a command with ZJIT's counters on, and report the lines behind them",
        "record" => "Run a command under the sampling profiler",
        "report" => "Show or convert profiles, merged if there are several",
        "diff" => "Compare two profiles, or two stats files as a gate for CI",
        "check" => "Prove from a command's machine code that ZJIT publishes only whole frames",
        "patch" => "Embed the lens in a CRuby source tree, or take it out again",
        "doctor" => "Check that the lens works on this Ruby"
      }.freeze

      class << self
        # Returns the exit status: 2 for a mistake in the arguments, or an input or output that cannot be used.
        def run(argv)
          # A file name need not be text, and OptionParser raises on a broken string.
          name, *arguments = argv.map { |argument| argument.valid_encoding? ? argument : argument.b }
          # Ruby's own flush, at exit, ignores an error.
          dispatch(name, arguments).tap { $stdout.flush } # typeprof:ignore
        rescue Error, OptionParser::ParseError => e
          Notice.say(e.message)
          e.is_a?(LaunchError) ? e.status : 2
        rescue Errno::ENOSPC, Errno::EDQUOT => e
          Notice.say("cannot write the output: #{Error.words(e)}")
          2
        end

        private

        def dispatch(name, arguments)
          case name
          when "help", "-h", "--help"
            COMMANDS.key?(arguments[0]) ? command(arguments[0]).run(["--help"]) : say(usage)
          when "-v", "--version" then say("zjit-lens #{VERSION}")
          else command(name).run(arguments)
          end
        end

        def command(name)
          raise Error, "no command given\n\n#{usage}" unless name
          raise Error, "unknown command #{name.inspect}\n\n#{usage}" unless COMMANDS.key?(name)

          require_relative "cli/#{name}"
          const_get(name.capitalize, false).new
        end

        def usage
          list = COMMANDS.map { |name, summary| "  #{name.ljust(8)}#{summary}" }.join("\n")
          "Usage: zjit-lens COMMAND [OPTION...]\n\n#{list}\n\nzjit-lens COMMAND --help lists a command's options."
        end

        def say(text)
          puts text
          0
        end
      end
    end
  end
end
