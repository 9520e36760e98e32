# frozen_string_literal: true

module ZJIT
  module Lens
    # Messages on stderr, which never raise.
    module Notice
      @said = {}

      def self.write(text, stream = $stderr)
        stream.write(text)
      rescue IOError, SystemCallError
        # There is nowhere to say that stderr is gone.
      end

      def self.say(message) = write("zjit-lens: #{message}\n")

      # Says only the first message on each topic.
      def self.once(topic, message)
        return if @said.key?(topic)

        @said[topic] = true
        say(message)
      end
    end
    private_constant :Notice
  end
end
