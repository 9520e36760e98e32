# frozen_string_literal: true

module ZJIT
  module Lens
    # What the lens raises when it cannot do as asked. Bad options raise ArgumentError.
    class Error < StandardError; end
  end
end
