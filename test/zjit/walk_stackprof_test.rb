# frozen_string_literal: true

require_relative "test_helper"
require_relative "../../benchmarks/support/stackprof"

# Publishing helps a profiler that knows nothing of the lens.
class WalkStackprofTest < Minitest::Test
  # The profile's share of samples in `m`, and of those the share that have a line.
  PROGRAM = <<~RUBY
    load ARGV[0]
    100.times { run }
    own = total = lined = 0
    until total >= 2000
      profile = StackProf.run(mode: :wall, interval: 200) { 2000.times { run } }
      frame = profile[:frames].values.find { _1[:name] == "Object#m" } || { samples: 0 }
      total += profile[:samples]
      own += frame[:samples]
      lined += frame.fetch(:lines, {}).sum { |line, (_, on_top)| line.positive? ? on_top : 0 }
    end
    puts({ share: own.fdiv(total), lined: lined.fdiv([own, 1].max) }.to_json)
  RUBY

  def profile(name, lens)
    flags = ["--zjit", "-rjson", "-rzjit/lens", *installing { Stackprof.flags }]
    result = run_ruby!(PROGRAM, flags:, args: ["#{__dir__}/cases/#{name}.rb"], env: { "ZJIT_LENS" => lens }).json
    result.tap { print "\n#{{ name:, lens:, **result }.to_json}\n" if ENV["WALK_REPORT"] == "1" }
  end

  def test_a_leaf_called_after_a_c_method_no_longer_vanishes
    assert_operator profile("leaf_loop", "off")["share"], :<, 0.03
    assert_operator profile("leaf_loop", "on")["share"], :>, 0.1
  end

  def test_a_leaf_called_after_another_method_has_a_line
    assert_operator profile("leaf_after_ruby", "off")["lined"], :<, 0.5
    assert_operator profile("leaf_after_ruby", "on")["lined"], :>, 0.9
  end
end
