# frozen_string_literal: true

# What sampling costs a program with many threads, which pays at each handover of the GVL as well as at each sample.
require_relative "../harness"

exec("taskset", "-c", Bench::Worker::CORE, RbConfig.ruby, "--zjit", "-rzjit/lens", __FILE__) unless defined?(ZJIT::Lens)

HANDOVERS = 4000
ROUNDS = 15

def microseconds(&) = Bench.cpu_time(:float_microsecond, &)
def dive(depth, &) = depth.zero? ? yield : dive(depth - 1, &)
def fib(n) = n < 2 ? n : fib(n - 1) + fib(n - 2)

# Threads, each 100 frames deep, that pass a token round and do nothing else.
def ring(size)
  queues = Array.new(size + 1) { Queue.new }
  threads = queues.each_cons(2).map { |from, to| Thread.new { dive(100) { loop { to << from.pop } } } }
  yield -> { (HANDOVERS / size).times { queues.first.push(1).then { queues.last.pop } } }
  threads.each(&:kill).each(&:join)
end

# The median cost of `work` without a recording, and with one.
def pair(work, **options)
  rounds = Array.new(ROUNDS) do
    plain = microseconds(&work)
    recording = ZJIT::Lens.start(**options)
    work.call
    [plain, microseconds(&work)].tap { recording.discard }
  end
  rounds.transpose.map { Bench.median(_1) }
end

def start_and_stop(**options)
  nap = proc { sleep 0.002 }
  Bench.median(Array.new(ROUNDS) { microseconds { ZJIT::Lens.profile(**options, &nap) } - microseconds(&nap) }).round
end

columns = [20, 200].map do |size|
  column = {}
  ring(size) do |pass|
    [[:cpu, 101], [:wall, 101], [:wall, 1000]].each do |mode, hz|
      each = pair(pass, mode:, hz:).map { |time| time / HANDOVERS }
      column["a handover without and with #{mode} #{hz} Hz, us"] = format("%.1f, %.1f", *each)
    end
    plain, sampled = pair(-> { fib(30) }, mode: :wall, hz: 1000)
    column["one busy thread among idle ones, wall 1000 Hz"] = format("%.3fx", sampled / plain)
    column["start and stop, cpu, us"] = start_and_stop(mode: :cpu)
    column["start and stop, wall, us"] = start_and_stop(mode: :wall)
    column["start and stop, wall, one thread, us"] = start_and_stop(mode: :wall, threads: :current)
  end
  column
end
puts RUBY_DESCRIPTION, "CPU time, medians of #{ROUNDS}", ""
Bench.print_table(["", "20 threads", "200 threads"], [columns.first.keys, *columns.map(&:values)].transpose)
