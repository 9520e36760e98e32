# frozen_string_literal: true

# Watches production/soak.rb for a crash, a hang, or memory that keeps growing: bin/bench soak --duration 1800
#
# ZJIT frees nothing of reloaded code. Its machine code, and so the lens's copies, grow until they reach ZJIT's limit,
# which is set low enough for that to happen early. Its profiles of methods grow for ever. So the same program runs
# beside it without the lens, and what must level off is the difference between the two after as many reloads.
require "json"
require "tmpdir"
require_relative "../harness"
require_relative "../support/flat_memory"

$stdout.sync = true
duration = 60
OptionParser.new("usage: bin/bench soak [OPTION...]") do |parser|
  parser.on("--duration SECONDS", /\A[1-9]\d*\z/, "How long to run (60)") { |seconds| duration = seconds.to_i }
end.parse!

PATIENCE = 180
FLAGS = %w[--zjit-stats-quiet --zjit-exec-mem-size=8].freeze
# Left alone, Ruby enlarges its heap until two thirds are free, at no set time, and more garbage then waits between
# collections. Collecting before the heap is full keeps that out of the figures, and leaves a leak no room to hide in.
STEADY_GC = { "RUBY_GC_MALLOC_LIMIT" => "8000000", "RUBY_GC_MALLOC_LIMIT_MAX" => "8000000" }.freeze
# A shorter run is still warming up, and its memory is shown but not judged.
JUDGED_FROM = 600
COLUMNS = %w[seconds requests reloads forks compactions samples dropped resident_mb heap_mb zjit_mb lens_mb].freeze

def row(cells) = puts("| #{cells.join(" | ")} |")

# Returns the program's reports, and shows ten of them.
def soak(lens, duration)
  beats = []
  Dir.mktmpdir("zjit-lens-soak") do |folder|
    command = [RbConfig.ruby, *FLAGS, "#{__dir__}/../production/soak.rb", folder, duration.to_s]
    IO.popen({ "ZJIT_LENS" => lens, **STEADY_GC }, command, pgroup: true) do |pipe|
      shown = 0
      while pipe.wait_readable(PATIENCE) || abort("FAIL: lens #{lens}: no progress for #{PATIENCE} s")
        beats << JSON.parse(pipe.gets || break)
        next if beats.last["seconds"] < shown

        row([lens, *beats.last.values_at(*COLUMNS)])
        shown += duration / 10.0
      end
    ensure
      Process.kill(:KILL, -pipe.pid) if $! # rubocop:disable Style/SpecialGlobalVars
    end
  end
  Process.last_status.success? ? beats : abort("FAIL: lens #{lens}: #{Process.last_status}")
end

Libraries.load_path
puts RUBY_DESCRIPTION, ""
row(["lens", *COLUMNS])
row(["---"] * (COLUMNS.size + 1))
beside = Thread.new { soak("off", duration) } if duration >= JUDGED_FROM
beats = soak("on", duration)

idle = COLUMNS.first(6).select { |column| beats.last[column].zero? }
abort "FAIL: there were no #{idle.join(", no ")}" if idle.any?
puts "", "No crash, no hang and no wrong response."
exit unless beside

with, without = [beats, beside.value].map { |own| own.to_h { |beat| beat.values_at("reloads", "resident_mb") } }
reloads = with.keys & without.keys
middle = without.fetch(reloads[reloads.size / 2])
FlatMemory.flat?("Resident memory without the lens", reloads.map { |count| [count, without[count]] })
FlatMemory.flat?("With it", reloads.map { |count| [count, with[count]] })
net = reloads.map { |count| [count, with[count] - (without[count] - middle)] }
exit FlatMemory.flat?("With it, less what Ruby alone grew by", net)
