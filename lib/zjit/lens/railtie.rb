# frozen_string_literal: true

require_relative "counting"
require_relative "notice"

module ZJIT
  module Lens
    # Puts the middleware first in a Rails app's stack. config.zjit_lens takes its options, and +stats+, which turns
    # ZJIT on with counters once the app has booted.
    class Railtie < Rails::Railtie
      config.zjit_lens = ActiveSupport::OrderedOptions.new

      # Reads the options when the stack is built, and so after config/initializers. An initializer that asked to run
      # after those would reorder the app's boot.
      module Middleware
        def self.new(app)
          options = Rails.application.config.zjit_lens.to_h.except(:stats)
          Lens::Middleware.new(app, output: Rails.root.join("tmp/zjit-lens"), **options)
        end
      end

      initializer("zjit_lens.middleware") { |app| app.middleware.unshift(Middleware) }

      config.after_initialize do |app|
        next unless app.config.zjit_lens[:stats]

        problem = Counting.enable
        Notice.once(:stats, "no stats: #{problem}") if problem
        # Rails is about to turn YJIT on, and only one JIT can be.
        app.config.yjit = false if !problem && app.config.respond_to?(:yjit=)
      end
    end
  end
end
