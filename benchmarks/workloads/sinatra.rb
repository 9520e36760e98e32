# frozen_string_literal: true

require_relative "../support/sample_data"
Libraries.use "json", "sinatra/base", "rack/mock"

# Requests through Sinatra's routes, filters and protection, rendered as ERB and as JSON.
class SinatraWorkload < Sinatra::Base
  PRODUCTS = SampleData.new.products(12)

  set :environment, :production
  set :host_authorization, { permitted_hosts: [] }

  template :index do
    "<ul><% @products.each do |p| %><li><a href='<%= url \"/products/\#{p['id']}\" %>'><%= h p['title'] %></a><% end %>"
  end

  helpers { def h(text) = Rack::Utils.escape_html(text) }
  before { headers "x-shop" => "open" }

  get "/products" do
    @products = PRODUCTS.first(params["limit"].to_i)
    erb :index
  end

  get "/products/:id" do |id|
    content_type :json
    JSON.generate(PRODUCTS.fetch(id.to_i - 1))
  end
end

paths = (1..6).flat_map { |n| ["/products?limit=#{n * 2}", "/products/#{n}"] }
Workloads.define("sinatra") do
  paths.map do |path|
    status, _headers, body = SinatraWorkload.call(Rack::MockRequest.env_for(path))
    raise "#{path} gave status #{status}" unless status == 200

    body.to_enum.to_a.join
  end
end
