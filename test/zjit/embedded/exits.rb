# frozen_string_literal: true

# Takes one kind of side exit after another. Each method is compiled for its first arguments, and exits on its last.
BIG = (2**62) - 1

# An object whose shape depends on its argument.
class Box
  attr_reader :value

  def initialize(padded)
    @padding = 0 if padded
    @value = 1
  end
end

def add(a) = a + 1
def subtract(a) = a - 2
def multiply(a) = a * 2
def shift(a) = a << 2
def divide(a) = 7 / a
def modulo(a) = 7 % a
def read(box) = box.value
def pop(array) = array.pop
def byte(index) = "ab".getbyte(index)
def text(object) = object && "<#{object}>"
def largest(a) = [a, 1].max
def once(a) = /#{a}/o
def down(a) = a.zero? ? 0 : down(a - 1)
def pass(&) = 1.then(&)
def pass_on(block) = block ? pass(&block) : pass { 1 }

def first_of_pair(array)
  first, = array
  first
end

def replace(again, &block)
  binding.local_variable_get(:block) if again
  1.then(&block)
end

def swap(again) = replace(again) { 1 }

[
  [:add, 1, BIG], [:add, 1, 1.5], [:subtract, 1, -BIG], [:multiply, 1, BIG], [:shift, 1, BIG], [:divide, 1, 0],
  [:modulo, 1, 0], [:read, Box.new(false), Box.new(true)], [:pop, [], [].freeze], [:byte, 0, 9], [:byte, 0, -9],
  [:text, nil, []], [:largest, 1, 2], [:once, 1, 2], [:down, 1, -1],
  [:pass_on, nil, :to_s], [:swap, false, true], [:first_of_pair, [1], []]
].each do |name, usual, odd|
  3.times { send(name, usual) }
  send(name, odd)
rescue ZeroDivisionError, FrozenError, SystemStackError => e
  p e.class
end
