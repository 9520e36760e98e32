# frozen_string_literal: true

require_relative "test_helper"
require_relative "walk/driver"

# The innermost frame's method and line under ZJIT, at every instruction, against markers in the machine code.
class WalkAccuracyTest < Minitest::Test
  include Driver

  %i[zjit zjit_stats].product(%w[leaf_after_c leaf_after_ruby leaf_loop recursion c_calls]) do |mode, name|
    define_method(:"test_#{name}_under_#{mode}") do
      shares = drive(mode, "log", name)
      report(mode:, name:, **shares)

      assert_operator shares[:own][:steps], :>, 500
      assert_equal [1.0, 1.0, 1.0], [shares[:own][:walk], shares[:all][:walk], shares[:own][:stock]].map { _1[:method] }
      assert_operator shares.values.map { _1[:walk][:line] }.min, :>=, embedded_host? ? 0.99 : 0.9
      assert_operator shares[:own][:walk][:zjit], :>=, 0.9
    end
  end

  def test_the_measure_finds_the_faults_of_stock_ruby
    %w[leaf_after_c leaf_after_ruby leaf_loop recursion c_calls].each do |name|
      stock = drive(:zjit, "log", name, env: { "ZJIT_LENS" => "off" })[:own][:stock]
      report(mode: :stock, name:, stock:)

      assert_operator stock[:line], :<, 0.8, name
    end
  end
end
