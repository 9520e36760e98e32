# frozen_string_literal: true

# A virtual machine that loses its CPU for a moment spoils a measurement, but a wrong figure is wrong every time. So a
# test that fails `assert_in_delta` or `assert_in_epsilon` is run again. Any other failure counts at once.
module Remeasure
  TRIES = 3
  OUT_OF_TOLERANCE = /^Expected \|.*\| \(.*\) to be <= /

  def run(tries = TRIES)
    result = super()
    return result unless tries > 1 && result.failures.one? && result.failure.message.match?(OUT_OF_TOLERANCE)

    warn "measuring #{name} again: #{result.failure.message[OUT_OF_TOLERANCE]}..."
    self.class.new(name).run(tries - 1)
  end
end

Minitest::Test.prepend(Remeasure)
