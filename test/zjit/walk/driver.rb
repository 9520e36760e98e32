# frozen_string_literal: true

require_relative "../support/c_extension"
require_relative "truth"

# Runs drive.rb for a test.
module Driver
  include CExtension

  DRIVE = "#{__dir__}/drive.rb".freeze
  CASES = File.expand_path("../cases", __dir__)
  # Set WALK_FULL=1 for the long form of these tests, and WALK_REPORT=1 to see what they measure.
  FULL = ENV["WALK_FULL"] == "1"
  # The only statuses that a program may give: those that name a window which it goes through.
  HAZARDS = Hash.new([]).update(
    "compaction" => %i[compacting], "continuation" => %i[stack_replaced],
    "thread_exit" => %i[no_stack not_ruby_thread], "threads" => %i[no_stack not_ruby_thread]
  ).freeze

  def drive(mode, how, name, amount = nil, **)
    skip "skipped: single-stepping needs x86-64" if how != "sample" && !x86_64?
    load_result(lens_flags(mode, "#{__dir__}/recorder.c"), how, name, amount, **)
  end

  # The JIT is on in the traced runs too, since it decides which built-in methods are written in Ruby.
  def truth(mode, name)
    Truth.new(*[nil, "plain"].map { load_result(ALL_MODES.fetch(mode), "trace", name, _1) })
  end

  def assert_true_stacks(truth, name, walks)
    wrong = walks.reject { _1[:status] == :ok ? truth.possible?(_1[:frames]) : HAZARDS[name].include?(_1[:status]) }
    shown = wrong.first(5).map { |walk| [walk[:status], *walk[:frames].map { "#{_1[:label]}:#{_1[:line]}" }] }

    assert_empty shown
  end

  def times(walks) = walks.sum { _1[:times] }

  def tally(walks, &) = walks.group_by(&).transform_values { times(_1) }

  def report(**figures) = ENV["WALK_REPORT"] == "1" && print("\n#{figures.to_json}\n")

  private

  def load_result(flags, how, name, amount, **)
    args = [how, "#{CASES}/#{name}.rb", *amount&.to_s]
    out = run_ruby!(file: DRIVE, flags: ["--disable-gems", *flags], args:, timeout: FULL ? 3000 : 600, **).out
    Marshal.load(out) # rubocop:disable Security/MarshalLoad
  end
end
