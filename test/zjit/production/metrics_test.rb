# frozen_string_literal: true

require "net/http"
require_relative "helper"

class MetricsTest < Minitest::Test
  include ProductionHelper

  ODD = %(a"b\\c\n<i>é} 1\n# EOF)
  ODD_METHOD = <<~RUBY.freeze
    Odd = Class.new
    Odd.class_eval("def call(n) = n + n", #{ODD.dump})
    100.times { Odd.new.call(1) }
    900.times { Odd.new.call(1.0) }
  RUBY

  def test_promtool_accepts_the_metrics_of_rails_and_they_equal_the_stats
    text, stats = ask(<<~RUBY)
      require "#{ROOT}/benchmarks/workloads"
      Workloads.load("rails").warm_up
      GC.disable
      ZJIT::Lens.openmetrics
      answer [ZJIT::Lens.openmetrics(labels: {}), RubyVM::ZJIT.stats]
    RUBY
    assert_promtool_accepts text
    series = parse(text)
    { "zjit_exit_total{reason=\"guard_type_failure\"}" => "exit_guard_type_failure",
      "zjit_compiled_iseq_total" => "compiled_iseq_count", "zjit_code_region_bytes" => "code_region_bytes" }
      .each { |name, key| assert_equal stats.fetch(key), series.fetch(name), name }
    assert_in_delta stats["compile_time_ns"] / 1e9, series["zjit_compile_time_seconds_total"]
    assert_equal(series["zjit_side_exit_total"], series.sum { |name, n| name.start_with?("zjit_exit_total") ? n : 0 })
    %w[exit_site send_fallback_site ivar_fallback_site ccall].each do |family|
      assert_equal 10, series.keys.grep(/\Azjit_#{family}_total/).size
    end
  end

  def test_top_bounds_the_series_and_keeps_the_largest
    text = ask(<<~'RUBY')
      300.times { |n| eval("def m#{n}(x) = x + x", nil, "/m.rb", n) }
      300.times { |n| eval("#{"m#{n}(1);" * 40} #{"m#{n}(1.0);" * (n + 1)}") }
      answer ZJIT::Lens.openmetrics(top: 3, labels: { worker: 7 })
    RUBY
    expected = [299, 298, 297].to_h do |n|
      labels = %(counter="exit_guard_type_failure",method="Object#m#{n}",path="/m.rb",line="#{n}",worker="7")
      ["zjit_exit_site_total{#{labels}}", n + 1]
    end
    assert_equal(expected, parse(text).select { |name, _| name.start_with?("zjit_exit_site") })
  end

  def test_no_counter_runs_backwards_across_resets_and_invalidation
    pages = ask(<<~RUBY).map { |text| parse(text) }
      warm_up
      steps = [-> { exits(70) }, -> { exits(5); RubyVM::ZJIT.reset_stats!; exits(9) }, -> { RubyVM::ZJIT.reset_stats! },
               -> { GC.compact; exits(1) }, -> { TracePoint.new(:line) {}.enable {} }]
      answer(steps.map { |step| step.call.then { ZJIT::Lens.openmetrics(top: 1000) } })
    RUBY
    pages.each_cons(2) do |before, after|
      assert_empty(before.select { |name, value| name.include?("_total{") && after.fetch(name, -1) < value })
    end
    assert_equal([70, 84, 84, 85, 85], pages.map { |page| page.find { |name, _| name.include?("Object#double") }[1] })
  end

  def test_it_is_valid_without_counters
    { %w[--zjit] => 1, [] => 0 }.each do |flags, active|
      text = ask("answer ZJIT::Lens.openmetrics(labels: {})", flags: [*flags, "-rzjit/lens"])
      assert_promtool_accepts text
      assert_equal [active, nil], parse(text).values_at("zjit_lens_active", "zjit_side_exit_total")
    end
    text = ask("answer ZJIT::Lens::Metrics.new.call(env_for('/'))[2][0]", ruby: old_ruby, flags: %w[-rzjit/lens])
    assert_promtool_accepts text
    assert_equal({ "zjit_lens_active" => 0 }, parse(text))
  end

  def test_bad_options_are_named
    messages = ask(<<~'RUBY')
      options = [{ top: -1 }, { top: "3" }, *["a b", "a\n", "line", "__x", ""].map { { labels: { _1 => 1 } } }]
      answer(options.map { |bad| ZJIT::Lens::Metrics.new(**bad) rescue "#{$!.class} #{$!.message}" })
    RUBY
    assert_equal 7, messages.grep(/\AArgumentError (top must|".*" cannot name a label)/).size
  end

  def test_the_rack_app_follows_the_specification_and_answers_in_the_format_asked_for
    plain, strict, head, post = ask(<<~RUBY)
      require "rack"
      client = Rack::MockRequest.new(Rack::Lint.new(ZJIT::Lens::Metrics.new))
      accept = { "HTTP_ACCEPT" => "application/openmetrics-text;version=1.0.0,*/*;q=0.1" }
      answer([client.get("/"), client.get("/", accept), client.head("/"), client.post("/")].map { [_1.status, _1.content_type, _1.body] })
    RUBY
    assert_match(%r{\A200 text/plain; version=0.0.4.*^# TYPE zjit_side_exit_total counter$}m, plain.join(" "))
    assert_match(%r{\A200 application/openmetrics-text.*^# TYPE zjit_side_exit counter$.*# EOF\n\z}m, strict.join(" "))
    assert_match(/^# UNIT zjit_code_region_bytes bytes$.*^# UNIT zjit_compile_time_seconds seconds$/m, strict[2])
    assert_equal [1], strict[2].scan(/^# TYPE (\S+)/).tally.values.uniq
    assert_equal [[200, ""], 405], [head.values_at(0, 2), post[0]]
  end

  def test_a_real_prometheus_scrapes_it_and_odd_names_stay_text
    server = Child.new(RUBY, *FLAGS, "-r#{PRELUDE}", write_file("server.rb", <<~RUBY), chdir: tmpdir)
      require "rackup"
      require "webrick"
      #{ODD_METHOD}
      app = ZJIT::Lens::Metrics.new(labels: { note: #{ODD.dump}, bytes: "\\xff".b })
      File.write("page.txt", app.call(env_for("/"))[2][0])
      Rackup::Handler::WEBrick.run(app, Host: "127.0.0.1", Port: 0)
    RUBY
    prometheus = start_prometheus(server.await { server.err[/port=(\d+)/, 1] })
    assert_promtool_accepts File.read("#{tmpdir}/page.txt")

    address = prometheus.await { prometheus.err[/Listening on" address=(127\.0\.0\.1:\d+)/, 1] }
    site = prometheus.await { query(address, 'zjit_exit_site_total{method="Odd#call"}')&.first }
    assert_equal [ODD, ODD, "\uFFFD", "900"], [*site["metric"].values_at("path", "note", "bytes"), site["value"][1]]
    assert_equal "1", query(address, "up").dig(0, "value", 1)
  ensure
    [server, prometheus].each { |child| child&.kill }
  end

  private

  def programs = "#{tool(:debian, "prometheus", "prometheus", "promtool")}/usr/bin"

  def assert_promtool_accepts(text)
    result = assert_success(run_command("#{programs}/promtool", "check", "metrics", stdin: text))
    assert_empty result.out + result.err
  end

  def parse(text) = text.lines.grep_v(/\A#/).to_h { |line| line.rpartition(" ").then { [_1[0], _1[2].to_f] } }

  def start_prometheus(port)
    config = { scrape_configs: [{ job_name: "app", scrape_interval: "1s",
                                  static_configs: [{ targets: ["127.0.0.1:#{port}"] }] }] }
    Child.new("#{programs}/prometheus", "--config.file=#{write_file("prometheus.yml", JSON.generate(config))}",
              "--storage.tsdb.path=#{tmpdir}/data", "--web.listen-address=127.0.0.1:0")
  end

  def query(address, expression)
    response = Net::HTTP.new(*address.split(":"), nil).get("/api/v1/query?#{URI.encode_www_form(query: expression)}")
    JSON.parse(response.body).dig("data", "result") if response.code == "200"
  end
end
