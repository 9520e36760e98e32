# frozen_string_literal: true

require_relative "notice"

module ZJIT
  module Lens
    # The files in preload/ run inside the user's program, before it. They load no gem, which could clash with its
    # Gemfile, and never change how it ends.
    module Preload
      # Once for a process and all that it becomes or starts, since each of them would say the same.
      def self.complain_once(message)
        to_stderr("zjit-lens: #{message}\n") unless ENV.fetch("ZJIT_LENS_COMPLAINT", nil) == message
        ENV["ZJIT_LENS_COMPLAINT"] = message
      end

      # To the process's stderr, whatever the program has put in $stderr.
      def self.to_stderr(text) = Notice.write(text, STDERR) # rubocop:disable Style/GlobalStdStream
    end
  end
end
