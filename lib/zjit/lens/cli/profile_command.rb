# frozen_string_literal: true

module ZJIT
  module Lens
    module CLI
      # What record, report and diff share.
      class ProfileCommand < Command
        private

        def load_profiler
          raise Error, "this command needs the extension: #{Support.problem}" if Support.problem

          require_relative "../../lens"
        end

        def output_options(parser)
          out_option(parser, "Write to FILE, in the format that its name implies")
          parser.on("-f", "--format NAME", "zlens, html, pprof, firefox, speedscope, collapsed or stackprof") do |name|
            @format = name
          end
        end

        def limit_option(parser)
          parser.on("-n", "--limit ROWS", /\A[1-9]\d{0,8}\z/, "Rows in each table (15)") { |rows| @limit = rows.to_i }
        end

        def limit = @limit || 15

        # A folder stands for the .zlens files in it.
        def files(path)
          return [path] unless File.directory?(path)

          names = Dir.glob("*.zlens", base: path)
          raise Error, "#{path} holds no .zlens file" if names.empty?

          names.map { |name| File.join(path, name) }
        end

        def read(paths)
          profiles = paths.map { |path| explaining("read", path) { Profile.load(path) } }
          profiles.one? ? profiles.fetch(0) : Profile.merge(profiles)
        end

        def explaining(verb, path)
          yield
        rescue SystemCallError => e
          raise Error, "cannot #{verb} #{path}: #{Error.words(e)}"
        rescue ArgumentError => e
          raise Error, e.message
        end
      end
    end
  end
end
