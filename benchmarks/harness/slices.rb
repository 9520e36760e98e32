# frozen_string_literal: true

# A worker's program: warms a workload up, then answers each count of iterations with the CPU time that they took.
require_relative "../workloads"

name, wrap = ARGV
workload = Workloads.load(name)
checksum = workload.checksum(Workloads::WARM_UP)
workload.warm_up
GC.start
wrap = wrap ? TOPLEVEL_BINDING.eval(wrap) : ->(&slice) { slice.call }

$stdout.sync = true
puts checksum
$stdin.each_line do |line|
  iterations = Integer(line)
  elapsed = nil
  wrap.call do
    start = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID, :nanosecond)
    iterations.times { workload.call }
    elapsed = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID, :nanosecond) - start
  end
  puts elapsed
end
