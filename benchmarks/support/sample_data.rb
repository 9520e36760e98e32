# frozen_string_literal: true

# Seeded text and records, the same in every run.
class SampleData
  WORDS = %w[
    amber basket copper delta engine forest garden harbor island jacket kettle lantern meadow needle orchard pepper
    quartz river saddle timber umbrella valley walnut yellow zephyr café naïve R&D
  ].freeze

  def initialize(seed = 1) = @random = Random.new(seed)

  def number(range) = @random.rand(range)
  def words(count) = Array.new(count) { WORDS[number(WORDS.size)] }
  def sentence = "#{words(number(5..14)).join(" ").capitalize}."

  def products(count)
    Array.new(count) do |index|
      {
        "id" => index + 1, "title" => words(3).join(" "), "description" => "#{sentence} #{sentence}",
        "price" => number(100..99_999), "stock" => number(0..5), "tags" => words(number(1..4))
      }
    end
  end
end
