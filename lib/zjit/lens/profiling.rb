# frozen_string_literal: true

# Not autoloaded: a signal's trap, which is where many profiles start, cannot load code.
require_relative "recording"

module ZJIT
  # The profiler's entry points.
  module Lens
    private_constant :ProfileData, :Sampler

    # The thread variable that holds a thread's tags, and the fiber-local variable that holds a fiber's.
    TAGS = :zjit_lens_tags
    private_constant :TAGS

    class << self
      # The latest profile that could not be returned, because its block raised or its file could not be written.
      def last_profile = Recording.salvaged

      # Samples the process while the block runs. The options are those of Recording.new.
      def profile(**options)
        raise ArgumentError, "profile needs a block; without one, use start and stop" unless block_given?

        recording = nil
        begin
          Interrupts.defer { recording = start(**options).tie_to(Thread.current) }
          yield
          profile = recording&.stop
        ensure
          recording&.abandon unless profile
        end
      end

      # Starts sampling, and returns the Recording to stop.
      def start(**options) = Recording.new(**options)

      # Tags the current thread's samples while the block runs. Non-blocking fibers take turns in any order, so in one
      # of those it tags that fiber's alone.
      def with_tags(**tags)
        thread = Thread.current
        fiber = !Fiber.blocking?
        shared = thread.thread_variable_get(TAGS)
        outer = fiber ? thread[TAGS] : shared
        begin
          retag(thread, fiber, (outer || shared)&.merge(tags) || tags)
          yield
        ensure
          retag(thread, fiber, outer)
        end
      end

      private

      def retag(thread, fiber, tags)
        if fiber
          thread[TAGS] = tags
          Sampler.tag_fiber(tags) if Sampler.active?
        else
          thread.thread_variable_set(TAGS, tags)
          Sampler.tag(thread, tags) if Sampler.active?
        end
      end
    end
  end
end
