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
def request
  return @workload.call if @workload

  require_relative "../workloads"
  @workload = Workloads.load("rails")
  RailsWorkload::ProductsController.helper(Module.new { def number_to_currency(...) = super.tap { measure } })
end

# Five frames are there at any depth: this file, `run`, the last level, `measure` and `time_walks`.
def run(stack)
  case stack
  when "rails" then request
  when "blocks11" then iterate(2)
  when "blocks101" then iterate(32)
  else recurse(stack.to_i - 5)
  end
end

while (stack = STACKS.shift)
  50.times { run(stack) }
  Thread.current[:stack] = stack
  run(stack)
end
