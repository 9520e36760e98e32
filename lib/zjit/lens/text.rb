# frozen_string_literal: true

module ZJIT
  module Lens
    # Users' text, made fit for where it goes.
    module Text
      # Rack's strings are bytes, and a client chooses them.
      def self.utf8(value)
        text = value.to_s
        text = text.dup.force_encoding("UTF-8") if text.encoding == Encoding::BINARY
        text.encode("UTF-8", invalid: :replace, undef: :replace).scrub
      end

      # With control characters escaped, so that it can neither break a line nor steer a terminal.
      def self.printable(value) = utf8(value).gsub(/[[:cntrl:]]/) { |character| character.dump[1..-2] }
    end
    private_constant :Text
  end
end
