# frozen_string_literal: true

# A Rack app that is fast after boot and slow later. docs/guide.md finds out why.
module Shop
  # A product, with its price on each of the last 90 days.
  class Product
    attr_reader :name

    def initialize(name, prices)
      @name = name
      @prices = prices
    end

    def slug = @slug ||= name.downcase.tr(" ", "-")

    # On how many days it cost more than it does today.
    def bargain_days
      today = @prices.last
      days = 0
      day = 0
      while day < @prices.size
        days += 1 if @prices[day] > today
        day += 1
      end
      days
    end
  end

  random = Random.new(1)
  PRODUCTS = Array.new(2000) { |id| Product.new("Lamp #{id}", Array.new(90) { random.rand(1000..2000) }) }.freeze

  def self.call(env)
    case env["PATH_INFO"]
    when "/deals" then text(PRODUCTS.max_by(10, &:bargain_days).map(&:name))
    when "/sitemap" then text(PRODUCTS.map { |product| "/products/#{product.slug}" })
    else [404, {}, []]
    end
  end

  def self.text(lines) = [200, { "content-type" => "text/plain" }, ["#{lines.join("\n")}\n"]]
end
