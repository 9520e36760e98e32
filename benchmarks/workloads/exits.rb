# frozen_string_literal: true

# `double` is compiled for Integers and then given Floats, so that most calls take a side exit.
module Exits
  def self.double(number) = number + number
end

numbers = Array.new(20_000) { |i| i < 1000 ? i : i.to_f }
Workloads.define("exits") { numbers.sum { |number| Exits.double(number) } }
