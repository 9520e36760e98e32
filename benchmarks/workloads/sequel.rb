# frozen_string_literal: true

require_relative "../support/sample_data"
Libraries.use "sequel"

# Builds queries and loads models through Sequel's own mock adapter.
module SequelWorkload
  ROWS = SampleData.new.products(10).map { |product| product.except("tags").transform_keys(&:to_sym) }
  DB = Sequel.mock(fetch: ROWS, columns: ROWS.first.keys, numrows: 1)

  class Product < Sequel::Model(DB[:products]); end

  def self.report(minimum)
    DB[:products]
      .join(:orders, product_id: :id).where { price > minimum }.exclude(stock: 0).where(state: %w[paid sent])
      .group(:title).select(:title) { sum(:price).as(:total) }.order(Sequel.desc(:total)).limit(10, minimum).sql
  end

  def self.restock(id)
    products = Product.where(Sequel.like(:title, "%a%")).or(id:).all
    products.first.update(stock: id + 10)
    products.sum(&:price)
  end
end

Workloads.define("sequel") do
  [(1..10).map { |n| [SequelWorkload.report(n * 100), SequelWorkload.restock(n)] }, SequelWorkload::DB.sqls]
end
