# frozen_string_literal: true

# What it costs to stop, export, report and compare a real recording, at 100,000 samples and at a million. Recording
# takes 100 s of CPU time. With a folder in KEEP, the files are left there.
require "tmpdir"
require_relative "../harness"

exec(RbConfig.ruby, "--zjit-stats-quiet", "-rzjit/lens", __FILE__, *ARGV) unless defined?(ZJIT::Lens)

HZ = 10_000
SIZES = [100_000, 1_000_000].freeze
FORMATS = %i[zlens html pprof firefox speedscope collapsed stackprof].freeze

def cpu_seconds = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID)
def milliseconds(&) = format("%.0f ms", Bench.cpu_time(:float_millisecond, &))

# Elapsed time from the start of navigation until the flame graph is laid out, in headless Chromium.
def time_to_draw(page)
  return "no chromium" unless system("chromium", "--version", %i[out err] => File::NULL)

  probe = "<script>document.body.offsetHeight; document.title = `drawn in ${performance.now().toFixed()} ms`</script>"
  File.write(timed = "#{page}.timed.html", File.read(page) + probe)
  flags = %w[--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --dump-dom]
  flags << "--no-sandbox" if Process.euid.zero?
  Dir.mktmpdir do |home|
    command = ["chromium", *flags, "--user-data-dir=#{home}", "file://#{timed}"]
    IO.popen(command, err: File::NULL, &:read)[/drawn in (\d+ ms)/, 1]
  end
end

def measure(recording, folder)
  profile = nil
  row = { "stop" => milliseconds { profile = recording.stop } }
  FORMATS.each do |format|
    path = "#{folder}/#{profile.sample_count}.#{format}"
    row["write #{format}"] = "#{milliseconds { profile.write(path, format:) }}, #{File.size(path) / 1000} kB"
  end
  row.merge("open the page" => time_to_draw("#{folder}/#{profile.sample_count}.html"),
            "load" => milliseconds { ZJIT::Lens::Profile.load("#{folder}/#{profile.sample_count}.zlens") },
            "merge with itself" => milliseconds { ZJIT::Lens::Profile.merge([profile, profile]) },
            "report" => milliseconds { profile.report },
            "report --method" => milliseconds { profile.report(method: "") },
            "diff" => milliseconds { profile.diff(profile) },
            "exit_costs" => milliseconds { profile.exit_costs },
            "samples" => milliseconds { profile.samples },
            "sample count" => profile.sample_count)
end

workloads = Bench.parse(ARGV, %w[rails liquid rouge kramdown]).workloads.map { Workloads.load(_1).tap(&:warm_up) }
Dir.mktmpdir do |scratch|
  recordings = SIZES.map { ZJIT::Lens.start(hz: HZ, timeline: true) }
  began = cpu_seconds
  columns = SIZES.zip(recordings).map do |size, recording|
    workloads.each(&:call) while cpu_seconds - began < size / HZ
    { "recording" => "#{size / HZ} s", **measure(recording, ENV.fetch("KEEP", scratch)) }
  end
  puts RUBY_DESCRIPTION, "CPU time; #{workloads.map(&:name).join(", ")} at #{HZ} Hz with a timeline", ""
  rows = [columns.first.keys, *columns.map(&:values)].transpose
  Bench.print_table(["", *SIZES.map { "#{_1} samples" }], rows)
end
