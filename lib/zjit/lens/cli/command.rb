# frozen_string_literal: true

require "optparse"
require_relative "../error"
require_relative "../run_output"
require_relative "../support"

module ZJIT
  module Lens
    module CLI
      # The user's command could not be started. The status is the one that a shell would give.
      class LaunchError < Error
        def status = cause.is_a?(Errno::ENOENT) ? 127 : 126
      end

      # A subcommand defines `usage`, `options(parser)` and `call(arguments)`, which returns the exit status or
      # raises Error.
      class Command
        def run(argv)
          parser = OptionParser.new("Usage: zjit-lens #{usage}\n\n")
          parser.version = VERSION
          options(parser)
          call(launches? ? parser.order(argv) : parser.parse(argv))
        end

        private

        def options(parser); end

        def out_option(parser, help)
          parser.on("-o", "--out FILE", help) { |path| @out = path == "-" ? "/dev/stdout" : path }
        end

        # Whether the arguments are a command of the user's, whose options are its own.
        def launches? = usage.include?("-- COMMAND")

        # Becomes the user's command, so that its signals, streams and exit status are its own. Every Ruby that it
        # starts requires lib/zjit/lens/preload/NAME.rb. RUBYOPT gets no JIT flag: another Ruby would refuse to start.
        def launch(command, preload:, env: {})
          raise Error, "no command given\nUsage: zjit-lens #{usage}" if command.empty?

          exec({ **env, **preloading(preload) }, [command[0], command[0]], *command.drop(1)) # typeprof:ignore
        rescue SystemCallError => e
          hint = "; to run a script, put ruby before it" if command.fetch(0).end_with?(".rb")
          raise LaunchError, "cannot run #{command[0]}: #{Error.words(e)}#{hint}"
        end

        def preloading(name)
          { "RUBYLIB" => [*load_path, *ENV.fetch("RUBYLIB", nil)].join(File::PATH_SEPARATOR),
            "RUBYOPT" => [*ENV.fetch("RUBYOPT", nil), "-rzjit/lens/preload/#{name}"].join(" ") }
        end

        # Where a child finds the gem even if its Gemfile does not list it. RubyGems may keep the extension apart.
        def load_path
          extension = $LOAD_PATH.find { |folder| File.exist?("#{folder}/zjit/lens/zjit_lens.so") }
          [File.expand_path("../../..", __dir__), *extension&.to_s].uniq
        end
      end
    end
  end
end
