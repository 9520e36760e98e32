# frozen_string_literal: true

# Watches production/soak.rb for a crash, a hang, or memory that keeps growing: bin/bench soak --duration 1800
#
# ZJIT frees nothing of reloaded code. Its machine code, and so the lens's copies, grow until they reach ZJIT's limit,
# which is set low enough for that to happen in the first half of the run. Its profiles of methods grow for ever. So
# what must level off is resident memory less the memory that ZJIT itself reports.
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
# A shorter run is still warming up, and its memory is shown but not judged.
JUDGED_FROM = 600
COLUMNS = %w[seconds requests reloads forks compactions samples dropped resident_mb zjit_mb lens_mb].freeze

def row(cells) = puts("| #{cells.join(" | ")} |")

Libraries.load_path
puts RUBY_DESCRIPTION, ""
row(COLUMNS)
row(COLUMNS.map { "---" })
beats = []
Dir.mktmpdir("zjit-lens-soak") do |folder|
  command = [RbConfig.ruby, *FLAGS, "#{__dir__}/../production/soak.rb", folder, duration.to_s]
  IO.popen(command, pgroup: true) do |pipe|
    shown = 0
    while pipe.wait_readable(PATIENCE) || abort("FAIL: no progress for #{PATIENCE} s")
      beats << JSON.parse(pipe.gets || break)
      next if beats.last["seconds"] < shown

      row(beats.last.values_at(*COLUMNS))
      shown += duration / 10.0
    end
  ensure
    Process.kill(:KILL, -pipe.pid) if $! # rubocop:disable Style/SpecialGlobalVars
  end
end
abort "FAIL: #{Process.last_status}" unless Process.last_status.success?

idle = COLUMNS.first(6).select { |column| beats.last[column].zero? }
abort "FAIL: there were no #{idle.join(", no ")}" if idle.any?
puts "", "No crash, no hang and no wrong response."
exit if duration < JUDGED_FROM

readings = beats.map { |beat| [beat["seconds"], beat["resident_mb"] - beat["zjit_mb"]] }
exit FlatMemory.flat?("Resident memory, less ZJIT's", readings)
