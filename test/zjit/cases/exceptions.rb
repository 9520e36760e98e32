# Raising through JIT frames and C frames, into rescue and ensure bodies; retry; throw; a wrong arity.
def fail_at(depth)
  raise ArgumentError, "deep" if depth == 0

  fail_at(depth - 1) + 1
end

def note(count)
  count + 1
end

def guarded(tries)
  [1].each { fail_at(2) }
rescue ArgumentError
  tries = note(tries)
  retry if tries < 2
  tries
ensure
  note(0)
end

def cleaned_up
  fail_at(1)
ensure
  note(1)
end

def run
  total = guarded(0)
  begin
    cleaned_up
  rescue ArgumentError
    total = note(total)
  end
  catch(:done) do
    throw :done, note(total)
  end
end
