# frozen_string_literal: true

# What reading the counters costs, against Ruby's own methods in the same process.
require_relative "../harness"

unless defined?(ZJIT::Lens)
  Bench.parse(ARGV, %w[rails matrix]).workloads.each do |name|
    system(RbConfig.ruby, "--zjit-stats-quiet", "-rzjit/lens", __FILE__, name, exception: true)
  end
  exit
end

def microseconds(count, &) = Bench.cpu_time(:float_microsecond) { count.times(&) } / count

# Each method's median time for a call. The methods take turns.
def compare(methods, *args, count:, rounds: 15)
  Array.new(rounds) { methods.map { |method| microseconds(count) { method.call(*args) } } }
       .transpose.map { Bench.median(_1) }
end

def both(name) = RubyVM::ZJIT.method(name).then { [_1.super_method, _1] }
def row(name, stock, lens) = puts(format("| %s | %.2f | %.2f | %.1f |", name, stock, lens, stock / lens))

Workloads.load(ARGV[0]).warm_up
keys = both(:stats).first.call.keys
puts "", "#{ARGV[0]}: #{RubyVM::ZJIT.stats(:compiled_iseq_count)} methods, #{keys.size} keys", "",
     "| read | stock, us | lens, us | times faster |", "#{"|---" * 4}|"
row "stats", *compare(both(:stats), count: 10)

times = keys.to_h { |key| [key, compare(both(:stats), key, count: 20, rounds: 5)] }
row "stats(key), mean of all keys", *times.values.transpose.map { _1.sum / _1.size }
%i[side_exit_count dynamic_send_count compiled_iseq_count zjit_insn_count].each { row "stats(:#{_1})", *times[_1] }
short = times.select { |_, (stock, lens)| stock < 2 * lens }
puts "", "Less than twice as fast, #{short.size} keys: " \
         "#{short.map { |key, (stock, lens)| format("%s %.1f", key, stock / lens) }.join(", ")}"

{ "stats_string" => RubyVM::ZJIT.method(:stats_string), "sites" => ZJIT::Lens.method(:sites),
  "stats_json" => ZJIT::Lens.method(:stats_json) }.each do |name, method|
  puts format("%s: %.2f ms", name, compare([method], count: 1).first / 1000)
end
