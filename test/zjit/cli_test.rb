# frozen_string_literal: true

require_relative "test_helper"

# The command frame, and how it launches the user's command.
class CLITest < Minitest::Test
  def test_help_and_version
    [%w[--help], %w[help help]].each { assert_match(/^  stats +Run a command/, assert_success(run_cli(*_1)).out) }
    assert_includes assert_success(run_cli("help", "stats")).out, "--json"
    assert_match(/\Azjit-lens \d+\.\d+\.\d+\n\z/, assert_success(run_cli("--version")).out)
  end

  def test_mistakes_are_named_with_status_2
    {
      [] => "no command given", %w[frob] => 'unknown command "frob"', %w[stats --frob -- true] => "--frob",
      %w[stats] => "no command given", %w[stats -o] => "missing argument", %w[doctor now] => "no arguments"
    }.each do |arguments, message|
      result = run_cli(*arguments)
      assert_equal [2, ""], [result.status.exitstatus, result.out]
      assert_match(/\Azjit-lens: .*#{message}/, result.err)
    end
  end

  def test_a_command_that_cannot_start_gives_the_shells_status
    assert_equal 126, run_cli("stats", "--", write_file("data.txt", "")).status.exitstatus
    result = run_cli("stats", "--", "no such; program")
    assert_equal 127, result.status.exitstatus
    assert_equal "zjit-lens: cannot run no such; program: No such file or directory\n", result.err
    assert_includes run_cli("stats", write_file("app.rb", "")).err, "put ruby before it"
  end

  def test_output_to_a_full_disk_is_a_failure
    result = run_cli("--help", out: "/dev/full")
    assert_equal ["zjit-lens: cannot write the output: No space left on device\n", 2],
                 [result.err, result.status.exitstatus]
  end

  def test_an_unwritable_output_is_refused_before_the_command_runs
    ["missing/out.json", tmpdir].each do |path|
      result = run_cli("stats", "-o", path, "--", "echo", "ran")
      assert_equal [2, ""], [result.status.exitstatus, result.out]
      assert_includes result.err, "cannot write #{File.expand_path(path, tmpdir)}"
    end
  end

  def test_an_old_output_survives_a_command_that_does_not_start
    path = write_file("out.json", "old")
    run_cli("stats", "-o", path, "--", "no-such-program")
    assert_equal "old", File.read(path)
  end

  def test_arguments_streams_and_status_are_the_commands_own
    result = run_cli("stats", "sh", "-c", 'cat; printf "[%s]" "$@"; exit 9', "sh", "--json", "a $b", stdin: "in")
    assert_equal ["in[--json][a $b]", 9], [result.out, result.status.exitstatus]
  end

  def test_signals_reach_the_command
    child = Child.new(RUBY, EXE, "stats", "--", "sh", "-c", "echo ready; exec sleep 100")
    child.await { child.out == "ready\n" }
    child.signal(:USR2)
    assert_equal Signal.list["USR2"], child.wait.status.termsig
  end
end
