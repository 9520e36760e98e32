# frozen_string_literal: true

# What the middleware adds to a request, around an app that does nothing.
require "tmpdir"
require "zjit/lens"
require_relative "../harness"

RubyVM::ZJIT.enable(stats: true)
APP = ->(_env) { [200, {}, []] }

# The process's CPU microseconds for each request, so with the share of the thread that writes profiles.
def time(app, requests)
  total = Bench.cpu_time(:float_microsecond) do
    requests.times { app.call({ "REQUEST_METHOD" => "GET", "SCRIPT_NAME" => "", "PATH_INFO" => "/products/3" }) }
    # As a server's threads do whenever they wait for the network.
    Thread.pass
  end
  total / requests
end

puts RUBY_DESCRIPTION, "CPU time over the bare app's: median (range) of 30 paired batches", "",
     "| request | added, us |", "|---|---|"
output = Dir.mktmpdir("zjit-lens-bench")
# Registered first, so it runs after the last profiles are written.
at_exit { FileUtils.rm_rf(output) }
{
  "counted" => [{}, 20_000],
  "counted, with a callback, not sampled" => [{ sample_rate: 1e-9, on_request: ->(_env, counts) { counts } }, 20_000],
  "sampled" => [{ sample_rate: 1 }, 200],
  "counted, not sampled, continuous at 101 Hz" => [{ sample_rate: 1e-9, continuous: true }, 20_000]
}.each do |name, (options, requests)|
  middleware = ZJIT::Lens::Middleware.new(APP, output:, **options)
  added = Array.new(32) { time(middleware, requests) - time(APP, requests) }.drop(2)
  puts format("| %s | %.2f (%.2f-%.2f) |", name, Bench.median(added), *added.minmax)
end
