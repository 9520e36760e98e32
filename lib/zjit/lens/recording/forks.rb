# frozen_string_literal: true

module ZJIT
  module Lens
    class Recording
      # Carries running recordings into the child of a fork.
      module Forks
        @running = {}.compare_by_identity

        class << self
          def watch(recording)
            Process.singleton_class.prepend(Hook) unless Process.is_a?(Hook)
            @running[recording] = true
          end

          def forget(recording) = @running.delete(recording)

          def forked
            # A copy, since restarting watches again.
            @running.dup.each_key do |recording|
              recording.restart_after_fork
            rescue Error => e
              warn "zjit-lens: #{e.message}"
            end
          end
        end

        # Prepended to Process by the first recording.
        module Hook
          def _fork = super.tap { |pid| Forks.forked if pid.zero? } # typeprof:ignore
          def daemon(*) = super.tap { Forks.forked } # typeprof:ignore
        end
      end
    end
  end
end
