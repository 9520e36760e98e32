# frozen_string_literal: true

# Loaded by the programs of the profiler's tests.
require "json"

Warning[:experimental] = false

def answer(value) = puts(JSON.generate(value))
def cpu_ns = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :nanosecond)
def wall_ns = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)

# Uses this much CPU time, however busy the machine is.
def burn(ms)
  deadline = cpu_ns + (ms * 1_000_000)
  while cpu_ns < deadline
    i = 0
    i += 1 while i < 5000
  end
end

# A thread that is `stop?` may only be waiting for the GVL, with Ruby code still to run before it sleeps. Reading a
# file gives up the GVL, so such a thread has moved on by the second look.
def await_sleep(threads)
  look = -> { threads.map { File.read("/proc/self/task/#{_1.native_thread_id}/status").scan(/^State.*|.*ctxt.*/) } }
  Thread.pass until threads.all?(&:stop?) && (seen = look.call).all? { _1[0].include?("sleeping") } && seen == look.call
end

def labels(sample) = sample.frames.map(&:label)
def total_ms(samples) = samples.sum(&:weight_ns) / 1e6

# Milliseconds by what the block returns.
def ms_by(samples, &) = samples.group_by(&).transform_values { total_ms(_1) }

# The samples with this method anywhere on the stack.
def under(profile, label) = profile.samples.select { |sample| sample.frames.any? { _1.label == label } }
