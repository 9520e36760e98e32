# frozen_string_literal: true

require_relative "../test_helper"
require_relative "../support/c_extension"

# Ruby recovers from an overflow of the machine stack by a jump, which would leave the lens's locks held.
class StackEndTest < Minitest::Test
  include CExtension

  def test_reading_counters_raises_before_it_takes_a_lock
    assert_equal "#{[SystemStackError] * 4}\n", near_the_end(<<~RUBY).out
      reads = [*%i[stats stats_string reset_stats!].map { RubyVM::ZJIT.method(it) }, ZJIT::Lens.method(:sites)]
      p(reads.map { |read| near_the_end(read) })
    RUBY
  end

  def test_a_method_that_is_compiled_there_is_copied_all_the_same
    skip "skipped: the embedded host makes no copies" if embedded_host?
    result = near_the_end(<<~RUBY)
      def work = [1].first + 1
      calls = 0
      work while (calls += 1) < 30
      p near_the_end(method(:work)), work, RubyVM::ZJIT.stats(:lens_skipped_function_count)
    RUBY

    assert_equal ["2\n2\n0\n", ""], [result.out, result.err]
  end

  private

  def near_the_end(code)
    run_ruby!(<<~RUBY, flags: lens_flags(:zjit_stats, "#{__dir__}/stack_end.c"))
      def near_the_end(method) = Thread.new { begin; with_stack_left(11_000, method); rescue SystemStackError; $!.class; end }.value
      #{code}
    RUBY
  end
end
