# frozen_string_literal: true

require "rbconfig"

module Bench
  # One variant's process, which runs slices.rb.
  class Worker
    CORE = File.read("/proc/self/status")[/^Cpus_allowed_list:.*?(\d+)$/, 1]

    def initialize(variant, workload)
      @name = "#{workload} (#{variant.name})"
      command = ["taskset", "-c", CORE, RbConfig.ruby, *variant.flags, "#{__dir__}/slices.rb", workload, *variant.wrap]
      @pipe = IO.popen({ "ZJIT_LENS" => nil, **variant.env }, command, "r+")
    end

    # Waits for the warm-up.
    def checksum = @checksum ||= reply

    # CPU nanoseconds for that many iterations.
    def time(iterations)
      @pipe.puts(iterations)
      reply
    end

    def stop = @pipe.close

    private

    def reply = Integer(@pipe.gets || raise("#{@name} ended early"))
  end
end
