# frozen_string_literal: true

require_relative "../test_helper"

# Runs programs that can call the methods of prelude.rb, in the test's own folder.
module ProductionHelper
  PRELUDE = "#{__dir__}/prelude.rb".freeze
  FLAGS = %w[--zjit-stats-quiet -rzjit/lens].freeze

  def run_program(code, flags: FLAGS, ruby: TestHelper::RUBY, **options)
    assert_success run_command(ruby, *flags, "-r#{PRELUDE}", write_file("main.rb", code), chdir: tmpdir, **options)
  end

  # What the program gives to `answer`. It must say nothing on stderr.
  def ask(...) = run_program(...).tap { |result| assert_empty result.err }.json

  def old_ruby = "#{tool(:conda, "ruby-3.4", "ruby=3.4")}/bin/ruby"
end
