# frozen_string_literal: true

module ZJIT
  module Lens
    class Recording
      # A recording's settings. Whatever could fail later is refused here, before the work to be profiled starts.
      class Options
        MAX_HZ = 20_000
        DEFAULT_TIMELINE = 100_000

        attr_reader :mode, :hz, :threads, :timeline_limit, :out, :format

        def initialize(mode: :cpu, hz: 997, threads: :all, timeline: nil, out: nil, format: nil)
          unless hz.is_a?(Integer) && hz.between?(1, MAX_HZ)
            raise ArgumentError, "hz must be a whole number from 1 to #{MAX_HZ}, not #{hz.inspect}"
          end

          @hz = hz
          @mode = one_of("mode", mode, %i[cpu wall])
          @threads = one_of("threads", threads, %i[all current])
          limits = { nil => DEFAULT_TIMELINE, true => 1 << 62, false => 0 }
          @timeline_limit = limits.fetch(one_of("timeline", timeline, limits.keys))
          @format = Profile.format_for(out || "", format)
          # The program may change its working directory.
          @out = out && File.absolute_path(out).tap { ProfileData.check_writable(File.path(out)) }
        end

        private

        def one_of(name, value, allowed)
          return value if allowed.include?(value)

          raise ArgumentError, "#{name} must be #{allowed.map(&:inspect).join(" or ")}, not #{value.inspect}"
        end
      end
    end
  end
end
