# frozen_string_literal: true

module ZJIT
  module Lens
    VERSION = "0.1.0"
  end
end
