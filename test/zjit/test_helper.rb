# frozen_string_literal: true

require "json"
require "minitest/autorun"
require "rbconfig"
require "tmpdir"
require_relative "../../bin/support/tools"
require_relative "../../lib/zjit/lens/support"
require_relative "support/child"
require_relative "support/emulation"
require_relative "support/remeasure"

# Runs programs in child processes of the Ruby under test. Every test class has these methods.
module TestHelper
  ROOT = Tools::ROOT
  RUBY = RbConfig.ruby
  EXE = "#{ROOT}/exe/zjit-lens".freeze
  BUNDLE = [RUBY, "-e", %(load Gem.activate_bin_path("bundler", "bundle")), "--"].freeze

  # Runs `code` (as the file main.rb) or `file`, and returns a Child::Result: out, err, status, json.
  # Nothing is implied: pass flags such as %w[--zjit-stats-quiet -rzjit/lens]. Options are those of Child.new.
  def run_ruby(code = nil, file: nil, flags: [], args: [], ruby: RUBY, **options)
    file ||= write_file("main.rb", code)
    has_m_n_threads = options.dig(:env, "RUBY_MN_THREADS") == "1" || File.binread(file).include?("Ractor.new")
    flags = ["-r#{__dir__}/support/skip_teardown.rb", *flags] if has_m_n_threads
    run_command(ruby, *flags, file, *args, **options)
  end

  # Like run_ruby, and fails the test unless the program succeeds.
  def run_ruby!(...) = assert_success(run_ruby(...))

  # Runs exe/zjit-lens in the test's own folder.
  def run_cli(*args, **options) = run_command(RUBY, EXE, *args, chdir: tmpdir, **options)

  def run_command(*command, **options) = Child.new(*command, **options).wait

  def assert_success(result)
    assert_predicate result.status, :success?, -> { result.to_s }
    result
  end

  # Whether the Ruby under test was built with the patch-set.
  def embedded_host? = ZJIT::Lens::Support.patched?

  def x86_64? = RUBY_PLATFORM.start_with?("x86_64")

  # A folder that lasts as long as the test.
  def tmpdir = @tmpdir ||= File.realpath(Dir.mktmpdir("zjit-lens-test"))

  def write_file(name, content)
    path = File.join(tmpdir, name)
    FileUtils.mkdir_p(File.dirname(path))
    File.binwrite(path, content)
    path
  end

  # The folder of a tool from bin/setup.
  def tool(*arguments) = installing { Tools.install(*arguments) }

  # A Ruby that the lens cannot serve.
  def old_ruby = "#{tool(:conda, "ruby-3.4", "ruby=3.4")}/bin/ruby"

  # Where the tools that the block needs cannot be had, the test is skipped, except in CI.
  def installing
    yield
  rescue Tools::Unavailable => e
    ENV["CI"] ? raise : skip("skipped: #{e.message}")
  end

  def after_teardown
    FileUtils.rm_rf(@tmpdir) if @tmpdir
    super
  end
end

Minitest::Test.include(TestHelper)
