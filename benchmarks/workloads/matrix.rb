# frozen_string_literal: true

require "matrix"

random = Random.new(1)
left, right = Array.new(2) { Matrix.build(28) { random.rand(-9..9) } }

Workloads.define("matrix") do
  product = (left * right) + left.transpose
  [product.trace, left.minor(0, 10, 0, 10).determinant]
end
