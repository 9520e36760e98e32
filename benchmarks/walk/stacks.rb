# frozen_string_literal: true

# Times every way of reading each stack: stacks.rb FOLDER ROUNDS MILLISECONDS [STACK...]
# Criterion writes to FOLDER/STACK/ROUND/, and FOLDER/STACK/frames gets the depth.

FOLDER, ROUNDS, MILLISECONDS, *STACKS = ARGV

def measure
  return unless (stack = Thread.current[:stack])

  Thread.current[:stack] = nil
  round = 0
  frames = time_walks("#{FOLDER}/#{stack}/#{round += 1}", MILLISECONDS.to_i) while round < ROUNDS.to_i
  File.write("#{FOLDER}/#{stack}/frames", frames)
end

def recurse(depth) = depth.zero? ? measure : recurse(depth - 1)

# Three frames a level: a method, a C method and a block.
def iterate(depth) = depth.zero? ? measure : 1.upto(1) { iterate(depth - 1) }

# From a helper in a partial.
def rails
  require_relative "../workloads"
  workload = Workloads.load("rails")
  RailsWorkload::ProductsController.helper(Module.new { def number_to_currency(...) = super.tap { measure } })
  -> { workload.call }
end

# Seven frames are there without any depth.
STACKS.each do |stack|
  program = { "10" => -> { recurse(3) }, "100" => -> { recurse(93) }, "1000" => -> { recurse(993) },
              "blocks" => -> { iterate(31) } }.fetch(stack) { rails }
  50.times { program.call }
  Thread.current[:stack] = stack
  program.call
end
