# frozen_string_literal: true

require "rbconfig"

module ZJIT
  module Lens
    # Which Rubies the extension serves. The installer and the loader both ask, so this file must run on any Ruby.
    module Support
      NEEDS = "zjit-lens needs CRuby 4.0 on x86-64 Linux"

      # Why the lens is inactive on such a Ruby and what to use there instead, or nil if it is served.
      def self.problem(engine: RUBY_ENGINE, version: RUBY_VERSION, platform: RUBY_PLATFORM, patched: patched?)
        if engine != "ruby" then other_engine(engine)
        elsif version.to_i < 4
          "#{NEEDS}, and Ruby #{version} has no ZJIT. Use --yjit-stats for counters, and vernier to profile"
        elsif !version.start_with?("4.0.")
          "#{NEEDS}, and does not know the frames and code of Ruby #{version}. #{STOCK}"
        elsif platform.start_with?("aarch64-linux")
          "#{NEEDS}, or one built with its patch-set, and this is #{platform}. #{STOCK}" unless patched
        elsif !platform.match?(/\Ax86_64-linux(?!.*x32)/)
          "#{NEEDS}, and this is #{platform}. #{STOCK}"
        end
      end

      # Whether this Ruby was built with the patch-set.
      def self.patched? = RbConfig::CONFIG["ZJIT_LENS_SUPPORT"] == "yes"

      STOCK = "Use Ruby's own --zjit-stats and --zjit-trace-exits for counters, and vernier to profile"
      private_constant :NEEDS, :STOCK

      def self.other_engine(engine)
        case engine
        when "truffleruby" then "#{NEEDS}, and this is TruffleRuby. Use its --cpusampler option to profile"
        when "jruby" then "#{NEEDS}, and this is JRuby. Use its --profile option, or async-profiler, to profile"
        else "#{NEEDS}, and this is #{engine}. Use that Ruby's own profiler"
        end
      end
      private_class_method :other_engine
    end
  end
end
