# frozen_string_literal: true

require_relative "test_helper"
require_relative "support/c_extension"

class WalkExampleTest < Minitest::Test
  include CExtension

  EXAMPLE = "examples/c_profiler/mini_profiler.c"
  PROGRAM = <<~RUBY
    def spin(i = 0) = (i += 1 while i < 100_000)
    def work = 2.times { spin }
    100.times { work }
    stop = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) + 0.3
    lines = MiniProfiler.run { work until Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) > stop }
    puts lines.tally.max_by(&:last).first
  RUBY

  MODES.each_key do |mode|
    define_method(:"test_the_example_finds_the_hot_stack_under_#{mode}") do
      stack = run_ruby!(PROGRAM, flags: lens_flags(mode, EXAMPLE)).out.chomp.split(";")

      assert_equal(["<main>", "MiniProfiler.run", "block in <main>", "Object#work", "Integer#times",
                    "block in Object#work", "Object#spin"], stack.map { _1[/.*(?=:\d+ )/] })
    end
  end

  def test_the_example_says_when_the_lens_is_missing_or_off
    skip "skipped: this Ruby has the API built in" if run_ruby("", flags: c_extension(EXAMPLE)).status.success?

    assert_includes run_ruby("", flags: c_extension(EXAMPLE)).err, "no zjit-lens API (status -1)"
    assert_includes run_ruby("", flags: lens_flags(:zjit, EXAMPLE), env: { "ZJIT_LENS" => "off" }).err, "switched off"
  end
end
