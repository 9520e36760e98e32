# frozen_string_literal: true

require "net/http"
require_relative "libraries"
require_relative "native_gem"

# Puma on loopback, preforking and threaded, and wrk to load it.
class PumaServer
  Load = Data.define(:requests, :seconds, :failures)

  NIO4R_FLAGS = %w[HAVE_UNISTD_H HAVE_RB_IO_DESCRIPTOR EV_USE_EPOLL EV_STANDALONE].map { "-D#{_1}" }.freeze

  def self.load_path
    @load_path ||= [
      *NativeGem.load_path("puma", "puma", sources: "ext/puma_http11/*.c", feature: "puma/puma_http11"),
      *NativeGem.load_path("nio4r", "ruby-nio4r", sources: "ext/nio4r/*.c", feature: "nio4r_ext",
                                                  cflags: [*NIO4R_FLAGS, "-fno-strict-aliasing"]),
      *Libraries.load_path
    ]
  end

  # Debian 12's, which needs no newer C library than Debian 12 has.
  def self.wrk = @wrk ||= Tools.install(:debian, "wrk", "wrk/bookworm", "libluajit-5.1-2")

  # Puma's output goes to the file `log`.
  def initialize(rackup, log:, flags:, env: {}, workers: 2, threads: 4)
    @log = log
    @workers = workers
    puma = ["-rpuma/cli", "-e", "Puma::CLI.new(ARGV).run", "--", "--config", "-", "--environment", "production",
            "--bind", "tcp://127.0.0.1:0", "--workers", workers.to_s, "--threads", "#{threads}:#{threads}", "--preload"]
    includes = PumaServer.load_path.map { |folder| "-I#{folder}" }
    @pid = Process.spawn(env, RbConfig.ruby, *flags, *includes, *puma, rackup, %i[out err] => log, in: File::NULL)
    @waiter = Process.detach(@pid)
  end

  def log = File.read(@log, encoding: "UTF-8")

  # Waits until they have all booted.
  def worker_pids
    deadline = Time.now + 180
    until (pids = log.scan(/Worker \d+ \(PID: (\d+)\) booted/).flatten.map(&:to_i)).size >= @workers
      raise "Puma did not start:\n#{log}" if !@waiter.alive? || Time.now > deadline

      sleep 0.05
    end
    pids
  end

  def address = @address ||= worker_pids && log[%r{Listening on http://(127\.0\.0\.1:\d+)}, 1]

  def get(path, headers = {}) = Net::HTTP.new(*address.split(":"), nil).get(path, headers)

  def load(path, seconds:, connections: 8)
    wrk = PumaServer.wrk
    command = ["#{wrk}/usr/bin/wrk", "-t1", "-c#{connections}", "-d#{seconds}s", "--timeout=60s"]
    env = { "LD_LIBRARY_PATH" => Dir["#{wrk}/usr/lib/*-linux-gnu"].first }
    out = IO.popen(env, [*command, "http://#{address}#{path}"], &:read)
    requests, elapsed = out.match(/(\d+) requests in ([\d.]+)s/)&.captures || raise("wrk failed: #{out}")
    failures = out.lines.grep(/Socket errors|Non-2xx/).sum { |line| line[/:.*/].scan(/\d+/).sum(&:to_i) }
    Load.new(requests.to_i, elapsed.to_f, failures)
  end

  # The workers' CPU time, from the kernel's ticks of 10 ms.
  def cpu_seconds
    worker_pids.sum { |pid| File.read("/proc/#{pid}/stat").split(") ").last.split[11, 2].sum(&:to_i) } / 100.0
  end

  def resident_bytes = worker_pids.map { |pid| File.read("/proc/#{pid}/status")[/^VmRSS:\s*(\d+)/, 1].to_i * 1024 }

  # Stops it as a deploy would.
  def stop
    return unless @waiter.alive?

    Process.kill(:TERM, @pid)
    return if @waiter.join(60)

    Process.kill(:KILL, @pid, *worker_pids)
    raise "Puma did not stop:\n#{log}"
  end
end
