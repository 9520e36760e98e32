# frozen_string_literal: true

require_relative "test_helper"
require_relative "walk/driver"

# A walk after every machine instruction, with the unused VM stack poisoned: ten million of them and more.
class WalkStepTest < Minitest::Test
  include Driver
  parallelize_me!

  SHORT = %w[leaf_after_c leaf_after_ruby leaf_loop recursion c_calls env_escape continuation calls blocks exceptions
             side_exits invalidation fibers threads evals].freeze
  # One run of these takes tens of millions of instructions.
  LONG = %w[compaction thread_exit loop_vs_calls].freeze
  # YJIT spends millions of steps on compiling for the surprises that these hold for ZJIT.
  RUNS = ALL_MODES.keys.product(SHORT + LONG) - (FULL ? [] : [:yjit].product(%w[side_exits invalidation]))
  STEPS = (FULL ? 50_000_000 : 10_000_000).ceildiv(RUNS.size)
  TIERS = { interpreter: [], yjit: %w[yjit], zjit: %w[zjit], zjit_stats: %w[zjit] }.freeze

  RUNS.each do |mode, name|
    define_method(:"test_#{name}_under_#{mode}") do
      result = drive(mode, SHORT.include?(name) ? "step" : "bursts", name, STEPS)
      truth = truth(mode, name)
      walks = result[:walks].compact
      report_steps(mode, name, walks)

      assert_operator times(walks), :>=, STEPS
      assert_true_stacks truth, name, walks
      next if LONG.include?(name)

      assert_equal truth.visits.join("\n"), truth.visits_of(result[:walks], result[:events]).join("\n")
      assert_equal TIERS[mode], walks.flat_map { _1[:frames] }.map { _1[:tier] }.uniq - %w[interpreter cfunc]
    end
  end

  private

  def report_steps(mode, name, walks)
    lines = tally(walks.select { _1[:frames].any? }) { _1[:frames].first[:line_status] }
    report(mode:, name:, steps: times(walks), in_gc: times(walks.select { _1[:in_gc] }),
           statuses: tally(walks) { _1[:status] }, leaf_lines: lines)
  end
end
