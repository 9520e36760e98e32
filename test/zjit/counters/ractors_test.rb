# frozen_string_literal: true

require_relative "../test_helper"
require_relative "../support/oracle"

class CountersUnderRactorsTest < Minitest::Test
  include Oracle

  FLAGS = %w[--zjit-call-threshold=2 -W0].freeze
  # The counts on line 1 are the same for every call, whatever interrupts its caller. The warm-up is a loop, which stays
  # interpreted: only calls from the interpreter give a method its entry, and Ractors that race for that miss JIT code.
  WORK = <<~RUBY
    def leaf(n) = n.to_s
    def miss(a) = a + 1
    def work(n) = n.times { leaf(it); miss(1.5) }
    def warm_up(n = 5) = ((leaf(1); miss(1); work(0)) while (n -= 1) >= 0)
    def in_ractors(count, n) = Array.new(count) { Ractor.new(n) { work(it) } }
  RUBY

  def assert_all_counted(calls, run)
    assert_equal calls, run.lines("guard_type_count")[["Object#leaf", 1]]
    assert_equal calls, run.lines("exit_guard_type_failure")[["Object#miss", 2]]
    assert_equal run.totals["side_exit_count"], run.lines(/\Aexit_/).values.sum
    assert_sites_add_up run
  end

  def test_code_compiled_before_the_first_ractor_loses_nothing
    assert_all_counted 4 * 300_000, record("#{WORK}#{<<~RUBY}", flags: FLAGS)
      warm_up
      RubyVM::ZJIT.reset_stats!
      in_ractors(4, 300_000).each(&:join)
    RUBY
  end

  def test_code_compiled_later_loses_nothing_with_more_ractors_than_shards_and_a_reader
    assert_all_counted 40 * 20_000, record("#{WORK}#{<<~RUBY}", flags: FLAGS)
      Ractor.new {}.join
      warm_up
      RubyVM::ZJIT.reset_stats!
      ractors = in_ractors(40, 20_000)
      seen = Array.new(200) { RubyVM::ZJIT.stats(:zjit_insn_count) }
      ractors.each(&:join)
      raise "a counter ran backwards" unless seen == seen.sort
    RUBY
  end

  def test_ractors_that_ran_before_the_require
    assert_all_counted 4 * 100_000, record("#{WORK}#{<<~RUBY}", flags: FLAGS, preload: false)
      warm_up
      waiting = Array.new(4) { Ractor.new { work(Ractor.receive) } }
      require "zjit/lens"
      RubyVM::ZJIT.reset_stats!
      waiting.each { it << 100_000 }.each(&:join)
    RUBY
  end

  def test_any_ractor_can_read
    run = record("#{WORK}#{<<~RUBY}", flags: FLAGS)
      warm_up
      readers = Array.new(3) do
        Ractor.new { Array.new(20) { work(50); [RubyVM::ZJIT.stats.size, ZJIT::Lens.sites.size] }.last.all?(&:positive?) }
      end
      p readers.map(&:value)
    RUBY

    assert_equal "[true, true, true]\n", run.out
  end
end
