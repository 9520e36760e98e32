# frozen_string_literal: true

require_relative "../test_helper"

# Runs programs that can call the methods of prelude.rb, in the test's own folder.
module ProductionHelper
  PRELUDE = "#{__dir__}/prelude.rb".freeze
  FLAGS = %w[--zjit-stats-quiet -rzjit/lens].freeze

  def run_program(code, flags: FLAGS, **options)
    run_ruby!(code, flags: [*flags, "-r#{PRELUDE}"], chdir: tmpdir, **options)
  end

  # What the program gives to `answer`. It must say nothing on stderr.
  def ask(...) = run_program(...).tap { |result| assert_empty result.err }.json
end
