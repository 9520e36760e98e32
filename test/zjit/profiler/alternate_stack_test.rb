# frozen_string_literal: true

require_relative "../test_helper"
require_relative "../support/c_extension"

# Ruby's alternate stack is a block of the heap, so a handler that overflows it corrupts the program.
class AlternateStackTest < Minitest::Test
  include CExtension

  def test_the_handler_leaves_half_of_it_free
    result = run_ruby!(<<~RUBY, flags: %w[--zjit -rzjit/lens], env: preload("#{__dir__}/alternate_stack.c"))
      def fib(n) = n < 2 ? n : fib(n - 1) + fib(n - 2)
      ZJIT::Lens.profile(mode: :wall, hz: 10_000) { 5.times { fib(27); Array.new(50_000) { "a" * 50 }; sleep 0.01 } }
    RUBY
    size, used = JSON.parse(result.err)

    assert_includes 1..(size / 2), used
  end
end
