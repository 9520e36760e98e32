# frozen_string_literal: true

require_relative "test_helper"
require_relative "walk/client_helper"
require_relative "../../lib/zjit/lens/version"

# The C API's contract: its error codes, its guarantees, and what a frame says.
class WalkApiTest < Minitest::Test
  include ClientHelper
  parallelize_me!

  # Many kinds of frame in one stack, on top of which `probe` runs.
  SHAPES = <<~'RUBY'
    module Outer
      class Shape
        def self.build(&) = new.start(&)
        def start(&block) = [1].each { 1.times { aliased(block) } }
        def original(block) = send(:defined, block)
        alias aliased original
        define_method(:defined) { |block| missing(block) }
        def method_missing(_, block) = "a" =~ /a/ && Comparable.instance_method(:clamp) && rescuing(block)
        def rescuing(block)
          Integer("x")
        rescue ArgumentError
          eval("(1..1).each_slice(1) { block.call }", binding, "main.rb", 100)
        end
      end
    end
    anonymous = Class.new { def nameless(&) = Outer::Shape.build(&) }.new
    def anonymous.singular(&) = nameless(&)
    answer = nil
    50.times { anonymous.singular { answer = probe } }
    answer
  RUBY

  MODES.each_key do |mode|
    define_method(:"test_mistakes_get_error_codes_under_#{mode}") do
      outcomes = ask_client("Client.mistakes", mode:)

      assert_operator outcomes.size, :>=, 40
      assert_empty(outcomes.reject { |expected, got| expected == got })
    end

    define_method(:"test_frames_read_as_backtraces_do_under_#{mode}") do
      probe = "def probe = [Client.walk, caller_locations(0).map { [_1.label, _1.lineno] }]\n"
      walk, backtrace = ask_client(probe + SHAPES, mode:)
      # A backtrace gives a built-in method its caller's line.
      frames = walk[:frames].drop(1).map { [_1[:label], *(_1[:line] if _1[:path] == "main.rb")] }

      assert_operator frames.size, :>, 15
      assert_equal(backtrace.zip(frames).map { |theirs, ours| theirs.first(ours&.size || 2) }, frames)
    end

    define_method(:"test_the_drop_in_equals_rb_profile_frames_under_#{mode}") do
      probe = "def probe = [[0, 256], [3, 5], [0, 0], [200, 9], [-1, 2]].map { Client.profile_frames(*_1) }\n"
      results = ask_client(probe + SHAPES, mode:)

      assert_equal([5, 0, 0, 2], results.drop(1).map { _1.first.size })
      results.each { |ours, stock| assert_equal stock, ours }
    end

    define_method(:"test_a_deep_stack_is_whole_or_visibly_cut_under_#{mode}") do
      whole, cut = ask_client(<<~RUBY, mode:)
        def down(n) = n == 0 ? [Client.walk, Client.walk(100)] : down(n - 1)
        down(9000)
      RUBY

      assert_equal [:ok, 0, 9001], [*whole.values_at(:status, :omitted), labels(whole).count("Object#down")]
      assert_equal [:buffer_too_small, whole[:frames].size - 100], cut.values_at(:status, :omitted)
      assert_equal whole[:frames].first(100), cut[:frames]
    end

    define_method(:"test_removed_code_resolves_after_gc_and_compaction_under_#{mode}") do
      walk = ask_client(<<~'RUBY', mode:)
        Thread.new do
          eval("class Gone\n def brief = [1].each { Client.keep }\nend\nGone.new.brief", nil, "main.rb", 7)
          Gone.remove_method(:brief)
          Object.send(:remove_const, :Gone)
        end.join
        GC.start
        GC.verify_compaction_references(expand_heap: true, toward: :empty)
        Array.new(50_000) { "filler #{_1}" }
        Client.kept
      RUBY

      assert_equal [["block in Gone#brief", 8], ["Gone#brief", 8]], own_frames(walk, :label, :line).first(2)
    end
  end

  def test_guarantees_follow_the_jit
    all = 31
    walks_during_gc = 16
    infos = MODES.keys.to_h { [_1, ask_client("Client.describe", mode: _1)] }

    assert_equal({ interpreter: walks_during_gc, yjit: walks_during_gc, zjit: all },
                 infos.transform_values { _1[:guarantees] })
    assert_equal [:ok, ZJIT::Lens::VERSION, nil], infos[:zjit].values_at(:status, :release, :reason)
    assert_equal embedded_host? ? 2 : 1, infos[:zjit][:host]
    assert_equal all, ask_client("RubyVM::ZJIT.enable; Client.describe", mode: :interpreter)[:guarantees]
  end

  def test_switched_off_it_says_so
    info, walk = ask_client("[Client.describe, Client.walk]", env: { "ZJIT_LENS" => "off" })

    assert_equal [:inactive, "the lens is switched off", 0], info.values_at(:status, :reason, :guarantees)
    assert_equal [:inactive, []], walk.values_at(:status, :frames)
  end

  def test_a_signal_after_the_vm_has_ended_finds_it_inactive
    flags = lens_flags(:zjit, "test/zjit/walk/client.c")
    result = run_ruby("Client.walk_after_the_vm; exit 3", flags:)

    assert_equal ["inactive\n", 3], [result.out, result.status.exitstatus]
  end

  def test_each_frame_has_its_tier_and_why_it_is_interpreted
    hot, exited, exit, rescued = ask_client(<<~RUBY, mode: :zjit_stats)
      def inner(a)
        a + 1
        Client.keep if a == 7.5
        Integer("x") if a == 8
        Client.walk
      rescue ArgumentError
        Client.walk
      end
      def outer(a) = inner(a)
      i = 0
      hot = outer(1) while (i += 1) < 100
      [hot, outer(7.5), Client.kept_exit, outer(8)]
    RUBY

    assert_equal [["zjit", []], ["zjit", []], ["interpreter", []]], own_frames(hot, :tier, :flags)
    assert_equal ["cfunc", "none", "", 0], hot[:frames].first.values_at(:tier, :line_status, :path, :line)
    assert_equal [["interpreter", %w[exited]]] * 2, own_frames(exited, :tier, :flags).first(2)
    assert_equal ["Object#inner", 2, "exit_guard_type_failure"], exit
    assert_equal ["Object#inner", 7, 1, "interpreter"], own_frames(rescued, :label, :line, :first_line, :tier).first
  end

  def test_odd_names_come_back_byte_for_byte
    walk = ask_client(<<~'RUBY')
      eval(%(def größe = Client.walk), nil, "a\n<b>\xff.rb")
      Class.new { def nameless = größe }.set_temporary_name("a <fake> name").new.nameless
    RUBY

    assert_equal ["Object#größe", "a\n<b>\xff.rb"], walk[:frames][1].values_at(:label, :path)
    assert_equal "nameless", walk[:frames][2][:label]
  end
end
