# frozen_string_literal: true

require_relative "helper"

# Follows docs/guide.md on a copy of the example.
class GuideTest < Minitest::Test
  include ProductionHelper

  GUIDE = File.read("#{ROOT}/docs/guide.md", encoding: "UTF-8")
  PLACE = /Shop::Product#bargain_days  \S*shop\.rb:18/

  def setup = FileUtils.cp(Dir["#{ROOT}/examples/shop/*.{rb,ru}"], tmpdir)

  def test_the_reports_name_the_line_and_the_guides_fix_removes_its_exits
    report = assert_success(run_cli("record", "--", RUBY, "traffic.rb")).err
    assert_match(/time that followed\n.*\n.*#{PLACE}/, report)
    assert_match(/200,000 \(.*\)  #{PLACE}/, GUIDE)

    responses = stats("before.json")
    fix
    assert_equal responses, stats("after.json")
    diff = assert_success(run_cli("diff", "before.json", "after.json")).out
    assert_match(/^Shrank:\n  200,000 -> 0 .*#{PLACE}/, diff)
    assert_equal 1, run_cli("diff", "after.json", "before.json").status.exitstatus
  end

  def test_the_rackup_file_serves_the_shop_and_its_metrics
    deals, metrics = ask(<<~RUBY)
      require "rack"
      client = Rack::MockRequest.new(Rack::Lint.new(Rack::Builder.parse_file("config.ru")))
      answer %w[/deals /metrics].map { client.get(_1).body }
    RUBY
    assert_equal 10, deals.lines.grep(/\ALamp \d+$/).size
    assert_includes metrics, "zjit_side_exit_total"
    refute_empty Dir["#{tmpdir}/tmp/profiles/continuous-*.zlens"]
  end

  private

  def stats(file)
    code = 'load "traffic.rb"; puts "--", Shop::PRODUCTS.first(3).map(&:slug)'
    assert_success(run_cli("stats", "-o", file, "--", RUBY, "-e", code)).out[/^--\n.+/m]
  end

  def fix
    lines = GUIDE[/^```diff\n(.*?)^```/m, 1].lines
    before, after = %w[+ -].map { |mark| lines.reject { _1.start_with?(mark) }.map { _1[1..] }.join }
    write_file("shop.rb", File.read("#{tmpdir}/shop.rb").sub!(before, after))
  end
end
