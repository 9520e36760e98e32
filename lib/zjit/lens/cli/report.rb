# frozen_string_literal: true

require_relative "profile_command"

module ZJIT
  module Lens
    module CLI
      # zjit-lens report
      class Report < ProfileCommand
        private

        def usage = "report [OPTION...] PROFILE_OR_FOLDER..."

        def options(parser)
          limit_option(parser)
          parser.on("--method TEXT", "Show each line of the methods that match TEXT") { |text| @method = text }
          output_options(parser)
        end

        def call(arguments)
          raise Error, "no profile given\nUsage: zjit-lens #{usage}" if arguments.empty?

          load_profiler
          paths = arguments.flat_map { |path| files(path) }.uniq { |path| File.expand_path(path) }
          if @out || @format
            convert(paths, @out)
          else
            $stdout.write(read(paths).report(limit:, method: @method))
          end
          0
        end

        def convert(paths, out)
          raise Error, "--method and --limit are for the terminal report, not for an export" if @method || @limit
          raise Error, "#{out} is one of the inputs" if out && paths.any? { |path| File.identical?(path, out) }

          explaining("write", out || "the output") do
            format = Recording::Options.new(out:, format: @format).format
            if format == :zlens && !@format && !out&.end_with?(".zlens")
              raise Error, "the name #{out} implies no format; end it in .html or .zlens, or add --format"
            end

            out ? read(paths).write(out, format:) : $stdout.binmode.write(read(paths).dump(format))
          end
        end
      end
    end
  end
end
