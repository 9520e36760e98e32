# frozen_string_literal: true

require_relative "../test_helper"
require_relative "../support/profiler"
require_relative "../../../benchmarks/support/stackprof"

# Each export goes to its real reader, which must find the samples that Profile#samples has.
class ProfilerExportsTest < Minitest::Test
  include ProfilerHelper

  # Leaves in three tiers, one with an odd name and an odd caller, and a recursive caller.
  LABELS = ["Object#hot", "Object#exiting", "Object#nested", "Object#odd_path", ODD_LABEL].freeze

  def test_pprof
    pprof = Dir["#{tool(:debian, "pprof", "golang-1.24-go")}/usr/lib/go-*/pkg/tool/*/pprof"].first
    counts = export_example("out.pb.gz")
    read = ->(*flags) { assert_success(run_command(pprof, "-symbolize=none", *flags, "out.pb.gz", chdir: tmpdir)).out }
    top = read.call("-top", "-sample_index=samples", "-nodefraction=0")
    LABELS.each do |label|
      assert_equal counts[label],
                   top.match(/^ *(\d+) +\S+% +\S+% +(\d+) +\S+% +#{Regexp.escape(label)}$/).captures.map(&:to_i)
    end
    assert_match(/Object#exiting \S+main.rb:13$/, read.call("-top", "-lines"))
    assert_match(/job: .*a "b"\n<i>.*tier: .*zjit/m, read.call("-tags"))
  end

  def test_firefox_profiler
    counts = export_example("out.json")
    env = { "PROFILER_CLI_SESSION_DIR" => tmpdir, "PROFILER_CLI_NO_SYMBOLICATE" => "1" }
    cli = ->(*arguments) { run_node("#{viewers}/bin/profiler-cli", *arguments, "--session", "test", env:) }
    # On a busy machine `load` stops waiting for its daemon, which starts all the same.
    cli.call("load", "out.json")
    listed = 100.times.lazy.map { cli.call("thread", "list", "--json") }.find { _1.status.success? }
    found = listed.json["threads"].flat_map do |thread|
      cli.call("thread", "functions", "--thread", thread["threadHandle"], "--limit", "100", "--json").json["functions"]
    end
    LABELS.each do |label|
      function = found.find { _1["name"] == label || _1["name"].start_with?("#{label} ") }
      assert_equal counts[label], function.values_at("selfSamples", "totalSamples"), label
    end
  ensure
    run_node("#{viewers}/bin/profiler-cli", "stop", "test", env:) if listed
  end

  def test_speedscopes_schema
    counts = export_example("out.speedscope.json")
    assert_success run_node("-e", <<~JS)
      const validate = new (require("ajv"))({ strict: false }).compile(require("speedscope/dist/release/file-format-schema.json"));
      if (!validate(require("./out.speedscope.json"))) throw new Error(JSON.stringify(validate.errors));
    JS
    file = JSON.load_file("#{tmpdir}/out.speedscope.json")
    own = Hash.new(0)
    file["profiles"].each do |profile|
      profile["events"].each_cons(2).with_object([]) do |(event, following), open|
        event["type"] == "O" ? open.push(event["frame"]) : assert_equal(open.pop, event["frame"])
        own[file.dig("shared", "frames", open.last, "name")] += following["at"] - event["at"] if open.any?
      end
    end
    LABELS.each { assert_equal counts[_1][0] * 500_000, own[_1], _1 }
  end

  def test_speedscope_itself
    export_example("out.speedscope.json")
    write_file("load.js",
               "speedscope.loadFileFromBase64('out', '#{[File.binread("#{tmpdir}/out.speedscope.json")].pack("m0")}')")
    url = "file://#{viewers}/lib/node_modules/speedscope/dist/release/index.html#localProfilePath=#{tmpdir}/load.js"
    assert_match(/CPU profile: \d+ samples at 2000 Hz/, browse(url, <<~JS))
      await page.waitForFunction(() => document.title.includes("samples"));
      return page.title();
    JS
  end

  def test_flamegraph_pl
    script = "#{tool(:"debian-source", "stackprof", "ruby-stackprof")}/vendor/FlameGraph/flamegraph.pl"
    counts = export_example("out.folded")
    drawn = assert_success(run_command("perl", script, "--minwidth=0", "out.folded", chdir: tmpdir))
    assert_empty drawn.err
    boxes = drawn.out.scan(/<title>(.*) \(([\d,]+) samples/).map { |name, count| [name, count.delete(",").to_i] }
    ["Object#hot", "Object#exiting", ODD_LABEL].each do |label|
      assert_equal counts[label][1], boxes.sum { |title, count| title.start_with?(label[/[^"]*/]) ? count : 0 }, label
    end
  end

  def test_stackprof
    command = "#{tool(:"debian-source", "stackprof", "ruby-stackprof")}/bin/stackprof"
    counts = export_example("out.dump")
    command = [RUBY, *installing { Stackprof.flags }, command, "out.dump"]
    read = ->(*flags) { assert_success(run_command(*command, *flags, chdir: tmpdir)).out }
    text = read.call("--text", "--limit", "100")
    LABELS.each do |label|
      total, own = text.match(/^ *(\d+) +\(\S+\) +(\d+) +\(\S+\) +#{Regexp.escape(label)}$/).captures
      assert_equal counts[label], [own.to_i, total.to_i]
    end
    assert_match(/\| +13 +\| +i \+= 1 while i < n/, read.call("--method", "exiting"))
    assert_match(/Object#nested;Object#hot \d+$/, read.call("--stackcollapse"))
    frames = JSON.parse(read.call("--json"))["frames"].values
    assert_equal %w[file name samples total_samples], frames.find { _1["name"] == ODD_LABEL }.keys.sort - ["edges"]
    assert_empty(frames.flat_map(&:values).grep({}))
    %w[--callgrind --files --json --d3-flamegraph].each { assert_includes read.call(_1), "main.rb" }
  end

  def test_the_terminal_report_keeps_odd_names_as_text
    export_example("copy.zlens")
    report = assert_success(run_cli("report", "copy.zlens", "-n", "100")).out
    assert_includes report, ODD_LABEL.sub("\n", "\\n")
    assert_includes report, "odd \"dir\"/<b>\\u{1b}[31m\uFFFD.rb:1"
    assert_equal File.binread("#{tmpdir}/example.zlens"), File.binread("#{tmpdir}/copy.zlens")
  end
end
