# frozen_string_literal: true

module ZJIT
  module Lens
    # What the lens raises when it cannot do as asked. Bad options raise ArgumentError.
    class Error < StandardError
      # "No such file or directory", without the name of Ruby's C function that an Errno's message has.
      def self.words(error) = SystemCallError.new(nil, error.errno).message # typeprof:ignore
    end
  end
end
