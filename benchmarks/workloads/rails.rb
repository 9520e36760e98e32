# frozen_string_literal: true

require_relative "../support/sample_data"
Libraries.use "logger", "rails", "action_controller/railtie", "action_view/railtie"

# Requests through Rails' middleware, router and a controller, rendered as ERB and as JSON.
module RailsWorkload
  PRODUCTS = SampleData.new.products(12)

  class Application < Rails::Application
    config.root = __dir__
    config.eager_load = true
    config.enable_reloading = false
    config.secret_key_base = "workload"
    config.logger = Logger.new(nil)
    config.log_level = :error
    config.cache_store = :null_store
    config.hosts.clear
    config.public_file_server.enabled = false
    config.active_support.to_time_preserves_timezone = :zone
  end
  Application.initialize!

  Application.routes.draw { resources :products, only: %i[index show], module: "rails_workload" }

  class ProductsController < ActionController::Base
    prepend_view_path "#{__dir__}/rails"
    layout "shop"

    def index
      @products = PRODUCTS.first(params.fetch(:limit, 12).to_i)
      respond_to do |format|
        format.html { render template: "index" }
        format.json { render json: { products: @products } }
      end
    end

    def show = render(json: PRODUCTS.fetch(params[:id].to_i - 1))
  end

  def self.get(path)
    status, _headers, body = Application.call(Rack::MockRequest.env_for(path, "HTTP_X_REQUEST_ID" => "1"))
    raise "#{path} gave status #{status}" unless status == 200

    body.to_enum.to_a.join.tap { body.close }
  end
end

Workloads.define("rails") { %w[/products /products.json?limit=5 /products/3].map { |path| RailsWorkload.get(path) } }
