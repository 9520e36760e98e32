# frozen_string_literal: true

# One call site sees many classes, so that ZJIT falls back to a dynamic send.
module DynamicSend
  SHAPES = Array.new(6) { |i| Class.new { class_eval("def sides = #{i + 3}", __FILE__, __LINE__) }.new } # def sides = 3

  def self.total(count)
    sum = 0
    i = 0
    while i < count
      sum += SHAPES[i % 6].sides
      i += 1
    end
    sum
  end
end

Workloads.define("dynamic_send") { DynamicSend.total(50_000) }
