# Fibers that start, switch, nest and end.
def produce(a)
  Fiber.yield(a + 1)
end

def consume(fiber)
  fiber.resume + 1
end

def run
  inner = Fiber.new do
    produce(1)
    produce(2)
  end
  outer = Fiber.new do
    produce(consume(inner))
    consume(inner)
  end
  consume(outer)
  consume(outer)
  inner.resume
end
