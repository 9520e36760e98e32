# frozen_string_literal: true

module ZJIT
  module Lens
    # Timeout, Thread#raise, Thread#kill and Ctrl-C, which can come between any two calls.
    module Interrupts
      # They wait until the block has ended, and are raised from this call.
      def self.defer(&) = Thread.handle_interrupt({ Object => :never }, &) # typeprof:ignore

      # A thread of the lens's own. It would inherit a `defer`, and then outlive the process's attempt to end it.
      def self.thread(&work)
        thread = Thread.new { Thread.handle_interrupt({ Object => :immediate }) { work.call } } # typeprof:ignore
        thread.name = "zjit-lens"
        thread
      end
    end
    private_constant :Interrupts
  end
end
