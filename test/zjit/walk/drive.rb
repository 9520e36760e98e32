# frozen_string_literal: true

# Runs a program of test/zjit/cases/ under the Recorder extension or a TracePoint, and prints the result, marshalled.
# A program defines `run`, and may define `surprise`, which is called once, at the end.
#
#   drive.rb step CASE STEPS     steps through whole runs until there have been that many steps
#   drive.rb bursts CASE STEPS   the same for a program whose runs are too long: bursts of steps spread over a run
#   drive.rb log CASE            one run, with every step kept
#   drive.rb sample CASE SECONDS
#   drive.rb trace CASE [plain]

how, path, amount = ARGV
# Without the interpreter's shortcuts, every operator is a C call that a TracePoint sees.
RubyVM::InstructionSequence.compile_option = { specialized_instruction: false } if amount == "plain"
# A trace needs every stack, not every round of a long loop.
source = how == "trace" ? File.read(path).gsub(/while i < [\d_]+;/, "while i < 2;") : File.read(path)
RubyVM::InstructionSequence.compile(source, path, path).eval

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

# ZJIT does not compile a running loop, so `run` is entered in the same way during the warm-up as afterwards.
slow = { "compaction" => 1, "thread_exit" => 1, "loop_vs_calls" => 31 }
warm_ups = slow.fetch(File.basename(path, ".rb"), 100)
run while (warm_ups -= 1) >= 0
has_surprise = respond_to?(:surprise, true)

result =
  case how
  when "trace"
    require_relative "trace"
    Trace.new.record do
      run
      surprise if has_surprise
    end
  when "step"
    steps = Integer(amount)
    GC.disable
    Recorder.step(1 << 40, 0) do
      run while Recorder.taken < steps
      surprise if has_surprise
    end
    { walks: Recorder.walks, events: Recorder.events }
  when "bursts"
    steps = Integer(amount)
    start = now
    run
    pause_ns = ((now - start) * 1e9 * 2000 / steps).to_i.clamp(20_000, 10_000_000)
    Recorder.step(steps, pause_ns) { run while Recorder.taken < steps }
    { walks: Recorder.walks }
  when "log"
    require_relative "accuracy"
    Recorder.log(300_000) { run }
    Accuracy.new(path, Recorder.walks, Recorder.events).shares
  when "sample"
    stop = now + Float(amount)
    Recorder.sample(20_000) { run while now < stop || Recorder.taken < 2000 }
    { walks: Recorder.walks }
  end
$stdout.binmode.write(Marshal.dump(result))
