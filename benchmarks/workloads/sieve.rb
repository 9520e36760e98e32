# frozen_string_literal: true

# Nothing but loops.
module Sieve
  def self.count(limit)
    composite = Array.new(limit + 1, false)
    count = 0
    n = 2
    while n <= limit
      unless composite[n]
        count += 1
        multiple = n * n
        while multiple <= limit
          composite[multiple] = true
          multiple += n
        end
      end
      n += 1
    end
    count
  end
end

Workloads.define("sieve") { Sieve.count(50_000) }
