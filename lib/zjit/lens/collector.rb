# frozen_string_literal: true

require_relative "../lens"
require_relative "interrupts"
require_relative "notice"

module ZJIT
  module Lens
    # Writes a process's profiles to a folder every so many seconds and at exit, from a thread of its own. Nothing that
    # goes wrong there reaches the program.
    class Collector
      BACKLOG = 1000
      MERGE_AT = 64
      EXIT_PATIENCE = 10
      private_constant :BACKLOG, :MERGE_AT, :EXIT_PATIENCE

      # With +continuous+ it profiles all threads itself. +max_bytes+ is for all processes that share the folder.
      def initialize(output:, continuous: true, every: 60, mode: :cpu, hz: 101, max_bytes: 100_000_000)
        { every:, max_bytes: }.each do |name, value|
          next if value.is_a?(Numeric) && value.positive? && value.finite?

          raise ArgumentError, "#{name} must be a positive number, not #{value.inspect}"
        end
        @sampling = { mode:, hz:, timeline: false }
        Recording::Options.new(**@sampling) unless Support.problem
        @archive = Archive.new(output, max_bytes)
        @continuous = continuous
        @every = every.to_f
        @lock = Mutex.new
      end

      # Starts, unless it has in this process. A forked child must call it again. Returns whether profiles are taken.
      def start
        @lock.synchronize { Interrupts.defer { launch } unless @pid == Process.pid } unless @pid == Process.pid
        !@writer.nil?
      end

      # Queues a profile for the next requests-* file. The caller must not use it again.
      def add(profile)
        @queue&.push(profile, true)
      rescue ThreadError
        Notice.once(:backlog, "profiles of requests are being dropped: they come faster than they can be written")
      rescue ClosedQueueError
        # The process is ending.
      end

      # Writes what there is, and stops.
      def stop
        return unless @pid == Process.pid

        @queue&.close
        @writer&.join(EXIT_PATIENCE)
        @writer = nil
      end

      private

      def launch
        # A fork has its parent's recording, and not the thread that would write it.
        @recording&.discard
        @recording = @writer = nil
        # Also when it is not kept, to learn whether this process can be profiled.
        recording = Lens.start(**@sampling)
        @continuous ? @recording = recording : recording.discard
        at_exit { stop } unless @queue
        queue = @queue = SizedQueue.new(BACKLOG)
        @writer = Interrupts.thread { run(queue) }
      rescue Error, ThreadError => e
        @recording&.discard
        Notice.once(:profile, e.message)
      ensure
        @pid = Process.pid
      end

      def run(queue)
        @archive.prepare
        due = now
        loop do
          due = [due + @every, now].max
          keep("requests") { gather(queue, due) }
          is_last = queue.closed? && queue.empty?
          keep("continuous") { is_last ? @recording&.stop : @recording&.rotate }
          break if is_last
        end
      ensure
        # The program has killed this thread. The next `start` makes another.
        unless queue.closed?
          keep("continuous") { @recording&.stop }
          @pid = nil
        end
      end

      # Merging keeps each stack once, so memory does not grow with the number of requests.
      def gather(queue, due)
        profiles = []
        while (profile = queue.pop(timeout: [due - now, 0].max))
          profiles = [merge(profiles)] if profiles.size >= MERGE_AT
          profiles << profile
          break if now >= due
        end
        merge(profiles) if profiles.any?
      end

      def merge(profiles) = Profile.merge(profiles).tap { profiles.each { |part| part.data.clear } }

      def keep(kind)
        profile = yield
        @archive.store(kind, profile) if profile
      rescue StandardError => e
        Notice.once(:collector, "a #{kind} profile was lost: #{e.message}")
      ensure
        # It has grown old while it was written, and would wait for a major collection.
        profile&.data&.clear
      end

      def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)
    end
  end
end

require_relative "collector/archive"
