# frozen_string_literal: true

require_relative "test_helper"

# `zjit-lens stats` and `zjit-lens doctor`, on the real host.
class CLIStatsTest < Minitest::Test
  PROGRAM = <<~RUBY
    def double(number) = number + number
    100.times { double(1) }
    70.times { double(1.0) }
  RUBY
  REPORTED = /70 \(.*\)  Object#double  .*app\.rb:1$/

  def test_the_report_names_the_line_and_the_status_is_the_programs
    result = stats("--", RUBY, app('puts "done"; exit 5'))
    assert_equal ["done\n", 5], [result.out, result.status.exitstatus]
    assert_match REPORTED, result.err
  end

  def test_json_by_option_or_by_the_files_name
    assert_equal 70, exits(assert_success(stats("--json", "--", RUBY, app)).err)
    %w[out.json OUT.JSON].each do |name|
      assert_equal "", assert_success(stats("-o", name, "--", RUBY, app)).err
      assert_equal 70, exits(File.read("#{tmpdir}/#{name}"))
    end
  end

  def test_through_bundle_exec_with_a_gemfile_that_lacks_the_gem
    write_file("Gemfile", "")
    File.chmod(0o755, script = write_file("script", "#!#{RUBY}\nload 'app.rb'\n"))
    app("exit 4")
    # Bundler replaces itself with the one, and loads the other into its own process.
    [[RUBY, "app.rb"], [script]].each do |command|
      assert_equal 4, stats("-o", "out.json", "--", *BUNDLE, "exec", *command).status.exitstatus
      assert_equal ["out.json"], Dir.glob("out*", base: tmpdir)
      assert_equal 70, exits(File.read("#{tmpdir}/out.json"))
    end
  end

  def test_a_signal_ends_the_program_as_it_would_have_and_the_report_is_printed
    child = Child.new(RUBY, EXE, "stats", "--", RUBY, app('puts "ready"; $stdout.flush; sleep'))
    child.await { child.out == "ready\n" }
    child.signal(:TERM)
    result = child.wait
    assert_equal Signal.list["TERM"], result.status.termsig
    assert_match REPORTED, result.err
  end

  def test_an_exception_keeps_its_message_and_status
    result = stats("--", RUBY, app('raise "boom"'))
    assert_equal 1, result.status.exitstatus
    assert_includes result.err, "boom (RuntimeError)"
    assert_match REPORTED, result.err
  end

  def test_a_fork_writes_a_file_of_its_own_and_names_it
    program = app("print Process.wait(fork { 5.times { double(1.0) } })")
    result = assert_success(stats("-o", "out.json", "--", RUBY, program))
    pid = result.out
    assert_equal "zjit-lens: wrote #{tmpdir}/out.#{pid}.json\n", result.err
    assert_equal([70, 75], ["out.json", "out.#{pid}.json"].map { |name| exits(File.read("#{tmpdir}/#{name}")) })
  end

  def test_an_old_file_is_replaced_although_it_is_dated_in_the_future
    FileUtils.touch(write_file("out.json", "old"), mtime: Time.now + 3600)
    assert_success stats("-o", "out.json", "--", RUBY, app)
    assert_equal 70, exits(File.read("#{tmpdir}/out.json"))
  end

  def test_the_second_of_two_rubies_keeps_the_file_of_the_first
    assert_success stats("-o", "out.json", "--", "sh", "-c", '"$0" "$1" && "$0" -e 1', RUBY, app)
    assert_equal 70, exits(File.read("#{tmpdir}/out.json"))
    assert_equal 1, Dir["#{tmpdir}/out.*.json"].size
  end

  def test_with_yjit_on_it_says_so_and_the_program_runs
    skip "skipped: this Ruby has no YJIT" unless defined?(RubyVM::YJIT)
    result = assert_success(stats("--", RUBY, "--yjit", app("print 1")))
    assert_equal ["1", "zjit-lens: no stats: YJIT is on, and only one JIT can be\n"], [result.out, result.err]
  end

  def test_doctor_passes
    out = assert_success(run_cli("doctor")).out
    assert_match(/^ok +host +(attached|embedded)$/, out)
    assert_match(/^ok +counters +100 side exits were counted at their line$/, out)
    assert_match(/^ok +profiler/, out)
  end

  def test_doctor_names_the_kill_switch
    result = run_cli("doctor", env: { "ZJIT_LENS" => "off" })
    assert_equal 1, result.status.exitstatus
    assert_match(/^FAIL +host +inactive: .*ZJIT_LENS/, result.out)
  end

  private

  def app(ending = "") = write_file("app.rb", PROGRAM + ending)
  def stats(...) = run_cli("stats", ...)

  def exits(json)
    sites = JSON.parse(json)["sites"].select { |site| site["label"] == "Object#double" }
    sites.select { |site| site["counter"].start_with?("exit_") }.sum { |site| site["count"] }
  end
end
