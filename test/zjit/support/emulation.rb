# frozen_string_literal: true

# For a run under qemu-user, with EMULATED=1. The emulator spends CPU time on translating code when it first runs, and
# delivers signals slowly and only between the blocks that it has translated. So measurements get wider tolerances.
module Emulation
  ON = ENV["EMULATED"] == "1"
  TOLERANCE = 3

  def assert_in_delta(expected, actual, delta = 0.001, message = nil)
    super(expected, actual, delta * TOLERANCE, message)
  end
end

Minitest::Test.prepend(Emulation) if Emulation::ON
