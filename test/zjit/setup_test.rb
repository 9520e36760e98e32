# frozen_string_literal: true

require_relative "test_helper"

class SetupTest < Minitest::Test
  BIN_RUBY = "#{ROOT}/bin/ruby".freeze

  def test_bin_ruby_loads_nothing_and_passes_on_streams_and_status
    code = 'print defined?(ZJIT).inspect, $stdin.read; require "zjit/lens"; print ZJIT::Lens.class; exit 7'
    result = run_command(BIN_RUBY, "-e", code, stdin: " in ", env: { "RUBYLIB" => nil }, chdir: tmpdir)
    assert_equal ["nil in Module", 7], [result.out, result.status.exitstatus]
  end

  def test_a_ruby_that_does_not_exist_is_named
    result = run_command(BIN_RUBY, "-v", env: { "RUBY" => "#{tmpdir}/ruby" })
    assert_equal ["", 1], [result.out, result.status.exitstatus]
    assert_includes result.err, "#{tmpdir}/ruby"
  end

  def test_without_ruby_or_conda_it_says_what_to_install
    %w[bash dirname realpath].each do |name|
      File.symlink(IO.popen(["sh", "-c", "command -v #{name}"], &:read).chomp, "#{tmpdir}/#{name}")
    end
    result = run_command(BIN_RUBY, "-v", env: { "RUBY" => nil, "PATH" => tmpdir, "ZJIT_LENS_TOOLS" => tmpdir })
    assert_equal 1, result.status.exitstatus
    assert_includes result.err, "install micromamba"
  end
end
