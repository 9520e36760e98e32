# frozen_string_literal: true

require_relative "c_extension"

# Runs programs that profile themselves. They can call the methods of profiler/prelude.rb.
module ProfilerHelper
  include CExtension

  PRELUDE = File.expand_path("../profiler/prelude.rb", __dir__)
  NATIVE = "test/zjit/profiler/native.c"

  # What the program gives to `answer`. With `native`, it has the module Native.
  def ask(code, jit: :zjit, flags: [], native: false, **options)
    skip "skipped: this Ruby has no YJIT" if jit == :yjit && !defined?(RubyVM::YJIT)
    flags = [*MODES.fetch(jit), *flags, "-rzjit/lens", "-r#{PRELUDE}", *(c_extension(NATIVE) if native)]
    JSON.parse(run_ruby!(code, flags:, chdir: tmpdir, **options).out, symbolize_names: true)
  end
end
