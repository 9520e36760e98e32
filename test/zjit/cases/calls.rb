# Every way into a method: direct, optional and keyword arguments, super, define_method, method_missing, send, C.
class Base
  def twice(a)
    a + a
  end
end

class Callee < Base
  attr_reader :size

  def initialize(size)
    @size = size
  end

  def twice(a)
    super + 1
  end

  def optional(a, b = 2)
    a + b
  end

  def keywords(a:)
    a + 1
  end

  def splat(*all)
    all.sum
  end

  define_method(:defined) do |a|
    twice(a)
  end

  def method_missing(_name, a)
    twice(a)
  end

  def self.build(size)
    new(size + 1)
  end
end

def run
  callee = Callee.build(2)
  total = callee.twice(callee.size)
  total += callee.optional(1)
  total += callee.optional(1, 3)
  total += callee.keywords(a: 1)
  total += callee.splat(1, 2)
  total += callee.defined(4)
  total += callee.missing(5)
  total += callee.send(:twice, 6)
  total += callee.method(:twice).call(7)
  total.to_s.center(9)
end
