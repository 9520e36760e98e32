# frozen_string_literal: true

require_relative "test_helper"
require_relative "support/c_extension"

# `zjit-lens check` on real ZJIT output.
class CheckTest < Minitest::Test
  include CExtension

  PROGRAM = <<~RUBY
    def leaf(a) = a.to_s.center(a & 7)
    def root(a) = leaf(a).size + leaf(1).size
    100.times { root(_1) }
  RUBY
  WORKLOADS = "#{ROOT}/benchmarks/workloads.rb".freeze

  def check(*options, code: PROGRAM, flags: [])
    run_cli("check", *options, "--", RUBY, *flags, write_file("main.rb", code))
  end

  # [pushes, faulty, unreachable] for each process.
  def counts(result) = result.out.scan(/(\d+) frame pushes, (\d+) faulty, (\d+) unreachable/).map { _1.map(&:to_i) }

  def test_our_code_passes_and_is_listed_with_its_fields
    [[], %w[--zjit], %w[--zjit-stats-quiet]].each do |flags|
      result = assert_success(check("--show", "99", flags:))
      pushes, faulty, unreachable = counts(result).fetch(0)

      assert_operator pushes, :>=, 3
      assert_equal [0, embedded_host? ? 0 : pushes], [faulty, unreachable]
      assert_equal pushes, result.out.scan("; ec->cfp: ok").size
      assert_equal pushes, result.out.scan("; cfp->pc").size
      assert_match(/^OK: /, result.out)
    end
  end

  def test_every_push_of_stock_zjit_fails
    result = check("--stock")
    pushes, faulty, = counts(result).fetch(0)

    assert_equal [1, pushes], [result.status.exitstatus, faulty]
    assert_equal counts(check).dig(0, 0), pushes
    assert_match(/; ec->cfp: FAULT: (not a release store, )?cfp->pc is not stored first/, result.out)
  end

  def test_real_libraries_pass_after_invalidation_and_compaction
    code = <<~RUBY
      require #{WORKLOADS.dump}
      workloads = %w[liquid rexml csv].map { Workloads.load(_1).tap(&:call) }
      Comparable.module_eval { def unheard_of = 1 }
      String.prepend(Module.new { def empty? = super })
      GC.compact
      workloads.each(&:call)
    RUBY
    result = assert_success(check(code:, flags: %w[--zjit-call-threshold=2]))

    assert_operator counts(result).dig(0, 0), :>, 500
  end

  def test_each_process_is_checked
    assert_equal 2, counts(assert_success(check(code: "#{PROGRAM}Process.wait(fork {})"))).size
  end

  def test_a_command_that_is_stopped_is_still_checked
    program = write_file("main.rb", "#{PROGRAM}trap(:TERM) { exit }\nwarn :ready\nsleep")
    child = Child.new(RUBY, EXE, "check", "--", RUBY, program)
    child.await { _1.err.include?("ready") }
    child.signal(:TERM)

    assert_match(/^OK: /, assert_success(child.wait).out)
  end

  def test_it_never_passes_without_a_proof
    {
      check(code: "") => "nothing to check", check(code: "#{PROGRAM}exit!") => "nothing to check",
      check(code: "#{PROGRAM}exit 7") => "exit 7", check("--show", "-1") => "invalid argument",
      run_cli("check") => "no command given", run_cli("check", "--", "no such") => "cannot run no such"
    }.each do |result, message|
      assert_equal 2, result.status.exitstatus
      assert_includes result.err, message
    end
  end
end
