# frozen_string_literal: true

require_relative "test_helper"
require_relative "differential/batch"

# A slice of the differential run, and the proof that it notices faults.
class DifferentialTest < Minitest::Test
  { 1 => 0...20, 2 => 20...60, 30 => 60...80 }.each do |threshold, seeds|
    define_method(:"test_generated_programs_agree_at_call_threshold_#{threshold}") do
      batch = Differential::Batch.new(threshold:)

      assert_empty batch.findings(seeds.to_a)
      assert_operator batch.totals.keys.grep(/\Aexit_patchpoint/).size, :>=, 2
      assert_operator batch.totals[:stacks], :>, seeds.size
    end
  end

  def test_a_skipped_patch_point_gives_a_wrong_result = assert(caught?("patch_point", :result))
  def test_a_dropped_frame_store_gives_an_impossible_stack = assert(caught?("frame_store", :stack))

  private

  def caught?(sabotage, kind)
    skip "skipped: the saboteur edits the attached host's code, and this Ruby has the embedded one" if embedded_host?
    library = "#{tmpdir}/saboteur.so"
    assert_success run_command("cc", "-O2", "-shared", "-fPIC", "#{__dir__}/differential/saboteur.c", "-o", library)
    batch = Differential::Batch.new(threshold: 2, env: { "LD_PRELOAD" => library, "SABOTAGE" => sabotage })
    (0...400).each_slice(8).any? do |seeds|
      batch.findings(seeds).any? { _1.kind == kind && !_1.detail.include?("crashed") }
    end
  end
end
