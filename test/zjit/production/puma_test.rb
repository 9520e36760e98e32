# frozen_string_literal: true

require_relative "helper"
require_relative "../../../benchmarks/support/puma_server"

class PumaTest < Minitest::Test
  include ProductionHelper

  RACKUP = <<~RUBY.freeze
    require "zjit/lens"
    require "#{ProductionHelper::PRELUDE}"
    warm_up
    map("/metrics") { run ZJIT::Lens::Metrics.new }
    use ZJIT::Lens::Middleware, output: ENV["OUT"], continuous: true, every: 0.5, sample_rate: 0.2
    run { |env| exits(1000); spin(0.002); [200, { "content-type" => "text/plain" }, ["ok"]] }
  RUBY
  ROUND = { seconds: 2, connections: 32 }.freeze

  def test_under_load_each_worker_has_its_own_stats_and_profiles_and_report_merges_them
    installing { [PumaServer.load_path, PumaServer.wrk] }
    workers, loads = serve
    assert_each_worker_counted_its_own(workers, loads)
    %w[continuous requests].each { |kind| assert_equal workers, writers_of(kind) }
    assert_success run_cli("report", *Dir["#{tmpdir}/out/continuous-*"], "-o", "merged.zlens")
    assert_equal workers, ask('answer profiles("merged.zlens")[0].samples.map(&:pid).uniq.sort')
    assert_match(/Object#spin/, assert_success(run_cli("report", "out")).out)
  end

  private

  def serve
    flags = ["--zjit-stats=#{tmpdir}/stats.json"]
    env = { **Child::BASE_ENV, "OUT" => "#{tmpdir}/out" }
    server = PumaServer.new(write_file("config.ru", RACKUP), log: "#{tmpdir}/puma.log", flags:, env:)
    workers = server.worker_pids.sort
    loads = load_all(server, workers)
    assert_includes workers, server.get("/metrics").body[/^zjit_side_exit_total\{pid="(\d+)"\}/, 1].to_i
    server.stop
    assert_equal 0, loads.sum(&:failures)
    refute_match(/zjit-lens:|Error/, server.log)
    [workers, loads]
  ensure
    server&.stop
  end

  # One worker can take all connections of a round.
  def load_all(server, workers)
    loads = []
    loads << server.load("/items/1", **ROUND) while loads.size < 10 && writers_of("requests") != workers
    loads
  end

  def writers_of(kind) = Dir["#{tmpdir}/out/#{kind}-*"].map { _1[/(\d+)\.zlens/, 1].to_i }.uniq.sort

  # wrk does not count the requests that are under way when it ends.
  def assert_each_worker_counted_its_own(workers, loads)
    master, *counts = ["stats.json", *workers.map { "stats.#{_1}.json" }].map do |name|
      sites = JSON.load_file("#{tmpdir}/#{name}")["sites"].select { _1["label"] == "Object#double" }
      sites.select { _1["counter"] == "exit_guard_type_failure" }.sum { _1["count"] }
    end
    assert_equal 0, master
    assert counts.all?(&:positive?)
    assert_includes 0..(loads.size * ROUND[:connections]), (counts.sum / 1000) - loads.sum(&:requests)
  end
end
