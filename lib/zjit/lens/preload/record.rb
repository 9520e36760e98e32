# frozen_string_literal: true

require_relative "../../lens"
require_relative "../counting"
require_relative "../preload"
require_relative "../run_output"

module ZJIT
  module Lens
    module Preload
      # What `zjit-lens record` does inside each Ruby process.
      class Record
        class << self
          def finish = @current&.finish

          def start
            output = RunOutput.claim or return
            @current = new(output, ENV.fetch("ZJIT_LENS_RECORD", "").split)
            # Registered before the program's own handlers, so it runs after them.
            at_exit { finish }
            [Kernel, Process].each { |owner| owner.singleton_class.prepend(ExitBang) }
            Object.prepend(PrivateExitBang)
          rescue Error, ArgumentError, IndexError => e
            Preload.complain_once(e.message)
          end
        end

        # `exit!` skips at_exit, and is how many servers' workers end.
        module ExitBang
          def exit!(*)
            Record.finish if Ractor.current == Ractor.main
            super
          end
        end

        # The same, as a function.
        module PrivateExitBang
          include ExitBang
          private :exit!
        end

        # The settings are the mode, the rate, the format and the timeline, then flags.
        def initialize(output, settings)
          @format = settings.fetch(2)
          @output = output
          @quiet = settings.include?("quiet")
          Counting.enable unless settings.include?("keep-jit")
          timeline = { "true" => true, "false" => false }[settings.fetch(3)]
          @recording = Lens.start(mode: settings.fetch(0).to_sym, hz: settings.fetch(1).to_i, timeline:)
          @recording.show_progress if talks?
        end

        def finish
          return unless @recording.running?

          # An impatient second Ctrl-C must not lose what the first one kept.
          handler = Signal.trap("INT", "IGNORE")
          profile = @recording.stop
          news = save(profile, @output.path)
          Preload.to_stderr("\n#{profile.report}\n") if talks?
          Preload.to_stderr("zjit-lens: #{news}\n")
        rescue Error, SystemCallError => e
          Preload.to_stderr("zjit-lens: the profile could not be saved: #{e.message}\n")
        ensure
          Signal.trap("INT", handler) if handler
        end

        private

        # Forks and children only name their files.
        def talks? = !@quiet && ENV.fetch(RunOutput::OWNER, nil) == Process.pid.to_s

        def save(profile, path)
          profile.write(path, format: @format)
          "wrote #{path}"
        rescue Error, SystemCallError => e
          why = e.is_a?(SystemCallError) ? Error.words(e) : e.message
          spare = File.join(ENV.fetch("TMPDIR", "/tmp"), "zjit-lens-#{Random.urandom(6).unpack1("H*")}.zlens")
          File.open(spare, "wx", 0o600).close
          profile.write(spare)
          "cannot write #{path}: #{why}; the profile is in #{spare}"
        end
      end
    end
  end
end

ZJIT::Lens::Preload::Record.start
