# frozen_string_literal: true

require_relative "../test_helper"
require_relative "../support/oracle"

# How the attached host gets in, and what it does with code that it did not see being written.
class AttachTest < Minitest::Test
  include Oracle

  WORK = <<~RUBY
    LIMIT = 1
    def add(a, b) = a + b + LIMIT
    def work = 100.times.sum { add(it, it < 50 ? 1 : 1.5) }
  RUBY
  # An instruction that ZJIT never emits stands for a code shape of some other version.
  UNKNOWN_SHAPE = <<~'RUBY'
    def odd(a) = a.itself + 0x1234567
    5.times { odd(it) }
    File.open("/proc/self/mem", "r+b") do |memory|
      regions = File.read("/proc/self/maps").scan(/^(\h+)-(\h+) r-xp 0+ 00:00 0 *$/).map { it.map(&:hex) }
      regions.each do |start, finish|
        code = memory.pread(finish - start, start)
        constant = code.index([0x1234567 * 2 + 1].pack("L")) or next
        # In the epilogue after it, `mov rsp, rbp; pop rbp` becomes `leave` and a no-op.
        memory.pwrite("\xc9\x0f\x1f\x00".b, start + code.index("\x48\x89\xec\x5d\xc3".b, constant))
      end
    end
  RUBY

  def setup
    skip "skipped: this Ruby has the embedded host" if embedded_host?
  end

  def test_two_threads_can_enable_zjit_at_once
    assert_equal "[true, 1]\n", run_ruby!(<<~RUBY, flags: %w[-rzjit/lens]).out
      other = nil
      cut_in = TracePoint.new(:call, :c_call) { (other ||= Thread.new { RubyVM::ZJIT.enable }).join if it.self == Ractor }
      enabled = cut_in.enable { RubyVM::ZJIT.enable(stats: true) }
      def add(a) = a + 1
      100.times { add(it) }
      p [enabled && !other.value, RubyVM::ZJIT.stats(:lens_function_count).clamp(..1)]
    RUBY
  end

  def test_code_compiled_before_the_require_counts_on_and_gets_its_lines
    run = assert_exact("#{WORK}#{<<~RUBY}", flags: EAGER, preload: false)
      p 3.times.map { work }
      require "zjit/lens"
      p 2.times.map { work }
      Object.send(:remove_const, :LIMIT)
      LIMIT = 2
      p 3.times.map { work }
    RUBY

    assert_operator run.lines("exit_guard_type_failure")[["Object#add", 2]], :>=, 100
    assert_operator run.lines("exit_guard_type_failure")[[nil, nil]], :>=, 150
  end

  def test_a_require_from_inside_running_jit_code
    assert_exact("#{WORK}#{<<~RUBY}", flags: EAGER, preload: false)
      def down(n, last) = n.zero? ? (require "zjit/lens" if last; GC.compact if last; work) : down(n - 1, last) + LIMIT
      p 5.times.map { down(10, it == 3) }
    RUBY
  end

  def test_a_require_after_invalidation_and_collection
    assert_exact("#{WORK}#{<<~RUBY}", flags: EAGER, preload: false)
      30.times { Class.new { eval("def get = LIMIT + 1") }.new.then { |object| 5.times { object.get } } }
      3.times { work }
      TracePoint.new(:line) {}.enable { work }
      3.times { GC.start }
      require "zjit/lens"
      p 3.times.map { work }
    RUBY
  end

  def test_dead_code_is_not_reported_when_other_bytecode_has_taken_the_place_of_its_own
    assert_exact(<<~RUBY, flags: EAGER, preload: false)
      100.times { Class.new { eval("def one = 1.itself; def two = one + 1") }.new.then { |object| 5.times { object.two } } }
      3.times { GC.start }
      others = Array.new(2000) { RubyVM::InstructionSequence.compile("nil.itself;" * (it % 6)) }
      require "zjit/lens"
    RUBY
  end

  def test_an_unknown_shape_runs_and_counts_as_zjit_wrote_it
    run = assert_exact("#{UNKNOWN_SHAPE}#{<<~RUBY}", flags: EAGER, preload: false, skipped: 1)
      require "zjit/lens"
      p 100.times.sum { odd(it) }
    RUBY

    assert_match(/\Azjit-lens: .* runs as ZJIT wrote it.*unknown shape.*\n\z/, run.err)
    refute_includes run.sites.map { _1["label"] }, "Object#odd"
  end

  def test_one_message_does_not_hide_another
    result = run_ruby!("#{UNKNOWN_SHAPE}require 'zjit/lens'; RubyVM::ZJIT.enable(stats: true)", flags: EAGER)

    assert_match(/\Azjit-lens: .*unknown shape.*\nzjit-lens: ZJIT was already on without stats.*\n\z/, result.err)
  end

  def test_no_memory_is_ever_writable_and_executable
    strace = "#{tool("conda", "strace", "strace")}/bin/strace"
    program = write_file("main.rb", "#{WORK}#{<<~RUBY}")
      3.times { work }
      require "zjit/lens"
      3.times { work }
      GC.compact
      Ractor.new {}.join
      TracePoint.new(:line) {}.enable { work }
      3.times { work }
      print RubyVM::ZJIT.stats(:lens_function_count)
    RUBY
    result = run_command(strace, "-f", "-o", "#{tmpdir}/calls", "-e", "trace=mmap,mprotect",
                         TestHelper::RUBY, "--zjit-stats-quiet", *EAGER, program)
    calls = File.readlines("#{tmpdir}/calls")

    assert_operator Integer(assert_success(result).out), :>, 2
    assert_operator calls.grep(/mprotect.*PROT_EXEC/).size, :>, 10
    assert_empty calls.grep(/PROT_WRITE\|PROT_EXEC/)
  end

  def test_without_address_space_for_its_code_it_says_so_and_stock_counts_on
    result = run_ruby!("#{WORK}#{<<~RUBY}", flags: ["--zjit-stats-quiet", *EAGER])
      Process.setrlimit(:AS, File.read("/proc/self/status")[/VmSize:\\s+(\\d+)/, 1].to_i * 1024 + (64 << 20))
      require "zjit/lens"
      3.times { work }
      p ZJIT::Lens.status[:host], RubyVM::ZJIT.stats(:exit_guard_type_failure) >= 150
    RUBY

    assert_equal ":none\ntrue\n", result.out
    assert_match(/\Azjit-lens: inactive: no memory near ZJIT's code.*\n\z/, result.err)
  end

  # No Ruby at hand has MMTk, so a preloaded library gives its name.
  def test_another_gc_leaves_the_lens_inactive
    skip "skipped: a static Ruby's functions cannot be replaced" if RbConfig::CONFIG["ENABLE_SHARED"] == "no"
    source = write_file("gc.c", 'const char *rb_gc_active_gc_name(void) { return "mmtk"; }')
    assert_success run_command("cc", "-shared", "-fPIC", source, "-o", "#{tmpdir}/gc.so")
    result = run_ruby!("p ZJIT::Lens.status[:host], (ZJIT::Lens.profile { 1 } rescue $!.message)",
                       flags: %w[--zjit -rzjit/lens], env: { "LD_PRELOAD" => "#{tmpdir}/gc.so" })

    assert_match(/\A:none\n.*default GC/, result.out)
    assert_match(/\Azjit-lens: inactive: .*default GC\n\z/, result.err)
  end

  def test_a_perf_map_of_an_earlier_process_is_left_alone
    result = run_ruby!("#{WORK}#{<<~RUBY}", flags: EAGER)
      File.write(map = "/tmp/perf-\#{$$}.map", "0x1000 0x10 zjit::ZJIT entry trampoline\\n")
      at_exit { File.delete(map) }
      require "zjit/lens"
      3.times { work }
      p File.readlines(map).size, RubyVM::ZJIT.stats(:lens_function_count).positive?
    RUBY

    assert_equal "1\ntrue\n", result.out
  end

  def test_perf_finds_the_code_that_runs
    result = run_ruby!("#{WORK}#{<<~RUBY}", flags: ["--zjit-perf", *EAGER, "-rzjit/lens"])
      3.times { work }
      print File.read("/tmp/perf-\#{$$}.map")
      at_exit { File.delete("/tmp/perf-\#{$$}.map") }
    RUBY

    assert_match(/^0x\h+ 0x\h+ zjit::Object#add@.*main.rb:2$/, result.out)
  end

  def test_a_stripped_ruby
    library = File.read("/proc/self/maps")[%r{/\S*libruby\S*$}]
    stripped = "#{tmpdir}/#{library ? RbConfig::CONFIG["LIBRUBY_SONAME"] : "ruby"}"
    assert_success run_command("strip", "--strip-all", "-o", stripped, library || TestHelper::RUBY)
    program = write_file("main.rb", "#{WORK}#{<<~RUBY}")
      3.times { work }
      p File.read("/proc/self/maps").include?(#{stripped.dump}), ZJIT::Lens.sites(:exit_guard_type_failure)[0].label
    RUBY
    command = library ? TestHelper::RUBY : stripped
    env = { "LD_PRELOAD" => library && stripped, "RUBYLIB" => ["#{TestHelper::ROOT}/lib", *$LOAD_PATH].join(":") }
    result = run_command(command, "--zjit-stats-quiet", *EAGER, "-rzjit/lens", program, env:)

    assert_equal "true\n\"Object#add\"\n", assert_success(result).out
  end
end
