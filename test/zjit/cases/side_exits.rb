# Warm with Integers. The surprise fails guards deep in direct calls, and makes a first call through a stub.
def add(a, b)
  a + b
end

def middle(a)
  add(a, 1) + add(2, 3)
end

def rare(a)
  add(a, 2) + 1
end

def outer(a, branch)
  total = middle(a)
  total += rare(1) if branch
  total + middle(1)
end

def run = outer(1, false)

def surprise
  outer(1.5, false)
  outer(1 << 62, false)
  outer(1, true)
  outer(1, true)
end
