# frozen_string_literal: true

require_relative "test_helper"

# The type checker must be able to fail.
class TypesTest < Minitest::Test
  SIGNATURE = <<~RBS
    class Shop
      def fine: (Integer count) -> String
      def result: () -> Integer
      def argument: () -> String
      def missing: (String name) -> void
      def nilable: (String? name) -> Integer
      def arity: (Integer one, Integer two) -> void
      def keyword: (size: Integer) -> void
      def ignored: () -> Integer
      def stale: () -> Integer
    end
  RBS

  SOURCE = <<~RUBY
    class Shop
      def fine(count) = count.to_s
      def result = "one"
      def argument = fine("one")
      def missing(name) = name.frobnicate
      def nilable(name) = name.size
      def arity(one) = one
      def keyword(length:) = length
      def ignored = "one" # typeprof:ignore
      def stale = 1 # typeprof:ignore
      def unsigned = 1
    end
  RUBY

  def test_each_kind_of_mistake_is_found_at_its_line
    result = check(SIGNATURE)
    assert_equal 1, result.status.exitstatus
    assert_equal <<~TEXT, result.out
      lib/shop.rb:3: expected: Integer; actual: String
      lib/shop.rb:4: wrong type of arguments
      lib/shop.rb:5: undefined method: String#frobnicate
      lib/shop.rb:6: undefined method: nil#size
      lib/shop.rb:7: wrong number of arguments (2 for 1)
      lib/shop.rb:8: Shop#keyword and its signature differ in the keywords length, size
      lib/shop.rb:10: there is nothing to ignore
      lib/shop.rb:11: Shop#unsigned has no signature in sig/
      1 files checked, 8 problems
    TEXT
  end

  def test_a_signature_that_names_no_type_is_refused
    result = check("class Shop\n  def fine: () -> Strung\nend\n")
    refute_predicate result.status, :success?
    assert_includes result.out + result.err, "Strung"
  end

  private

  def check(signature)
    skip "skipped: this Ruby lacks the bundled rbs gem" if Gem::Specification.find_all_by_name("rbs").empty?
    write_file("sig/shop.rbs", signature)
    write_file("lib/shop.rb", SOURCE)
    run_ruby(file: "#{ROOT}/bin/support/types.rb", args: [tmpdir])
  end
end
