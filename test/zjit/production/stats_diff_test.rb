# frozen_string_literal: true

require_relative "helper"

class StatsDiffTest < Minitest::Test
  # `add` exits on its second line and its third.
  def program(first, second, padding: "", name: "add") = <<~RUBY
    #{padding}def #{name}(a, b)
      x = a + a
      b + b
    end
    eval("#{name}(1, 1);" * 50 + "#{name}(1.0, 1);" * #{first} + "#{name}(1, 1.0);" * #{second})
  RUBY

  def test_the_line_that_grew_is_named_and_fails_the_gate
    result = diff(record("a", program(500, 200)), record("b", program(500, 1500, padding: "\n")))
    assert_equal [1, ""], [result.status.exitstatus, result.err]
    assert_match(/^side exits +700 -> 2,000 \(\+185\.7%\)$/, result.out)
    assert_match(/^Grew by more than 10% and at least 100:\n(.*)\n +\w.* \[exit_guard_type_failure\]\n\n/, result.out)
    assert_includes result.out, "\n  200 -> 1,500 (+650.0%)  Object#add  #{tmpdir}/b/app.rb:4\n"
    assert_match(/^FAIL: 1 count grew/, result.out)
  end

  def test_moved_lines_and_another_checkout_are_no_change
    result = assert_success(diff(record("a", program(500, 200)), record("b", program(500, 200, padding: "\n" * 7))))
    assert_match(/\A(.* (\d+) -> \2\n){4}\nok: nothing grew/, result.out)
  end

  def test_a_count_must_pass_both_thresholds_and_shrinking_passes
    files = [record("a", program(1000, 0)), record("b", program(1200, 0))]
    { [] => 1, %w[--threshold 20] => 0, %w[--threshold 19.9%] => 1, %w[--min-count 201] => 0, %w[--min-count 200] => 1,
      %w[--threshold -1] => 2, %w[--threshold 1,5] => 2, %w[--min-count many] => 2 }.each do |options, status|
      assert_equal status, diff(*options, *files).status.exitstatus, options
    end
    assert_match(/^Shrank:\n  1,200 -> 1,000 \(-16\.7%\)  Object#add/, assert_success(diff(*files.reverse)).out)
  end

  def test_new_fallbacks_fail_and_odd_names_stay_text
    code = 'eval("def go(x) = x.to_s", nil, "a\n\e[2J\"b.rb"); eval("go(1);go(:a);go(nil);" * 200)'
    out = diff(record("a", "1"), record("b", code)).out
    assert_match(/^  0 -> \d+ \(new\)  Object#go  a\\n\\e\[2J"b\.rb:1\n.*\[send_fallback_\w+\]$/, out)
    refute_includes out, "\e"
  end

  def test_interrupts_are_left_out
    text = File.read(record("b", program(500, 0)))
    assert_equal 1, diff(record("a", program(0, 0)), "b.json").status.exitstatus
    assert_success diff("a.json", write_file("c.json", text.gsub("exit_guard_type_failure", "exit_interrupt")))
  end

  def test_templates_match_although_their_methods_are_named_anew
    names = %w[_app_views_a_html_erb__2318004871726512345_9120 _app_views_a_html_erb___4418004871726512345_880]
    assert_success diff(*names.map { |name| record(name, program(500, 0, name:)) })
  end

  def test_files_as_editors_and_shells_save_them
    path = record("a", program(500, 0))
    text = File.read(path)
    expected = assert_success(diff(path, path)).out
    marked = "\uFEFF#{text}"
    [marked, marked.encode("UTF-16LE"), text.gsub("\n", "\r\n"), JSON.pretty_generate(JSON.parse(text))]
      .each { |variant| assert_equal expected, assert_success(diff(path, write_file("saved.txt", variant))).out }
    piped = run_command("bash", "-c", '"$0" "$1" diff "$2" <(cat "$2")', RUBY, EXE, path)
    assert_equal expected, assert_success(piped).out
  end

  def test_a_file_that_cannot_be_compared_is_refused_with_the_cause
    good = record("a", program(5, 0))
    text = File.read(good)
    plain = run_ruby!("print ZJIT::Lens.stats_json", flags: %w[--zjit -rzjit/lens]).out
    File.truncate(huge = write_file("huge.json", ""), 1 << 30)
    {
      "is empty" => "", "cut short" => text[0, 900], "not JSON alone" => "warning: x\n#{text}",
      "not a zjit-lens" => "[]",
      "report for people" => "***ZJIT: Printing", "newer zjit-lens" => text.sub('"version":1', '"version":2'),
      "is not a site" => text.sub('"count":', '"count":-'), "lacks its" => text.sub('"sites"', '"places"')
    }.transform_values { |content| write_file("bad#{content.hash}.json", content) }.merge(
      "No such file" => "missing.json", "larger than 256 MiB" => huge,
      "ZJIT_LENS=off" => record("off", program(5, 0), env: { "ZJIT_LENS" => "off" }),
      "counters off" => write_file("plain.json", plain)
    ).each do |cause, path|
      result = diff(good, path)
      assert_equal [2, ""], [result.status.exitstatus, result.out], cause
      assert_match(/\Azjit-lens: .*#{Regexp.escape(path)}.*#{cause}.*\n\z/, result.err)
    end
  end

  private

  def diff(*arguments) = run_cli("diff", *arguments)

  def record(folder, code, **options)
    assert_success run_cli("stats", "-o", "#{folder}.json", "--", RUBY, write_file("#{folder}/app.rb", code), **options)
    "#{tmpdir}/#{folder}.json"
  end
end
