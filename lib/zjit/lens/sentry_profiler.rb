# frozen_string_literal: true

require "securerandom"
require_relative "../lens"
require_relative "interrupts"
require_relative "notice"

module ZJIT
  module Lens
    # For sentry-ruby: config.profiler_class = ZJIT::Lens::SentryProfiler
    #
    # The SDK makes one for each transaction. It samples every thread by the wall clock, as Sentry's other profilers do,
    # and any number can run at once.
    class SentryProfiler
      # Sentry draws nothing from fewer.
      MIN_SAMPLES = 2

      attr_reader :event_id, :sampled, :started, :active_thread_id

      def initialize(configuration)
        @configuration = configuration
        @event_id = SecureRandom.uuid.delete("-")
        @started = false
        @lock = Mutex.new
      end

      # The SDK gives the method its name.
      def set_initial_sample_decision(transaction_sampled) # rubocop:disable Naming/AccessorMethodName
        @enabled = @configuration.profiling_enabled?
        @sampled = @enabled && transaction_sampled ? SecureRandom.rand < @configuration.profiles_sample_rate : false
      end

      def start
        return if !@sampled || @started

        @active_thread_id = Thread.current.object_id
        Interrupts.defer { record }
      end

      def stop
        Deadline.forget(self)
        @lock.synchronize { @profile = @recording&.stop if @recording&.running? }
      rescue Error, ThreadError => e
        give_up(e)
      end

      # The envelope's profile item, to which the SDK adds. Empty if there is none to send.
      def to_h
        return lost(:sample_rate) unless @sampled

        profile = @profile or return {}
        payload = Payload.new(profile, @configuration).to_h(@active_thread_id)
        own = @active_thread_id.to_s
        return lost(:insufficient_data) if payload[:samples].count { |sample| sample[:thread_id] == own } < MIN_SAMPLES

        { event_id: @event_id, platform: "ruby", version: "1", profile: payload }
      end
      # What the SDK called it before version 6.
      alias to_hash to_h

      private

      # In a fork, the recording starts anew and the deadline's thread is gone.
      def record
        @recording = Lens.start(mode: :wall, hz:, timeline: true).tie_to(Thread.current) { watch }
        @started = true
        watch
      rescue Error, ArgumentError => e
        give_up(e)
      end

      def watch
        Deadline.watch(self)
      rescue ThreadError => e
        give_up(e)
      end

      def give_up(error)
        @recording&.discard
        Notice.once(:sentry, "no profiles for Sentry: #{error.message}")
      end

      # The SDK gives microseconds, and older ones have no such setting.
      def hz
        return 101 unless @configuration.respond_to?(:profiles_sample_interval)

        interval = @configuration.profiles_sample_interval
        return (1e6 / interval).round if interval.is_a?(Numeric) && interval.positive?

        raise ArgumentError, "profiles_sample_interval must be a number of microseconds, not #{interval.inspect}"
      end

      def lost(reason)
        Sentry.get_current_client&.transport&.record_lost_event(reason, "profile") if @enabled
        {}
      end
    end
  end
end

require_relative "sentry_profiler/deadline"
require_relative "sentry_profiler/payload"
