# frozen_string_literal: true

# A day in the shop, without a server: customers, then a crawler, then more customers.
require_relative "shop"

def visit(path, requests)
  start = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID, :float_millisecond)
  requests.times { Shop.call("PATH_INFO" => path) }
  elapsed = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID, :float_millisecond) - start
  puts format("%-8s %5.2f ms a request", path, elapsed / requests)
end

visit("/deals", 100)
visit("/sitemap", 1)
visit("/deals", 100)
