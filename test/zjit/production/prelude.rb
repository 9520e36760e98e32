# frozen_string_literal: true

# Loaded before each program of these tests.
require "json"
require_relative "../../../benchmarks/support/libraries"

Libraries.use

def answer(value) = puts(JSON.generate(value))

# Once warm, each call with a Float is one side exit.
def double(number) = number + number
def warm_up = 100.times { double(1) }

def exits(count)
  index = 0
  double(1.0) while (index += 1) <= count
end

def spin(seconds)
  finish = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) + seconds
  nil while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < finish
end

def await
  sleep 0.01 until yield
end

def env_for(path, method = "GET") = { "REQUEST_METHOD" => method, "SCRIPT_NAME" => "", "PATH_INFO" => path }

def profiles(pattern = "out/*.zlens") = Dir[pattern].map { |path| ZJIT::Lens::Profile.load(path) }
def routes = profiles("out/requests-*").flat_map(&:samples).map { |sample| sample.tags[:route] }.uniq.sort
