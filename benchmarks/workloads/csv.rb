# frozen_string_literal: true

require "csv"
require_relative "../support/sample_data"

products = SampleData.new.products(100)

Workloads.define("csv") do
  text = CSV.generate(headers: products.first.keys, write_headers: true) do |csv|
    products.each { |product| csv << product.merge("tags" => product["tags"].join(", ")) }
  end
  [text, CSV.parse(text, headers: true, converters: :integer).sum { |row| row["price"] * row["stock"] }]
end
