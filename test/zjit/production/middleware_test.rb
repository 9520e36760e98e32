# frozen_string_literal: true

require_relative "helper"

class MiddlewareTest < Minitest::Test
  include ProductionHelper

  # Threads switch where the app blocks, and where their time slice ends in the middle of its loop.
  OVERLAP = <<~RUBY
    def work(rounds, each) = (exits(each); Thread.pass; sleep 0.0001; work(rounds - 1, each) if rounds > 1)
    warm_up
    work(40, 0)
    app = ZJIT::Lens::Middleware.new(->(env) { work(10, env["each"]); [200, {}, []] })
    threads = [0, 1_000, 30_000, 300_000].map do |each|
      Thread.new { { "each" => each }.tap { app.call(_1) }["zjit_lens.counts"][:side_exit_count] - (10 * each) }
    end
    answer threads.map(&:value)
  RUBY

  # An interrupt is a side exit too, and belongs to the request that it interrupts.
  def test_overlapping_requests_each_get_their_own_exits
    [{}, { "RUBY_MN_THREADS" => "1" }].each do |env|
      ask(OVERLAP, env:).each { |surplus| assert_includes 0..900, surplus }
    end
  end

  def test_counts_are_exact_nest_and_survive_a_reset_and_a_fork
    assert_equal [7, 12, 3, 1], ask(<<~RUBY)
      warm_up
      inner = nil
      outer = ZJIT::Lens.count { exits(2); inner = ZJIT::Lens.count { exits(3); RubyVM::ZJIT.reset_stats!; exits(4) }; exits(3) }
      Process.wait(fork { exit!(ZJIT::Lens.count { exits(3) }[:side_exit_count]) })
      def fresh = 1
      compiled = ZJIT::Lens.count { eval("fresh;" * 50) }
      raise unless compiled[:compile_time_ns] > 0
      answer [inner[:side_exit_count], outer[:side_exit_count], $?.exitstatus, compiled[:compiled_iseq_count]]
    RUBY
  end

  def test_no_counts_are_offered_where_they_could_be_wrong
    request = "answer({}.tap { ZJIT::Lens::Middleware.new(proc { [200] }, on_request: proc { exit! }).call(_1) })"
    scheduler = "Fiber.set_scheduler(Class.new { %i[block unblock io_wait kernel_sleep fiber_interrupt].each " \
                "{ define_method(_1) { |*| } } }.new)"
    assert_empty ask("Warning[:experimental] = false; ZJIT::Lens.count {}; Ractor.new {}.join; #{request}")
    assert_empty ask("#{scheduler}; #{request}")
    assert_empty ask(request, flags: %w[--zjit -rzjit/lens])
    assert_empty ask(request, env: { "ZJIT_LENS" => "off" })
  end

  def test_responses_exceptions_throws_and_random_numbers_are_the_apps_own
    assert_equal [true, "boom", 5, Random.new(1).rand, ["GET /raise", "GET /throw"]], ask(<<~RUBY)
      response = [200, {}, []].freeze
      inner = ->(env) { env["PATH_INFO"] == "/" ? response : (spin(0.03); env["PATH_INFO"] == "/raise" ? raise("boom") : throw(:out, 5)) }
      results = nil
      at_exit { answer [*results, routes - ["GET /"]] }
      app = ZJIT::Lens::Middleware.new(inner, sample_rate: 1, output: "out")
      srand(1)
      results = [app.call(env_for("/")).equal?(response), (app.call(env_for("/raise")) rescue $!.message),
                 catch(:out) { app.call(env_for("/throw")) }, rand]
    RUBY
  end

  def test_only_the_share_asked_for_is_sampled
    sampled = ask(<<~RUBY)
      sampled = 0
      app = ZJIT::Lens::Middleware.new(proc { [200, {}, []] }, sample_rate: 0.1, output: "out", route: proc { sampled += 1 })
      4000.times { app.call(env_for("/")) }
      answer sampled
    RUBY
    assert_in_delta 400, sampled, 130
  end

  def test_overlapping_sampled_requests_keep_their_own_stacks_and_routes
    assert_equal({ "GET /a" => ["Object#a"], "GET /b/:id" => ["Object#b"] }, ask(<<~RUBY))
      def a = 5.times { spin(0.01); Thread.pass }
      def b = 5.times { spin(0.01); Thread.pass }
      at_exit do
        answer(profiles.flat_map(&:samples).group_by { _1.tags[:route] }
                       .transform_values { |samples| samples.flat_map(&:frames).map(&:label).uniq & %w[Object#a Object#b] })
      end
      app = ZJIT::Lens::Middleware.new(->(env) { send(env["PATH_INFO"][1]) }, sample_rate: 1, output: "out")
      %w[/a /b/17 /a /b/reset-4f9a].map { |path| Thread.new { app.call(env_for(path)) } }.each(&:join)
    RUBY
  end

  def test_odd_routes_stay_text
    odd = %(/"a"\n<script>x</script>'\e[m;é)
    assert_equal ["GET #{odd}", "GET /\uFFFD"], ask(<<~RUBY)
      at_exit { answer routes }
      app = ZJIT::Lens::Middleware.new(proc { spin(0.03) }, sample_rate: 1, output: "out")
      [#{odd.dump}.b, "/\\xff".b].each { |path| app.call(env_for(path)) }
    RUBY
    assert_success run_cli("report", "out", "-o", "page.html")
    refute_includes File.read("#{tmpdir}/page.html"), "<script>x"
    refute_includes assert_success(run_cli("report", "out")).out, "\e"
  end

  def test_sinatra_names_its_routes
    assert_equal ["GET /shelves/:name"], ask(<<~RUBY)
      at_exit { answer routes }
      require "sinatra/base"
      require "rack/mock"
      app = Sinatra.new do
        set :environment, :production
        use ZJIT::Lens::Middleware, sample_rate: 1, output: "out"
        get("/shelves/:name") { spin(0.03).to_s }
      end
      Rack::MockRequest.new(app).get("/shelves/top")
    RUBY
  end

  def test_a_callback_that_raises_is_reported_once_and_fails_no_request
    result = run_program(<<~RUBY)
      app = ZJIT::Lens::Middleware.new(proc { [200] }, on_request: proc { raise "no\\nstatsd" })
      answer Array.new(3) { app.call({}) }
    RUBY
    assert_equal [[200]] * 3, result.json
    assert_match(/\Azjit-lens: on_request failed .*: no\\nstatsd \(RuntimeError\)\n\z/, result.err)
  end

  def test_each_integration_loads_without_a_warning_by_name_or_by_file
    { Collector: "collector", Metrics: "metrics", Middleware: "middleware", SentryProfiler: "sentry_profiler" }
      .flat_map { |name, file| ["require 'zjit/lens'; p ZJIT::Lens::#{name}", "require 'zjit/lens/#{file}'"] }
      .each { |code| assert_empty run_ruby!(code, flags: %w[-w]).err, code }
  end

  def test_bad_options_are_refused_at_boot
    options = { sample_rate: 5, request_hz: 0, hz: 1.5, mode: :fast, every: 0, max_bytes: "1G", route: "x", ouput: "x" }
    messages = ask(<<~RUBY)
      options = [*#{options}.map { [_1].to_h }, { continuous: true }]
      answer(options.map { |bad| begin; ZJIT::Lens::Middleware.new(nil, **bad); rescue ArgumentError; $!.message; end })
    RUBY
    %w[sample_rate hz hz mode every max_bytes route ouput output:].zip(messages) { assert_includes _2, _1 }
  end

  def test_where_it_cannot_profile_it_says_so_once_and_serves
    code = <<~RUBY
      app = ZJIT::Lens::Middleware.new(proc { [200] }, sample_rate: 1, continuous: true, output: "out")
      answer [Array.new(3) { app.call({}) }, Thread.list.size, Dir["out"]]
    RUBY
    runs = { /has no ZJIT/ => run_program(code, ruby: old_ruby, flags: %w[-rzjit/lens]),
             /switched off/ => run_program(code, env: { "ZJIT_LENS" => "off" }) }
    runs.each do |cause, result|
      assert_equal [[[200]] * 3, 1, []], result.json
      assert_match(/\Azjit-lens: cannot profile: .*#{cause}.*\n\z/, result.err)
    end
  end
end
