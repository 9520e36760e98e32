# Threads that start, block, hand over the GVL and end.
def work(a)
  a * 2 + 1
end

def serve(requests, replies)
  replies << work(requests.pop)
end

def run
  requests = Queue.new
  replies = Queue.new
  threads = Array.new(2) do
    Thread.new do
      serve(requests, replies)
    end
  end
  2.times do |index|
    requests << work(index)
    replies.pop
  end
  threads.each(&:join)
end
