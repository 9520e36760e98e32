# frozen_string_literal: true

require_relative "collector"

module ZJIT
  module Lens
    # Rack middleware: counts what ZJIT did for each request, and profiles some requests or the whole process. It
    # serves nothing, and changes no response.
    class Middleware
      # The key in Rack's env of the request's counts, which are those of ZJIT::Lens.count.
      COUNTS = "zjit_lens.counts"

      @collectors = {}

      # Rack::Builder#call builds its middleware anew for each request, and each must not get a thread.
      def self.collector(settings) = @collectors[settings] ||= Collector.new(**settings)

      # sample_rate: the share of requests to profile, at +request_hz+
      # route:       gives a request's route from its env
      # on_request:  is called with the env and the counts
      #
      # The other options are the Collector's, and +output+ is needed for any profile.
      def initialize(app, sample_rate: 0, request_hz: 997, continuous: false, route: nil, on_request: nil, **settings)
        unless sample_rate.is_a?(Numeric) && sample_rate >= 0 && sample_rate <= 1
          raise ArgumentError, "sample_rate must be a number from 0 to 1, not #{sample_rate.inspect}"
        end

        @app = app
        @sample_rate = sample_rate.to_f
        @route = callable("route", route)
        @on_request = callable("on_request", on_request)
        @sampling = { mode: settings.fetch(:mode, :cpu), hz: request_hz, threads: :current, timeline: false }
        Recording::Options.new(**@sampling) unless Support.problem
        profiles = continuous || sample_rate.positive?
        raise ArgumentError, "profiles need output:, the folder to write them to" if profiles && !settings[:output]

        # Made even when unused, so that a mistyped option is refused today and not on the day it is needed.
        collector = Middleware.collector({ **settings, output: settings[:output] || ".", continuous: })
        @collector = collector if profiles
      end

      def call(env)
        # It starts with the first request, so that a preforking server's master has no thread and no profile.
        @collector&.start && sampled? ? profiled(env) : counted(env)
      end

      private

      def callable(name, value)
        return value if value.nil? || value.respond_to?(:call)

        raise ArgumentError, "#{name} must respond to call, and #{value.inspect} does not"
      end

      # From a generator of its own: the program's random numbers stay what they would have been.
      def sampled?
        return false if @sample_rate.zero?

        unless @pid == Process.pid
          @random = Random.new
          @pid = Process.pid
        end
        @random.rand < @sample_rate
      end

      def counted(env)
        response = nil
        counts = Lens.count { response = @app.call(env) }
        if counts
          env[COUNTS] = counts
          shielded(:on_request) { @on_request.call(env, counts) } if @on_request
        end
        response
      end

      def profiled(env)
        path = "#{env["SCRIPT_NAME"].to_s.b}#{env["PATH_INFO"].to_s.b}"
        recording = nil
        Interrupts.defer { recording = shielded(:profile) { record } }
        counted(env)
      ensure
        finish(recording, env, path) if recording
      end

      def record
        raise Error, "requests share a thread under a fiber scheduler; use continuous: true" if Fiber.scheduler

        Lens.start(**@sampling)
      end

      def finish(recording, env, path)
        route = shielded(:route) { @route.call(env) } if @route
        Interrupts.defer do
          route ||= shielded(:route) { Route.of(env, path) }
          shielded(:profile) { @collector&.add(recording.stop(tags: { route: Text.utf8(route) })) }
        end
      ensure
        recording.discard
      end

      # Once the app has answered, an exception would lose its response and leave the body unclosed. This would swallow
      # a timeout too, so those are deferred around it, except in the app's callbacks, which may need them.
      def shielded(topic)
        yield
      rescue StandardError => e
        Notice.once(topic, "#{topic} failed for a request, which was served: #{Text.printable(e.message)} (#{e.class})")
        nil
      end
    end
  end
end

require_relative "middleware/route"
