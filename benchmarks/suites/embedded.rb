# frozen_string_literal: true

# What the patch-set costs in time and code, without the gem. With ZJIT_LENS=off a patched Ruby generates stock code.
require_relative "../harness"
require_relative "../../lib/zjit/lens/support"

unless ZJIT::Lens::Support.patched?
  puts "skipped: set RUBY to a Ruby that was built with the patch-set"
  exit
end

variants = [
  Bench::PLAIN,
  Bench::Variant.new(name: "stock --zjit-stats", flags: %w[--zjit-stats-quiet], env: { "ZJIT_LENS" => "off" }),
  Bench::Variant.new(name: "lens --zjit", flags: %w[--zjit]),
  Bench::Variant.new(name: "lens --zjit-stats", flags: %w[--zjit-stats-quiet])
]
workloads = Bench.compare(*variants).map(&:workload) & Workloads::REAL

puts "", "Code size against --zjit, after the warm-up: #{variants.drop(1).map(&:name).join(", ")}"
ratios = workloads.map do |name|
  program = "Workloads.load(ARGV[0]).warm_up; p RubyVM::ZJIT.stats(:code_region_bytes)"
  plain, *others = variants.map do |variant|
    command = [RbConfig.ruby, *variant.flags, "-r#{File.expand_path("../workloads", __dir__)}", "-e", program, name]
    Integer(IO.popen({ "ZJIT_LENS" => nil, **variant.env }, command, &:read))
  end
  others.map { _1.fdiv(plain) }.tap { |row| puts name.ljust(16) + row.map { format("%7.3f", _1) }.join }
end
puts "geometric mean".ljust(16) + ratios.transpose.map { format("%7.3f", Bench.geometric_mean(_1)) }.join
