# The surprise redefines a method and a constant while JIT frames that depend on them are on the stack.
$VERBOSE = nil
LIMIT = 3

def one = [1].sum

def change(now)
  return unless now

  Object.const_set(:LIMIT, 4)
  Object.define_method(:one) { [2].sum }
end

def inner(now)
  change(now)
  one + LIMIT
end

def outer(now)
  inner(now) + one
end

def run = outer(false)

def surprise = outer(true)
