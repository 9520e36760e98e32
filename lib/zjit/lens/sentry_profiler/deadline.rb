# frozen_string_literal: true

module ZJIT
  module Lens
    class SentryProfiler
      # Stops a profiler at the length that Sentry accepts. A transaction may be long, or never finish at all.
      module Deadline
        SECONDS = 30

        @lock = Mutex.new
        @due = {}.compare_by_identity

        class << self
          def watch(profiler)
            @lock.synchronize do
              @due[profiler] = now + SECONDS
              @watcher = Interrupts.thread { run } unless @watcher&.alive?
            end
          end

          def forget(profiler) = @lock.synchronize { @due.delete(profiler) }

          private

          # Ends once there is nothing to watch, so that an idle process has no thread of ours.
          def run
            loop do
              sleep 1 # typeprof:ignore
              overdue = @lock.synchronize do
                @watcher = nil if @due.empty?
                @watcher && @due.select { |_, due| due <= now }.keys
              end
              break unless overdue

              overdue.each(&:stop)
            end
          end

          def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)
        end
      end
      private_constant :Deadline
    end
  end
end
