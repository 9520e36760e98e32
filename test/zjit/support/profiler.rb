# frozen_string_literal: true

require_relative "c_extension"

# Runs programs that profile themselves. They can call the methods of profiler/prelude.rb.
module ProfilerHelper
  include CExtension

  PRELUDE = File.expand_path("../profiler/prelude.rb", __dir__)
  NATIVE = "test/zjit/profiler/native.c"
  BIG_STACKS = { "RUBY_THREAD_VM_STACK_SIZE" => "16000000", "RUBY_THREAD_MACHINE_STACK_SIZE" => "64000000" }.freeze

  # What the program gives to `answer`. With `native`, it has the module Native.
  def ask(code, jit: :zjit, flags: [], native: false, **options)
    skip "skipped: this Ruby has no YJIT" if jit == :yjit && !defined?(RubyVM::YJIT)
    flags = [*MODES.fetch(jit), *flags, "-rzjit/lens", "-r#{PRELUDE}", *(c_extension(NATIVE) if native)]
    JSON.parse(run_ruby!(code, flags:, chdir: tmpdir, **options).out, symbolize_names: true)
  end

  # The environment in which each signal takes this long.
  def slow_signals(microseconds) = { **preload("test/zjit/profiler/slow_signals.c"), "SIGNAL_US" => microseconds.to_s }

  ODD_NAME = "a\"b'c;d e\n</script><img src=x onerror=window.broken=1>"
  ODD_LABEL = "Native.#{ODD_NAME}".freeze

  # Records profiler/example.rb, and converts it to `file`. Returns each label's self and total samples.
  def export_example(file)
    program = File.read("#{__dir__}/../profiler/example.rb")
    counts = ask(program, flags: %w[--zjit-stats-quiet], native: true, args: [ODD_NAME])
    assert_success run_cli("report", "example.zlens", "-o", file)
    counts.to_h { |label, *samples| [label, samples] }
  end

  # The folder of speedscope, the Firefox Profiler's command line, a JSON Schema validator and Playwright.
  def viewers
    @viewers ||= tool(:npm, "viewers", "speedscope@1.25.0", "@firefox-devtools/profiler-cli@0.10.0", "ajv@8",
                      "playwright-core@1.64.1")
  end

  def run_node(*arguments, env: {})
    env = { "PATH" => "#{viewers}/bin:#{ENV.fetch("PATH")}", "NODE_PATH" => "#{viewers}/lib/node_modules", **env }
    run_command("#{viewers}/bin/node", *arguments, env:, chdir: tmpdir)
  end

  # What `script`, the body of an async function of Playwright's `page`, returns once headless Chromium has loaded
  # `url`. A script error, or a request for anything but a local file, fails the test.
  def browse(url, script)
    chromium = ENV.fetch("PATH").split(":").map { "#{_1}/chromium" }.find { File.executable?(_1) }
    (ENV["CI"] ? flunk("no chromium") : skip("skipped: chromium is not on the PATH")) unless chromium
    result = assert_success(run_node("#{__dir__}/../profiler/browser.js", chromium, url, script))
    JSON.parse(result.out, symbolize_names: true)
  end
end
