# frozen_string_literal: true

require_relative "test_helper"

class BenchmarksTest < Minitest::Test
  def test_each_workload_gives_the_same_result_in_the_interpreter_and_under_zjit
    code = <<~RUBY
      require "#{ROOT}/benchmarks/workloads"
      puts Workloads::ALL.map { |name| Workloads.load(name).checksum(3) }
    RUBY
    interpreted, compiled = [[], %w[--zjit-call-threshold=2]].map { |flags| run_ruby!(code, flags:, timeout: 600).out }
    assert_equal interpreted, compiled
    assert_equal 14, interpreted.lines.uniq.size
  end

  def test_the_harness_tabulates_each_variant
    result = run_command("#{ROOT}/bin/bench", "counters", "exits", "--launches=1", "--rounds=3")
    assert_match(/^\| exits +\| [\d.]+ +(\| \d+\.\d{3} \([\d.-]+\) +){2}\|$/, assert_success(result).out)
  end

  def test_a_slice_of_the_soak
    result = assert_success(run_command("#{ROOT}/bin/bench", "soak", "--duration=5", timeout: 600))
    assert_includes result.out, "No crash, no hang and no wrong response."
  end

  def test_an_unknown_suite_or_workload_lists_the_known_ones
    assert_includes run_command("#{ROOT}/bin/bench", "nothing").err, "publishing"
    assert_includes run_command("#{ROOT}/bin/bench", "counters", "nothing").err, "kramdown"
  end
end
