# frozen_string_literal: true

# Watches production/soak.rb for a crash, a hang, or memory that keeps growing: bin/bench soak --duration 1800
#
# ZJIT never frees code, so memory grows with each reload, with or without the lens. Code is therefore reloaded in the
# first half of the run, and all of the process's memory must stay flat in the second.
require "json"
require "tmpdir"
require_relative "../harness"

$stdout.sync = true
duration = 60
OptionParser.new("usage: bin/bench soak [OPTION...]") do |parser|
  parser.on("--duration SECONDS", /\A[1-9]\d*\z/, "How long to run (60)") { |seconds| duration = seconds.to_i }
end.parse!

PATIENCE = 180
MAX_GROWTH = 1.02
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
  command = [RbConfig.ruby, "--zjit-stats-quiet", "#{__dir__}/../production/soak.rb", folder, duration.to_s]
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

quarters = beats.group_by { |beat| (beat["seconds"] * 4 / duration).clamp(..3) }
third, last = quarters.values_at(2, 3).map { |quarter| Bench.median(quarter.map { |beat| beat["resident_mb"] }) }
puts format("Resident memory, median: %.1f MB in the third quarter, %.1f MB in the last.", third, last)
abort "FAIL: it grew by more than #{((MAX_GROWTH - 1) * 100).round}%" if last > third * MAX_GROWTH
