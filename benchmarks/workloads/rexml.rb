# frozen_string_literal: true

require "rexml/document"
require_relative "../support/sample_data"

items = SampleData.new.products(12).map do |product|
  tags = product["tags"].map { |tag| "<tag>#{tag.encode(xml: :text)}</tag>" }.join
  %(<product id="#{product["id"]}" stock="#{product["stock"]}"><title>#{product["title"].encode(xml: :text)}</title>) +
    "<price>#{product["price"]}</price>#{tags}</product>"
end
xml = %(<?xml version="1.0" encoding="UTF-8"?>\n<shop>#{items.join("\n")}</shop>)

Workloads.define("rexml") do
  document = REXML::Document.new(xml)
  [REXML::XPath.match(document, "/shop/product[@stock > 1]/title").map(&:text), document.to_s]
end
