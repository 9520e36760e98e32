# frozen_string_literal: true

require_relative "../test_helper"

# The report at exit: on stderr, in a file, and as JSON.
class ExitReportTest < Minitest::Test
  PROGRAM = <<~RUBY
    class Point
      def initialize(odd) = odd ? (@a = @x = 1) : (@x = 1)
      def x = @x
    end
    def add(a, b) = a + b
    def size(item) = item.size
    def rescues = (Integer("x") rescue 0)
    2000.times { add(1, it < 100 ? 1 : 1.5); size(it.even? ? "" : []); Point.new(it.even?).x; rescues }
    puts "done"
    exit 3
  RUBY

  def run_program(*flags, code: PROGRAM, **options)
    run_ruby(code, flags: [*flags, "-rzjit/lens"], **options).tap do |result|
      assert_equal ["done\n", 3], [result.out, result.status.exitstatus], result.to_s
    end
  end

  def test_each_ranking_names_method_line_count_and_reason
    report = run_program("--zjit-stats").err

    [
      ["side exits", "1,900 .*Object#add", 5, "exit_guard_type_failure"],
      ["send fallbacks", "Object#size", 6, "send_fallback_send_without_block_polymorphic"],
      ["instance variable fallbacks", "Point#x", 3, "getivar_fallback_not_monomorphic"],
      ["compile failures", "Object#rescues", 7, "compile_error_exception_handler"]
    ].each do |heading, site, line, key|
      section = report.split("\n\n").grep(/\ATop-\d+ lines by #{heading}/).first

      assert_match(/#{site}  #{Regexp.escape(tmpdir)}.main.rb:#{line}\n +(\S+ ){4,}\[#{key}\]$/, section)
    end
  end

  def test_the_stock_sections_are_those_of_stocks_own_formatter
    ours, theirs = run_ruby!(<<~RUBY, flags: %w[--zjit-stats-quiet -rjson -rzjit/lens]).json
      #{PROGRAM.lines[..-3].join}
      ours, stats = RubyVM::ZJIT.stats_string, RubyVM::ZJIT.stats
      RubyVM::ZJIT.singleton_class.prepend(Module.new { define_method(:stats) { stats } })
      stock = RubyVM::ZJIT.method(:stats_string)
      stock = stock.super_method while stock.super_method
      puts JSON.generate([ours, stock.call])
    RUBY
    # Sizes and the interpreter's count move between the two reads, and Ruby's sort leaves ties in no order.
    moving = /_bytes|^(vm|total)_insn|^ratio|^lens_/
    steady = ->(text) { text.split(/^\nTop-\d+ lines/).first.lines.grep_v(moving).sort }

    assert_equal steady[theirs], steady[ours]
  end

  def test_quiet_prints_nothing
    assert_empty run_program("--zjit-stats-quiet").err
  end

  def test_a_file_gets_the_report
    assert_empty run_program("--zjit-stats=#{tmpdir}/stats.txt").err
    assert_match(/lines by side exits/, File.read("#{tmpdir}/stats.txt"))
  end

  def test_a_json_file_gets_counters_and_sites
    run_program("--zjit-stats=stats.json", chdir: tmpdir, code: "Dir.chdir('/')\n#{PROGRAM}")
    json = JSON.parse(File.read("#{tmpdir}/stats.json"))
    site = json["sites"].find { _1.values_at("counter", "label") == ["exit_guard_type_failure", "Object#add"] }

    assert_equal [1900, 6], site.values_at("count", "line")
    assert_equal json["counters"]["side_exit_count"],
                 json["sites"].select { _1["counter"].start_with?("exit_") }.sum { _1["count"] }
  end

  def test_a_forked_child_writes_a_file_of_its_own
    code = "File.write('child', fork { def late = [].size; 99.times { late } }.tap { Process.wait(it) })\n#{PROGRAM}"
    run_program("--zjit-stats=stats.json", chdir: tmpdir, code:)

    assert_includes File.read("#{tmpdir}/stats.#{File.read("#{tmpdir}/child")}.json"), "Object#late"
    refute_includes File.read("#{tmpdir}/stats.json"), "Object#late"
  end

  def test_a_file_that_cannot_be_written_costs_one_message
    Dir.mkdir("#{tmpdir}/out")
    gone = run_program("--zjit-stats=#{tmpdir}/out/stats.txt", code: "`rm -r #{tmpdir}/out`\n#{PROGRAM}")

    assert_match(%r{\Azjit-lens: .*No such file.*out/stats.txt\n\z}, gone.err)
    assert_match(%r{\Azjit-lens: .*No space left.*/dev/full\n\z}, run_program("--zjit-stats=/dev/full").err)
    assert_match(%r{\A.*missing/stats.txt.*\n\z}, run_program("--zjit-stats=#{tmpdir}/missing/stats.txt").err)
  end

  def test_a_closed_stderr_changes_nothing
    ["STDERR.close", "r, w = IO.pipe; r.close; STDERR.reopen(w)", "STDERR.reopen('/dev/full', 'w')"].each do |closing|
      run_program("--zjit-stats", code: "#{closing}\n#{PROGRAM}")
    end
    run_program("--zjit-stats", err: :close)
  end
end
