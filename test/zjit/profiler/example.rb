# frozen_string_literal: true

# Records example.zlens, with every tier, a side exit, odd names and two threads. Answers the self and total samples of
# each label, from Profile#samples, for the readers of exports to agree with.
def hot(n)
  i = 0
  i += 1 while i < n
end

def exiting(x, n)
  y = x + 1
  i = 0
  i += 1 while i < n
  y
end

def nested(depth) = depth.zero? ? hot(20_000_000) : nested(depth - 1)

# Only a C method can have any name at all, and only `eval` any path.
Native.define_compute(ARGV.fetch(0))
eval("def odd_path = Native.send(ARGV[0], :compute, 30)", nil, "odd \"dir\"/<b>\e[31m\xFF.rb", 1) # rubocop:disable Style/EvalWithLocation

100.times { [hot(1), exiting(1, 1)] }
profile = ZJIT::Lens.profile(hz: 2000, out: "example.zlens") do
  worker = Thread.new { ZJIT::Lens.with_tags(job: "a \"b\"\n<i>") { odd_path } }
  worker.name = "worker <u>"
  worker.join
  exiting(1.5, 4_000_000)
  nested(3)
end

# The exports show the other states as frames of their own.
own = profile.samples.select { %i[running blocked].include?(_1.state) }.map { _1.frames[0].label }.tally
total = profile.samples.flat_map { labels(_1).uniq }.tally
answer(total.map { |label, count| [label, own.fetch(label, 0), count] })
