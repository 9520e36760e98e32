# frozen_string_literal: true

# Runs each program in a process of its own, and leaves what it computed, counted and was seen doing in PROGRAM.NAME.
# Usage: worker.rb NAME PROGRAM...
name, *programs = ARGV
$VERBOSE = nil

programs.each do |path|
  child = fork do
    GC.disable
    # A program that a fault has sent into a loop ends, and leaves no file.
    Process.setrlimit(:CPU, 20)
    # Before ZJIT is on, so that the profiler's own Ruby code warms nothing up.
    recording = ZJIT::Lens.start(hz: 10_000) if ENV["ZJIT_LENS"] == "on"
    RubyVM::ZJIT.enable unless name == "interpreter"
    value = TOPLEVEL_BINDING.eval(File.read(path), "program.rb")
    stats = RubyVM::ZJIT.stats&.reject { |_, count| count.zero? }
    profile = recording&.stop
    stacks = profile&.samples&.map(&:frames)&.uniq(&:object_id)
    stacks = stacks&.map { |frames| frames.map { [_1.label, _1.path, _1.line] } }
    File.binwrite("#{path}.#{name}", Marshal.dump([value.inspect, stats, stacks]))
    exit!(0)
  end
  Process.wait(child)
end
