# frozen_string_literal: true

# Nothing but calls.
module Fib
  def self.fib(n) = n < 2 ? n : fib(n - 1) + fib(n - 2)
end

Workloads.define("fib") { Fib.fib(24) }
