# frozen_string_literal: true

require_relative "../../lens"
require_relative "../counting"
require_relative "../preload"
require_relative "../run_output"
require_relative "record/output"

module ZJIT
  module Lens
    module Preload
      # What `zjit-lens record` does inside each Ruby process.
      class Record
        class << self
          def current = (@current if Ractor.current == Ractor.main)

          def start
            output = RunOutput.claim or return
            @current = new(output, ENV.fetch("ZJIT_LENS_RECORD", "").split)
            # Registered before the program's own handlers, so it runs after them.
            at_exit { current&.finish }
            [Kernel, Process].each { |owner| owner.singleton_class.prepend(Endings) }
            # Included, so that the program's own top-level methods of these names come first.
            Object.include(PrivateEndings)
          rescue Error, ArgumentError, IndexError => e
            Preload.complain_once(e.message)
          end
        end

        # The ways to end that skip at_exit.
        module Endings
          def exit!(*)
            Record.current&.finish
            super
          end

          # Up to here, `bundle exec` has run none of the program.
          def exec(*)
            Record.current&.checkpoint unless caller_locations(1, 1)&.first&.path&.end_with?("/bundler/cli/exec.rb")
            super # typeprof:ignore
          end
        end

        # The same, as functions.
        module PrivateEndings
          include Endings
          private :exit!, :exec
        end

        # The settings are the mode, the rate, the format and the timeline, then flags.
        def initialize(output, settings)
          @output = Output.new(output, settings.fetch(2))
          @quiet = settings.include?("quiet")
          Counting.enable unless settings.include?("keep-jit")
          timeline = { "true" => true, "false" => false }[settings.fetch(3)]
          @recording = Lens.start(mode: settings.fetch(0).to_sym, hz: settings.fetch(1).to_i, timeline:)
          @recording.show_progress if talks?
        end

        def finish
          return unless @recording.running?

          profile, path = ignoring_signals do
            whole = @output.complete(@recording.stop)
            [whole, (@output.save(whole) unless @output.stream?)]
          end
          path = @output.save(profile) if @output.stream?
          Preload.to_stderr("\n#{profile.report}\n") if talks?
          Preload.to_stderr("zjit-lens: wrote #{path}\n") if path
        rescue Error, SystemCallError => e
          give_up(e)
        end

        # Saves what there is and goes on, since `exec` can fail. A fork that is about to `exec` has often given its
        # stderr to the command, so only the outermost Ruby says so.
        def checkpoint
          return unless @recording.running?

          profile = @output.complete(@recording.rotate)
          path = @output.save_before_exec(profile) if outermost? || profile.sample_count.positive?
          Preload.to_stderr("zjit-lens: wrote #{path}\n") if path && outermost?
        rescue Error, SystemCallError => e
          give_up(e)
        end

        private

        # The process is ending, and an impatient Ctrl-C or `kill` must not lose its profile.
        def ignoring_signals
          handlers = %w[INT TERM].to_h { |signal| [signal, Signal.trap(signal, "IGNORE")] }
          yield
        ensure
          handlers&.each { |signal, handler| Signal.trap(signal, handler) if handler }
        end

        def outermost? = ENV.fetch(RunOutput::OWNER, nil) == Process.pid.to_s

        # Forks and children only name their files.
        def talks? = !@quiet && outermost?

        def give_up(error) = Preload.to_stderr("zjit-lens: the profile could not be saved: #{error.message}\n")
      end
    end
  end
end

ZJIT::Lens::Preload::Record.start
