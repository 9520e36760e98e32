# frozen_string_literal: true

require "zlib"
require_relative "../test_helper"
require_relative "../support/profiler"

class ProfilerCliTest < Minitest::Test
  include ProfilerHelper

  PROGRAM = <<~RUBY.freeze
    require #{PRELUDE.dump}
    def step(x, n)
      y = x + 1
      n -= 1 while n > 0
      y
    end
    100.times { step(1, 1) }
  RUBY

  def ruby(code) = [RUBY, write_file("main.rb", PROGRAM + code)]
  def record(code, *options, **settings) = run_cli("record", *options, "--", *ruby(code), **settings)
  def report(*arguments) = assert_success(run_cli("report", *arguments)).out
  def profiles = Dir.glob("*.zlens", base: tmpdir)

  def assert_refused(pattern, *arguments, **options)
    result = run_cli(*arguments, **options)
    assert_equal [2, ""], [result.status.exitstatus, result.out], result
    assert_match pattern, result.err
  end

  def test_record_reports_and_leaves_the_programs_output_and_status_alone
    result = record("step(1.5, 10_000_000); puts :done; exit 3")
    assert_equal [3, "done\n"], [result.status.exitstatus, result.out]
    assert_match(/self +total +JIT +method\n.* \d\.\d%  Object#step  \S+main.rb:2$/, result.err)
    assert_match(/main.rb:4  n -= 1 while n > 0$/, result.err)
    assert_match(/Object#step  \S+main.rb:3  a value has another class/, result.err)
    assert_match(/\Aprofile-\d{8}-\d{6}\.zlens\z/, profiles.first)
    assert_includes result.err, report(profiles.first)
    assert_match(/  3    y = x \+ 1\n.* 4    n -= 1 while n > 0$/, report(profiles.first, "--method", "step"))
  end

  def test_record_takes_a_mode_a_rate_and_a_format_and_can_keep_the_jit
    result = record("sleep 0.1; step(1, 1_000_000)", "-q", "-m", "wall", "--hz", "500", "--keep-jit", "-f",
                    "collapsed", "-o", "x")
    assert_equal "zjit-lens: wrote #{tmpdir}/x\n", result.err
    assert_operator File.read("#{tmpdir}/x")[/Kernel#sleep (\d+)$/, 1].to_i, :>=, 49
    refute_includes File.read("#{tmpdir}/x"), "_[j]"
  end

  def test_record_works_under_yjit_and_through_bundle_exec
    write_file("Gemfile", "")
    program = ruby("step(1, 50_000_000)").insert(1, "--yjit")
    skip "skipped: this Ruby has no YJIT" unless defined?(RubyVM::YJIT)
    result = assert_success(run_cli("record", "-o", "a.zlens", "--", *BUNDLE, "exec", *program))
    assert_equal ["a.zlens"], profiles
    assert_match(/sampled: YJIT/, result.err)
  end

  def test_exec_keeps_what_was_recorded
    %w[exec Kernel.exec Process.exec].each do |exec|
      result = record("burn(50); #{exec}({ 'A' => 'b' }, 'echo $A; exit 3', chdir: '/')", "-o", "a.zlens")
      assert_equal [3, "b\n"], [result.status.exitstatus, result.out]
      assert_includes result.err, "wrote #{tmpdir}/a.zlens"
      assert_includes report("a.zlens", "-n", "1000"), "Object#burn"
      File.delete("#{tmpdir}/a.zlens")
    end
  end

  def test_each_ruby_of_a_chain_of_execs_has_a_file_and_the_last_has_the_name
    assert_success record(<<~'RUBY', "-o", "a.folded")
      turn = ARGV.fetch(0, 1).to_i
      eval "def turn#{turn} = burn(50); turn#{turn}"
      exec(RbConfig.ruby, $0, (turn + 1).to_s) if turn < 3
    RUBY
    turns = Dir["#{tmpdir}/a.*"].to_h { [File.basename(_1).sub(/\d+/, "PID"), File.read(_1).scan(/turn\d/).uniq] }
    assert_equal({ "a.PID-1.folded" => %w[turn1], "a.PID-2.folded" => %w[turn2], "a.folded" => %w[turn3] }, turns)
  end

  def test_an_exec_that_fails_leaves_one_whole_profile
    assert_success record(<<~RUBY, "-o", "a.zlens")
      def first = burn(50)
      def second = burn(50)
      first
      2.times { exec("./missing") rescue Errno::ENOENT }
      second
    RUBY
    assert_equal ["a.zlens"], profiles
    assert_equal %w[first second], report("a.zlens", "-n", "1000").scan(/Object#(first|second)  /).flatten.uniq.sort
  end

  def test_exec_in_a_fork_or_of_the_programs_own_adds_nothing_to_its_output
    result = record(<<~RUBY, "-q", "-o", "a.zlens")
      Process.wait(fork { $stderr.reopen($stdout); burn(20); exec("echo", "forked") })
      def exec(text) = puts(text)
      exec("own")
    RUBY
    assert_equal ["forked\nown\n", "zjit-lens: wrote #{tmpdir}/a.zlens\n", 2], [result.out, result.err, profiles.size]
  end

  %w[INT TERM].each do |signal|
    define_method("test_#{signal}_keeps_what_was_recorded") do
      command = [RUBY, EXE, "record", "-o", "a.zlens", "--", *ruby("burn(50); warn :ready; sleep")]
      child = Child.new(*command, chdir: tmpdir)
      child.await { _1.err.include?("ready") }
      child.await { _1.err.match?(/recording for 3 s, \d+ samples/) } if signal == "INT"
      child.signal(signal)
      assert_equal Signal.list[signal], child.wait.status.termsig
      assert_includes report("a.zlens"), "Object#burn"
    end

    define_method("test_#{signal}_while_the_recording_stops_loses_nothing") do
      record(<<~RUBY, "-o", "a.zlens")
        burn(50)
        trap("#{signal}") { exit }
        TracePoint.new(:c_return) { Process.kill("#{signal}", $$) if _1.method_id == :take }.enable
      RUBY
      assert_includes report("a.zlens"), "Object#burn"
    end
  end

  def test_a_process_that_waits_to_write_to_a_pipe_can_be_ended
    File.mkfifo("#{tmpdir}/pipe")
    code = "main = Thread.current; Thread.new { sleep 0.01 until main.backtrace.any?(/binwrite/); warn :ready }"
    child = Child.new(RUBY, EXE, "record", "-o", "pipe", "--", *ruby(code), chdir: tmpdir, timeout: 30)
    child.await { _1.err.include?("ready") }
    child.signal("TERM")
    assert_equal Signal.list["TERM"], child.wait.status.termsig
  end

  def test_each_worker_has_a_file_and_report_merges_them
    Dir.mkdir("#{tmpdir}/out")
    assert_success record(<<~RUBY, "-q", "-o", "out/app.zlens")
      def first = burn(50)
      def second = burn(50)
      fork { first }
      fork { second; exit!(0) }
      Process.waitall
    RUBY
    files = Dir["#{tmpdir}/out/*"]
    assert_equal 3, files.size
    merged = report("out", "-n", "1000")
    assert_match(/3 threads.*Object#(first.*Object#second|second.*Object#first)/m, merged)
    assert_equal files.sum { report(_1)[/(\d+) samples/, 1].to_i }, merged[/(\d+) samples/, 1].to_i
    assert_equal merged, report(*files, files.first, "-n", "1000")
  end

  def test_diff_names_the_exit_that_went_away
    record("step(1.5, 80_000_000)", "-o", "before.zlens")
    record("step(1, 80_000_000)", "-o", "after.zlens")
    changes = assert_success(run_cli("diff", "before.zlens", "after.zlens")).out
    assert_match(/^ +-.* \d\.\d% +(100\.0|9\d\.\d)%  Object#step$/, changes)
    assert_match(/^ +-.* 0\.0 ms  Object#step  main.rb:3$/, changes)
  end

  def test_a_profile_whose_file_cannot_be_written_is_kept_elsewhere
    Dir.mkdir("#{tmpdir}/gone")
    result = assert_success(record("burn(50); Dir.rmdir('gone')", "-q", "-o", "gone/a.html",
                                   env: { "TMPDIR" => tmpdir }))
    assert_match(/cannot write \S+a.html: No such file or directory; the profile is in /, result.err)
    assert_includes report(result.err.split.last), "Object#burn"
  end

  def test_a_profile_on_stdout_follows_what_is_there
    log = write_file("log", "earlier\n")
    assert_success record("puts :own; $stdout.flush; burn(20)", *%w[-q -f collapsed -o /dev/stdout], out: [log, "a"])
    assert_match(/\Aearlier\nown\n.*Object#burn/m, File.read(log))
  end

  def test_a_dash_for_the_output_is_stdout
    assert_includes assert_success(record("burn(20)", *%w[-q -f collapsed -o -])).out, "Object#burn"
    refute_path_exists "#{tmpdir}/-"
  end

  def test_a_file_name_need_not_be_text
    assert_success record("burn(20)", "-q", "-o", "\xFF é.zlens")
    assert_includes report("\xFF é.zlens"), "Object#burn"
  end

  def test_bad_options_are_refused_before_the_program_starts
    { %w[--hz 0] => /hz must be .* from 1 to 20000, not 0/, %w[--hz 1k] => /not "1k"/, %w[-m alloc] => /mode must be/,
      %w[-f svg] => /unknown format "svg"/, %w[-o missing/a] => %r{cannot write missing/a: No such file},
      %w[-o .] => /Is a directory/ }.each do |options, message|
      assert_refused message, "record", *options, "--", "echo", "ran"
    end
    assert_empty Dir.children(tmpdir)
  end

  def test_files_that_cannot_be_used_get_a_message_naming_the_cause
    record("burn(20)", "-o", "cpu.zlens")
    record("burn(20)", "-o", "wall.zlens", "-m", "wall")
    whole = File.binread("#{tmpdir}/cpu.zlens")
    { whole[0...-9] => /bad: the profile is truncated/, "hello" => /bad: not a zjit-lens profile/, "" => /bad: .*empty/,
      whole.dup.tap { _1.setbyte(8, 9) } => /bad: .*newer zjit-lens/ }.each do |bytes, message|
      assert_refused message, "report", "cpu.zlens", write_file("bad", bytes)
    end
    assert_refused(/cannot read missing: No such file/, "report", "missing")
    assert_refused(/CPU and wall/, "report", "cpu.zlens", "wall.zlens")
    assert_refused(/CPU and wall/, "diff", "cpu.zlens", "wall.zlens")
    assert_refused(/a.svg implies no format/, "report", "cpu.zlens", "-o", "a.svg")
    assert_refused(/--method .* not for an export/, "report", "cpu.zlens", "--method", "burn", "-o", "a.html")
    assert_refused(/one of the inputs/, "report", "cpu.zlens", "-o", "./cpu.zlens", "-f", "html")
    assert_equal whole, File.binread("#{tmpdir}/cpu.zlens")
  end

  def test_files_past_a_limit_are_refused_under_a_memory_cap
    frame = ->(body, length = body.bytesize) { "\x89ZLENS\r\n".b + [1, Zlib.crc32(body), length].pack("VVQ<") + body }
    File.truncate(write_file("huge", frame.call("", 3 << 30)), 3 << 30)
    # A header, no methods, and 2**25 causes of one byte each, which would take 3 GB.
    write_file("wide", frame.call("\0\1\0\0\0\0\0\0\x80\x80\x80\x10".b + ("\0" * (1 << 25))))
    { "huge" => /past a limit: 3221225472 bytes/, "wide" => /past a limit: 33554432 causes/ }.each do |file, message|
      assert_refused message, "report", file, rlimit_data: 1 << 30, rlimit_cpu: 10
    end
  end
end
