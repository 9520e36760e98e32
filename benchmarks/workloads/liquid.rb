# frozen_string_literal: true

require_relative "../support/sample_data"
Libraries.use "liquid"

products = SampleData.new.products(40)
template = Liquid::Template.parse(<<~LIQUID, error_mode: :strict)
  {% assign total = 0 %}
  {% for product in products %}
    <div class="{% cycle 'odd', 'even' %}" id="product-{{ forloop.index }}">
      <h2>{{ product.title | capitalize | escape }}</h2>
      <p>{{ product.description | truncatewords: 8 | escape }}</p>
      {% if product.stock > 0 and product.price < 60000 %}{{ product.price | divided_by: 100 }} EUR
      {% elsif product.stock == 0 %}Sold out{% else %}Ask us{% endif %}
      {% for tag in product.tags %}{{ tag | upcase }}{% unless forloop.last %}, {% endunless %}{% endfor %}
      {% case product.stock %}{% when 1 %}Last one{% when 2, 3 %}Few left{% endcase %}
    </div>
    {% assign total = total | plus: product.price %}
  {% endfor %}
  {{ products | map: "id" | join: "," }} {{ total }}
LIQUID

Workloads.define("liquid") { template.render!("products" => products) }
