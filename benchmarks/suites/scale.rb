# frozen_string_literal: true

# Whether the counters' interfaces grow faster than the code: 1,000 and 10,000 compiled methods, and one huge method.
require "json"
require "rbconfig"
require_relative "../harness"

def milliseconds(&) = Bench.cpu_time(:float_millisecond, &)

# Compiles `count` methods of `lines` lines, each of which then takes an exit.
def compile(prefix, count, lines)
  count.times do |n|
    body = "a = a.odd? ? a + LIMIT : [a, #{n}].first - 1\n" * lines
    Object.class_eval("def #{prefix}#{n}(a)\n#{body}end", "#{prefix}#{n / 20}.rb") # rubocop:disable Style/EvalWithLocation
    [1, 2, 3, 2**70].each { send(:"#{prefix}#{n}", _1) }
  end
end

def measure(count, lines)
  Object.const_set(:LIMIT, 1)
  times = { "ZJIT's own compilation" => milliseconds { compile("early", count / 2, lines) } * 2 }
  times["require, with half of them compiled"] = milliseconds { require "zjit/lens" }
  times["compilation with the lens"] = milliseconds { compile("late", count / 2, lines) } * 2
  times["first stats"] = milliseconds { RubyVM::ZJIT.stats }
  times["stats"] = milliseconds { RubyVM::ZJIT.stats }
  %i[sites stats_json openmetrics].each { |name| times[name] = milliseconds { ZJIT::Lens.public_send(name) } }
  times["stats_string"] = milliseconds { RubyVM::ZJIT.stats_string }
  times["GC.compact"] = milliseconds { GC.compact }
  times["invalidating all"] = milliseconds { Object.send(:remove_const, :LIMIT) }
  times["first Ractor"] = milliseconds { Ractor.new { nil }.join }
  times["stats with Ractors"] = milliseconds { RubyVM::ZJIT.stats }
  raise "a function was skipped" if RubyVM::ZJIT.stats(:lens_skipped_function_count).positive?

  times.merge("reset_stats!" => milliseconds { RubyVM::ZJIT.reset_stats! })
end

if ARGV.first == "--child"
  puts JSON.generate(measure(*ARGV.drop(1).map { Integer(_1) }))
else
  sizes = [[1000, 2], [10_000, 2], [2, 100], [2, 1000]]
  flags = %w[-W0 --zjit-stats-quiet --zjit-call-threshold=3 --zjit-mem-size=1024]
  columns = sizes.map { JSON.parse(IO.popen([RbConfig.ruby, *flags, __FILE__, "--child", *_1.map(&:to_s)], &:read)) }
  puts "| CPU ms | #{sizes.map { |count, lines| "#{count} methods of #{lines} lines" }.join(" | ")} |", "#{"|---" * 5}|"
  columns.first.each_key { |name| puts "| #{name} | #{columns.map { format("%.1f", _1[name]) }.join(" | ")} |" }
end
