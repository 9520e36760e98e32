# frozen_string_literal: true

require_relative "../test_helper"
require_relative "../support/oracle"

# The expected counts follow from each program's text.
class SitesTest < Minitest::Test
  include Oracle

  def test_each_line_of_a_loop_has_its_own_count
    run = record(<<~RUBY, flags: EAGER)
      def work(n)
        i = 0
        while i < n
          if i % 4 == 0
            $a = i
          else
            $b = i
          end
          i += 1
        end
      end
      3.times { work(4) }
      RubyVM::ZJIT.reset_stats!
      work(1000)
    RUBY
    lines = run.lines("zjit_insn_count")

    # Each assignment is two instructions, and the increment is four.
    assert_equal [2, 2 * 250, 2 * 750, 4 * 1000], [2, 5, 7, 9].map { lines[["Object#work", _1]] }
  end

  # ZJIT knows at compile time which of the two ways through `new` each of these takes.
  def test_the_lines_before_a_new_keep_their_counts
    run = record(<<~RUBY, flags: EAGER)
      def build
        a = 1
        b = 2
        Array.new
        a = 3
        b = 4
        Object.new
      end
      3.times { build }
      RubyVM::ZJIT.reset_stats!
      100.times { build }
    RUBY

    assert_equal [200] * 4, [2, 3, 5, 6].map { run.lines("zjit_insn_count")[["Object#build", _1]] }
  end

  def test_exits_and_fallbacks_name_their_method_and_line
    run = record(<<~RUBY, flags: EAGER)
      module Shop
        class Cart
          def add(a, b)
            a = a.itself
            a + b
          end

          def self.each_size(list)
            list.each do |item|
              item.public_method(:size).call
            end
          end
        end
      end
      cart = Shop::Cart.new
      5.times { cart.add(1, 2) }
      70.times { cart.add(1, 2.5) }
      5.times { Shop::Cart.each_size(["a"]) }
      30.times { Shop::Cart.each_size([[1]]) }
    RUBY

    assert_equal({ ["Shop::Cart#add", 5] => 70, ["block in Shop::Cart.each_size", 10] => 30 },
                 run.lines("exit_guard_type_failure").select { |(label, _), _| label.include?("Shop") })
    assert_equal ["#{tmpdir}/main.rb"], run.sites.select { _1["label"]&.include?("Shop") }.map { _1["path"] }.uniq
  end

  def test_a_method_that_cannot_be_compiled_is_counted_from_the_interpreter_and_from_jit_code
    run = assert_exact(<<~RUBY, flags: EAGER)
      def rescues(n)
        Integer("x")
      rescue ArgumentError
        n
      end
      def many(#{(1..600).map { "a#{_1} = 0" }.join(", ")}) = a1
      def caller_of_many = many
      50.times { rescues(it) }
      50.times { caller_of_many }
    RUBY
    failures = run.lines(/\Acompile_error_/)

    assert_equal [["Object#many", 6], ["Object#rescues", 1]], failures.keys.sort
    assert_equal run.stats["exit_compile_error"], failures.values.sum
  end

  def test_sites_can_be_asked_for_by_key_or_by_sum
    result = run_ruby!(<<~RUBY, flags: %w[--zjit-stats-quiet --zjit-call-threshold=2 -rzjit/lens -rjson])
      def add(a, b) = a + b
      5.times { add(1, 2) }
      RubyVM::ZJIT.reset_stats!
      add(1, 2.5)
      add(1, 2.5)
      exits, guards = ZJIT::Lens.sites(:side_exit_count), ZJIT::Lens.sites(:guard_type_count)
      puts JSON.generate([exits.map(&:to_h), guards.map(&:counter), exits[0].reason, ZJIT::Lens.sites(:unknown)])
    RUBY
    exits, guards, reason, unknown = result.json

    assert_equal [{ "counter" => "exit_guard_type_failure", "count" => 2, "label" => "Object#add",
                    "path" => "#{tmpdir}/main.rb", "line" => 1 }], exits
    assert_equal [["guard_type_count"], []], [guards, unknown]
    assert_match(/class|type/, reason)
  end

  def test_odd_names_stay_text
    run = record(<<~'RUBY', flags: EAGER)
      eval("define_method(:\"a\\\"b\") { |x| x + 1 }", binding, "<b>\"caf\xE9\"\n\e[31m.rb", -3)
      eval("def größe(x) = x + 1", binding, "größe.rb")
      ["a\"b", "größe"].each { |name| [1, 1, 1, 1, 1.5].each { send(name, it) } }
      print RubyVM::ZJIT.stats_string
    RUBY

    assert_includes run.sites.map { _1.values_at("path", "line") }, ["<b>\"caf\uFFFD\"\n\e[31m.rb", -3]
    assert_includes run.out, "<b>\"caf\uFFFD\"\\n\\u{1b}[31m.rb:-3\n"
    assert_includes run.out, "Object#größe  größe.rb:1"
  end
end
