# frozen_string_literal: true

require_relative "helper"

class RailtieTest < Minitest::Test
  include ProductionHelper

  BOOT = <<~RUBY
    %w[logger rails action_controller/railtie rack/mock zjit-lens].each { require _1 }
    class App < Rails::Application
      config.yjit = ENV.key?("YJIT")
      config.active_support.to_time_preserves_timezone = :zone
      config.root = Dir.pwd
      config.eager_load = false
      config.secret_key_base = "test"
      config.logger = Logger.new(nil)
      config.hosts.clear
    end
    class BooksController < ActionController::Base
      def show = (spin(0.03); warm_up; exits(40); render(plain: "book"))
    end
    App.initialize!
    App.routes.draw do
      resources :books, only: :show
      mount ZJIT::Lens::Metrics.new => "/internal/metrics" if ENV["MOUNT"]
    end
    def get(path) = Rack::MockRequest.new(App).get(path)
  RUBY
  ENVIRONMENT = { "RAILS_ENV" => "production" }.freeze

  def test_an_initializer_turns_on_counters_and_profiles_that_are_tagged_with_the_route
    write_file("config/initializers/zjit_lens.rb", <<~RUBY)
      Rails.application.configure do
        config.zjit_lens.stats = true
        config.zjit_lens.sample_rate = 1
        config.zjit_lens.on_request = ->(env, counts) { $exits ||= counts[:side_exit_count] }
      end
    RUBY
    body, exits, metrics, routes = ask(<<~RUBY, flags: [], env: { **ENVIRONMENT, "MOUNT" => "1", "YJIT" => "1" })
      results = nil
      at_exit { answer [*results, profiles("tmp/zjit-lens/*").flat_map(&:samples).map { _1.tags[:route] }.uniq] }
      #{BOOT}
      results = [get("/books/dune").body, $exits, get("/internal/metrics").body]
    RUBY
    assert_equal "book", body
    assert_operator exits, :>=, 40
    assert_match(/^zjit_exit_site_total\{.*method="Object#double".*\} 40$/, metrics)
    assert_includes routes, "GET /books/:id"
  end

  def test_by_default_it_serves_nothing_writes_nothing_and_leaves_the_jit_alone
    expected = [[200, 404, 404], [], false, "ZJIT::Lens::Railtie::Middleware"]
    assert_equal expected, ask(<<~RUBY, flags: %w[-rzjit/lens], env: ENVIRONMENT)
      #{BOOT}
      statuses = %w[/books/1 /metrics /internal/metrics].map { get(_1).status }
      answer [statuses, Dir["tmp/zjit-lens"], RubyVM::ZJIT.enabled?, App.middleware.first.name]
    RUBY
  end

  def test_an_app_can_do_without_the_middleware
    write_file("config/initializers/off.rb", "Rails.configuration.middleware.delete ZJIT::Lens::Railtie::Middleware")
    assert_empty ask("#{BOOT}answer App.middleware.map(&:name).grep(/ZJIT/)", env: ENVIRONMENT)
  end

  def test_on_an_older_ruby_the_app_boots_and_serves
    write_file("config/initializers/zjit_lens.rb", "Rails.configuration.zjit_lens.stats = true")
    result = run_program("#{BOOT}answer get('/books/1').body", ruby: old_ruby, flags: [], env: ENVIRONMENT)
    assert_equal "book", result.json
    assert_match(/^zjit-lens: no stats: .*has no ZJIT/, result.err)
  end
end
