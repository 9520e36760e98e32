# Blocks from Ruby and from C, nested, as procs and lambdas, and left early.
def each_twice
  yield 1
  yield 2
end

def call_it(&block)
  block.call(3)
end

def find_early(list)
  list.each do |item|
    return item if item > 1
  end
end

def run
  total = 0
  each_twice do |a|
    2.times do |b|
      total += a + b
    end
  end
  call_it { |a| total += a }
  double = ->(a) { a * 2 }
  total += [1, 2].map(&double).sum
  total += (1..3).each_slice(2).map { |pair| pair.size + 1 }.sum
  each_twice { |a| break a + 1 }
  total + find_early([1, 2, 3])
end
