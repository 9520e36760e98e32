# frozen_string_literal: true

# The long run: bin/ruby test/zjit/differential/run.rb FIRST_SEED COUNT. With COUNT 0 it prints that seed's program.
require_relative "batch"

abort "usage: #{$PROGRAM_NAME} FIRST_SEED COUNT" unless ARGV.size == 2
first, count = ARGV.map { Integer(_1) }
puts Differential::Generator.new(first).source if count.zero?

$stdout.sync = true
kinds = Hash.new(0)
(first...(first + count)).each_slice(100) do |seeds|
  threshold = [2, 1, 5, 30][seeds.first / 100 % 4]
  Differential::Batch.new(threshold:).findings(seeds).each do |finding|
    kinds[finding.kind] += 1
    puts "seed #{finding.seed}, call threshold #{threshold}, #{finding.kind}: #{finding.detail}"
  end
  puts "#{seeds.last - first + 1} programs, findings: #{kinds}"
end
exit kinds.except(:stock).empty?
