# frozen_string_literal: true

require_relative "../test_helper"
require_relative "../support/oracle"
require_relative "../../../benchmarks/workloads"

class CountersOnWorkloadsTest < Minitest::Test
  include Oracle

  FILE = "#{TestHelper::ROOT}/benchmarks/workloads.rb".freeze

  Workloads::ALL.each do |name|
    define_method(:"test_#{name}_counts_as_stock_does") { assert_exact(file: FILE, args: [name, "45"]) }
  end

  # Low thresholds compile all that runs, and so far more kinds of code.
  [1, 2].each do |threshold|
    define_method(:"test_rails_at_call_threshold_#{threshold}") do
      skip "skipped: under an emulator, stock runs of this differ from each other" if Emulation::ON && threshold == 2
      assert_exact(file: FILE, args: %w[rails 5], flags: ["--zjit-call-threshold=#{threshold}"])
    end
  end

  def test_one_line_is_behind_most_exits_of_rouge
    result = run_ruby!(file: FILE, args: %w[rouge 60], flags: %w[--zjit-stats -rzjit/lens])
    share, label, path, line, words = result.err.match(
      /lines by side exits.*\n *[\d,]+ \( *([\d.]+)%\)  (.*)  (.*):(\d+)\n *(.*)/
    ).captures

    assert_equal "block in Rouge::RegexLexer#step", label
    assert_operator share.to_f, :>, 50
    assert_match(/\.|@/, File.readlines(path)[line.to_i - 1])
    assert_match(/instance variables.*\[exit_guard_shape_failure\]/, words)
  end
end
