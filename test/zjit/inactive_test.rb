# frozen_string_literal: true

require_relative "test_helper"
require "zjit/lens/support"

class InactiveTest < Minitest::Test
  def test_each_kind_of_ruby_is_told_what_to_use_instead
    served = { engine: "ruby", version: "4.0.2", platform: "x86_64-linux", patched: false }
    assert_nil ZJIT::Lens::Support.problem(**served)
    assert_nil ZJIT::Lens::Support.problem(**served, platform: "x86_64-linux-gnu")
    assert_nil ZJIT::Lens::Support.problem(**served, platform: "aarch64-linux", patched: true)
    {
      { version: "3.4.1" } => /3.4.1 has no ZJIT.*--yjit-stats/, { version: "4.1.0" } => /Ruby 4.1.0.*--zjit-stats/,
      { engine: "truffleruby" } => /TruffleRuby.*--cpusampler/, { engine: "jruby" } => /JRuby.*--profile/,
      { platform: "arm64-darwin24" } => /arm64-darwin24.*--zjit-stats/, { platform: "aarch64-linux" } => /aarch64/,
      { platform: "x64-mingw-ucrt" } => /mingw/, { platform: "x86_64-linux-gnux32" } => /x32/
    }.each { |change, message| assert_match message, ZJIT::Lens::Support.problem(**served, **change) }
  end

  def test_it_loads_silently_and_only_a_profile_raises
    result = assert_success(run_command(old_ruby, "-w", "-rzjit/lens", "-rjson", "-e", <<~RUBY))
      errors = %i[profile start].map do |name|
        ZJIT::Lens.public_send(name, mode: :wall) {}
      rescue ZJIT::Lens::Error => e
        e.message
      end
      puts JSON.generate([ZJIT::Lens.status, ZJIT::Lens.sites, ZJIT::Lens.with_tags(route: "/") { 42 }, errors])
    RUBY
    status, sites, value, errors = result.json
    assert_equal ["none", [], 42, ""], [status["host"], sites, value, result.err]
    assert_match(/Ruby 3\.4\.\d+ has no ZJIT/, status["reason"])
    assert_equal ["cannot profile: #{status["reason"]}"] * 2, errors
  end

  def test_enable_takes_stats_on_a_ruby_4_0_that_it_cannot_serve
    result = run_ruby!(<<~RUBY, flags: %w[-w])
      module ZJIT; module Lens; RUBY_PLATFORM = "arm64-darwin25"; end; end
      require "zjit/lens"
      p [RubyVM::ZJIT.enable(stats: true), RubyVM::ZJIT.enabled?, ZJIT::Lens.status[:host], ZJIT::Lens.last_profile]
    RUBY
    assert_equal ["[true, true, :none, nil]\n", ""], [result.out, result.err]
  end

  def test_doctor_says_why
    result = run_command(old_ruby, EXE, "doctor")
    assert_equal 1, result.status.exitstatus
    assert_match(/^FAIL .*inactive: .*has no ZJIT/, result.out)
  end

  def test_stats_says_so_once_and_the_program_runs_as_it_would_have
    result = run_cli("stats", "--", old_ruby, "-e", "system(RbConfig.ruby, '-e', 'puts 1'); puts 2; exit 3")
    assert_equal ["1\n2\n", 3], [result.out, result.status.exitstatus]
    assert_match(/\Azjit-lens: no stats: .*has no ZJIT.*\n\z/, result.err)
  end
end
