# frozen_string_literal: true

require "json"
require "open3"
require "rbconfig"

module ZJIT
  module Lens
    module CLI
      # zjit-lens doctor. The checks run in a child, which can have ZJIT on and may fail without taking us along.
      class Doctor < Command
        private

        def usage = "doctor"

        def call(arguments)
          raise Error, "doctor takes no arguments" if arguments.any?

          puts "zjit-lens #{VERSION}", RUBY_DESCRIPTION, ""
          checks = Support.problem ? [["Ruby", false, "inactive: #{Support.problem}"]] : examine
          checks.each { |name, passed, detail| puts "#{passed ? "ok  " : "FAIL"}  #{name.ljust(9)} #{detail}" }
          checks.all? { |_, passed| passed } ? 0 : 1
        end

        def examine
          env = { "RUBYOPT" => nil, "RUBY_YJIT_ENABLE" => nil }
          includes = load_path.flat_map { |folder| ["-I", folder] }
          out, err, status = Open3.capture3(env, RbConfig.ruby, *includes, "#{__dir__}/doctor/checks.rb")
          checks = out.lines.map { |line| JSON.parse(line) }
          status.success? ? checks : checks << ["self-test", false, "#{status}\n#{err}"]
        end
      end
    end
  end
end
