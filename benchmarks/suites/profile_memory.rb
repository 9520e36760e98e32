# frozen_string_literal: true

# How resident memory grows while a steady workload is sampled at 20 kHz, in a process for each setting.
require_relative "../harness"

HZ = 20_000
STEPS = 5
STEP_SECONDS = 5

def resident_kb = File.read("/proc/self/status")[/^RssAnon:\s*(\d+)/, 1].to_i

def run(workload, seconds)
  stop = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) + seconds
  workload.call while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < stop
end

if defined?(ZJIT::Lens)
  workload = Workloads.load(ARGV[0])
  run(workload, STEP_SECONDS)
  before = resident_kb
  ZJIT::Lens.start(hz: HZ, timeline: ARGV[1] == "timeline") unless ARGV[1] == "not sampling"
  puts(Array.new(STEPS) { run(workload, STEP_SECONDS).then { resident_kb - before } })
  exit
end

per_step = HZ * STEP_SECONDS
rows = Bench.parse(ARGV, %w[rails]).workloads.product(["not sampling", "no timeline", "timeline"]).map do |setting|
  growth = IO.popen([RbConfig.ruby, "--zjit", "-rzjit/lens", __FILE__, *setting], &:read).split.map(&:to_i)
  [*setting, *growth, format("%.1f", (growth[-1] - growth[-3]) * 1024.0 / (per_step * 2))]
end
puts RUBY_DESCRIPTION, "Growth of resident memory in kB, after so many samples", ""
samples = (1..STEPS).map { |step| step * per_step }
Bench.print_table(["workload", "setting", *samples, "bytes a sample, last two steps"], rows)
