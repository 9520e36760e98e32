# frozen_string_literal: true

require "json"

module ZJIT
  module Lens
    # The doctor's self-test, a program of its own. It prints a line for each check, and stops at the first failure.
    module Checks
      CALLS = 100
      LINE = __LINE__ + 1
      def self.double(number) = number + number

      class << self
        def run
          check("Ruby", defined?(RubyVM::ZJIT), "has ZJIT", "was built without ZJIT; build it with --enable-zjit") &&
            extension && host && counters && profiler
        end

        private

        def extension
          require "zjit/lens"
          check("extension", true, "loads", "")
        rescue LoadError => e
          check("extension", false, "", "#{e.message}; rebuild it with `gem pristine zjit-lens`")
        end

        def host
          RubyVM::ZJIT.enable(stats: true)
          CALLS.times { double(1) }
          status = Lens.status
          check("host", status[:host] != :none, status[:host].to_s, "inactive: #{status[:reason]}")
        end

        def counters
          CALLS.times { double(1.0) }
          sites = Lens.sites.select { |site| site.line == LINE && site.counter.to_s.start_with?("exit_") }
          exits = sites.sum(&:count)
          check("counters", exits == CALLS, "#{CALLS} side exits were counted at their line",
                "#{CALLS} side exits were counted as #{exits}; set ZJIT_LENS=off and report this")
        end

        # A container's rules can forbid its timers.
        def profiler
          profile = Lens.profile(mode: :wall) { sleep(0.05) } # typeprof:ignore
          check("profiler", profile.sample_count.positive?, "takes samples", "took no sample: #{profile.dropped}")
        rescue Error => e
          check("profiler", false, "", e.message)
        end

        def check(name, passed, success, failure)
          puts JSON.generate([name, passed ? true : false, passed ? success : failure]) # typeprof:ignore
          $stdout.flush
          passed
        end
      end
    end
  end
end

ZJIT::Lens::Checks.run
