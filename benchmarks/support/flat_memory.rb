# frozen_string_literal: true

require_relative "../harness"

# Judges whether memory has levelled off.
module FlatMemory
  MAX_GROWTH = 1.02

  # `readings` are pairs of progress, such as rounds, and megabytes. Compares the medians of the last two quarters.
  def self.flat?(name, readings)
    whole = readings.last.first
    quarters = readings.group_by { |done, _| (done * 4 / whole).floor.clamp(..3) }
    third, last = quarters.values_at(2, 3).map { |quarter| Bench.median(quarter.map(&:last)) }
    is_flat = last <= third * MAX_GROWTH
    puts format("%s: %.1f MB in the third quarter, %.1f MB in the last: %s",
                name, third, last, is_flat ? "flat" : "it grew by more than #{((MAX_GROWTH - 1) * 100).round}%")
    is_flat
  end
end
