# frozen_string_literal: true

require_relative "interrupts"
require_relative "profile"
require_relative "recording/forks"
require_relative "recording/options"
require_relative "run_output"

module ZJIT
  module Lens
    # A profile being recorded. Any number can run at once, in any mode and at any rate.
    class Recording
      # Where ZJIT::Lens.last_profile is kept.
      def self.salvage(profile) = @salvaged = profile
      def self.salvaged = @salvaged # rubocop:disable Style/TrivialAccessors

      # mode:     :cpu or :wall
      # hz:       samples a second, for each thread
      # threads:  :all, or :current for the calling thread alone
      # timeline: true keeps every sample's time, false none, and nil up to Options::DEFAULT_TIMELINE of them
      # out:      a file for `stop` to write, in `format` or else the one that its name implies
      def initialize(**options)
        @options = Options.new(**options)
        @thread = @keeper = Thread.current if @options.threads == :current
        @output = @options.out&.then { |path| RunOutput.new(path) }
        begin_sampling
        is_handed_over = true
      ensure
        discard if running? && !is_handed_over
      end

      def running? = !@id.nil?

      # Returns the Profile, with `tags` added to each sample. A second call returns the same one.
      def stop(tags: nil)
        return @profile if @profile

        to_stream = @output&.stream?
        profile = Interrupts.defer do
          (@profile = take(go_on: false, tags:)).tap do |taken|
            discard
            save(taken) unless to_stream
          end
        end
        save(profile) if to_stream
        profile
      end

      # Returns the Profile so far, and goes on from that moment with an empty one.
      def rotate(tags: nil) = Interrupts.defer { take(go_on: true, tags:) }

      # Stops, and keeps nothing.
      def discard
        Interrupts.defer do
          @id&.then { |id| Sampler.discard(id) }
          Forks.forget(self)
          @id = nil
        end
      end

      # Stops while an exception is on its way, which a failure to write must not replace.
      def abandon
        Recording.salvage(stop) if running? || @profile
      rescue Error, SystemCallError => e
        warn "zjit-lens: #{e.message}; the profile is in ZJIT::Lens.last_profile"
      end

      # Reports on stderr now and then, until the recording stops.
      def show_progress = Sampler.show_progress(running_id)

      # Says that it is this thread's, and so ends in a fork by any other. The block is called in a fork by this one.
      def tie_to(thread, &restarted)
        @keeper = thread
        @restarted = restarted
        self
      end

      # The child of a fork has none of its parent's samples or timers, and only one of its threads.
      def restart_after_fork
        return if @pid == Process.pid

        return discard unless [nil, Thread.current].include?(@keeper)

        begin_sampling
        @restarted&.call
      end

      def inspect = "#<#{self.class} #{@options.mode} at #{@options.hz} Hz, #{running? ? "running" : "stopped"}>"

      private

      def running_id = @id || raise(Error, "the recording has been stopped")

      def begin_sampling
        Interrupts.defer do
          @id = Sampler.start(@options.mode == :wall, @options.hz, @thread, @options.timeline_limit)
          @pid = Process.pid
          Forks.watch(self)
          adopt_threads if Sampler.adopting?
        end
      end

      # The sampler hears only of threads that start or switch. This tells it of the others.
      def adopt_threads
        own = Thread.list
        others = Ractor.count > 1 ? Sampler.all_threads - own : []
        own.each { |thread| adopt(thread, same_ractor: true) }
        others.each { |thread| adopt(thread, same_ractor: false) }
        Sampler.adopted
        Sampler.tag_fiber(Thread.current[TAGS])
      end

      def adopt(thread, same_ractor:)
        status = thread.status or return
        Sampler.adopt(thread, thread.native_thread_id, status == "run", same_ractor)
        Sampler.tag(thread, thread.thread_variable_get(TAGS)) if same_ractor
      end

      def take(go_on:, tags:)
        restart_after_fork if running?
        Profile.new(Sampler.take(running_id, go_on, tags) || raise(Error, "the recording has been stopped"))
      end

      def save(profile)
        @output&.then { |output| profile.write(output.path, format: @options.format) }
      rescue Error, SystemCallError
        Recording.salvage(profile)
        raise
      end
    end
  end
end
