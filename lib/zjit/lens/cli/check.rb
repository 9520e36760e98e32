# frozen_string_literal: true

require "tmpdir"
require_relative "../code_dump"

module ZJIT
  module Lens
    module CLI
      # zjit-lens check. The status is 0 if every push is whole, 1 if one is not, and 2 if nothing was proved.
      class Check < Command
        CHECKER = "zjit/lens/zjit_lens_checker"
        # The checker's statuses.
        WHOLE = 0
        FAULTY = 1
        NO_PUSHES = 3

        private

        def usage = "check [OPTION...] -- COMMAND..."

        def options(parser)
          parser.on("--show N", /\A\d{1,9}\z/, "Disassemble N pushes, faulty ones first (default: 1)") { |n| @show = n }
          parser.on("--stock", "Switch the lens off, to check ZJIT's own code") { @stock = true }
        end

        def call(command)
          raise Error, "no command given\nUsage: zjit-lens #{usage}" if command.empty?

          checker = $LOAD_PATH.map { |folder| "#{folder}/#{CHECKER}" }.find { |path| File.executable?(path) }
          raise Error, "cannot check: #{Support.problem || "the checker is missing; reinstall the gem"}" unless checker

          Dir.mktmpdir("zjit-lens-check") do |folder|
            ended = run_to_end(command, folder)
            verdicts = Dir.glob("*", base: folder).sort_by(&:to_i).map { |name| check(checker, folder, name) }
            conclude(verdicts - [NO_PUSHES], ended)
          end
        end

        def run_to_end(command, folder)
          env = { CodeDump::FOLDER => folder, "RUBY_YJIT_ENABLE" => nil }
          env["ZJIT_LENS"] = "off" if @stock
          pid = fork do
            launch(command, preload: "check", env:)
          rescue Error => e
            Notice.say(e.message)
            exit!(127)
          end
          # The terminal sends Ctrl-C to the command as well. Stopping a server that way still gets it checked.
          trap("INT", "IGNORE")
          %w[TERM HUP].each { |name| trap(name) { Process.kill(name, pid) } }
          Process.wait2(pid).last
        ensure
          %w[INT TERM HUP].each { |name| trap(name, "DEFAULT") }
        end

        def check(checker, folder, name)
          pid, cpu = name.split("-", 2)
          puts "Process #{pid} (#{cpu})"
          $stdout.flush
          regions = Dir.children("#{folder}/#{name}").map { |region| "#{folder}/#{name}/#{region}" }
          Process.wait2(spawn(checker, cpu, @show || "1", *regions)).last.exitstatus # typeprof:ignore
        end

        def conclude(verdicts, ended)
          if verdicts.include?(FAULTY)
            puts "FAILED: a frame can be published before it is whole"
            return 1
          end
          raise Error, "the checker failed" unless verdicts.all?(WHOLE) # typeprof:ignore
          raise Error, "nothing to check: no Ruby process ended with ZJIT code that pushes a frame" if verdicts.empty?

          puts "OK: every reachable push writes its whole frame before it publishes it"
          raise Error, "the command did not succeed (#{ended})" unless ended.success?

          0
        end
      end
    end
  end
end
