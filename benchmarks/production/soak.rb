# frozen_string_literal: true

# The Rails workload under all that endangers the lens at once: threads that come and go, fork, compaction, code
# reloading, and sampling at 10 kHz. It checks every response, and prints its progress as lines of JSON.
# With ZJIT_LENS=off it samples nothing, and shows what Ruby does alone.
require "json"
require "zjit/lens"
require_relative "../workloads"

Workloads.load("rails")
Libraries.use "zeitwerk", "active_support/concurrency/share_lock"
# With text that is not ASCII, `titleize` meets a fault of Ruby's compaction (docs/safety.md), with or without the lens.
RailsWorkload::PRODUCTS.each { |product| product["title"] = product["title"].tr("é", "e") }

class Soak
  HZ = 10_000
  THREADS = 4
  LENS = ENV["ZJIT_LENS"] != "off"
  PATHS = %w[/products /products.json?limit=5 /products/3].freeze

  def initialize(folder)
    @folder = folder
    @counts = %i[requests reloads forks samples dropped].to_h { |name| [name, 0] }
    @expected = PATHS.to_h { |path| [path, RailsWorkload.get(path)] }
    @lock = ActiveSupport::Concurrency::ShareLock.new
    profiling = { output: "#{folder}/out", max_bytes: 2_000_000, continuous: true, hz: HZ, every: 2, sample_rate: 0.05 }
    @app = LENS ? ZJIT::Lens::Middleware.new(RailsWorkload::Application, **profiling) : RailsWorkload::Application
    Dir.mkdir("#{folder}/app")
    @loader = Zeitwerk::Loader.new.tap { |loader| loader.push_dir("#{folder}/app") }.tap(&:enable_reloading)
    @loader.setup
  end

  def run(duration)
    GC.auto_compact = Thread.abort_on_exception = $stdout.sync = true
    start = now
    reload
    @recording = ZJIT::Lens.start(mode: :wall, hz: HZ, timeline: false) if LENS
    clients = Array.new(THREADS) { Thread.new { Thread.new { 10.times { locked_request } }.join until @is_over } }
    %i[reload compact fork_worker read_counters].cycle.with_index do |disturbance, step|
      # Long enough for ZJIT to compile the new code.
      goal = @counts[:requests] + 50
      sleep 0.05 while @counts[:requests] < goal
      send(disturbance)
      report(now - start)
      break if step >= 3 && now - start > duration
    end
    @is_over = true
    clients.each(&:join)
  end

  private

  def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

  def locked_request = @lock.sharing { request }

  def request
    path = PATHS[(@counts[:requests] += 1) % PATHS.size]
    status, headers, body = @app.call(env = Rack::MockRequest.env_for(path))
    text = body.to_enum.to_a.join.tap { body.close }
    return if [status, headers["version"], text] == [200, @counts[:reloads].to_s, @expected[path]]

    raise "#{path} gave #{status}, #{headers}: #{env["action_dispatch.exception"]&.full_message || text}"
  end

  # As Rails does it: Zeitwerk replaces the classes, and routes and templates are made anew.
  def reload
    @lock.exclusive do
      File.write("#{@folder}/app/products_controller.rb", <<~RUBY)
        class ProductsController < RailsWorkload::ProductsController
          after_action { headers["version"] = version.to_s }
          private def version = #{@counts[:reloads] += 1}
        end
      RUBY
      @loader.reload
      @loader.eager_load
      ActionView::LookupContext::DetailsKey.clear
      RailsWorkload::Application.routes.draw { resources :products, only: %i[index show] }
    end
  end

  # With auto-compaction on, each major collection compacts.
  def compact = GC.start

  def fork_worker
    pid = fork do
      20.times { request }
      compact
      exit!(!LENS || @recording.stop.sample_count.positive?)
    end
    raise "a forked worker ended with #{Process.last_status}" unless Process.wait2(pid).last.success?

    @counts[:forks] += 1
  end

  def read_counters
    ZJIT::Lens.openmetrics
    RubyVM::ZJIT.stats_string
    RubyVM::ZJIT.reset_stats!
  end

  def count_samples
    profile = @recording.rotate
    @counts[:samples] += profile.sample_count
    @counts[:dropped] += profile.dropped.values.sum
    raise "the lens skipped a function" unless RubyVM::ZJIT.stats(:lens_skipped_function_count).zero?
  end

  def report(seconds)
    count_samples if LENS
    stats = RubyVM::ZJIT.stats
    resident = File.read("/proc/self/status")[/^VmRSS:\s*(\d+)/, 1].to_i * 1024
    lens = stats.values_at(:lens_code_bytes, :lens_table_bytes).compact.sum
    heap = GC.stat(:heap_allocated_pages) * GC::INTERNAL_CONSTANTS[:HEAP_PAGE_SIZE]
    sizes = { resident_mb: resident, heap_mb: heap, zjit_mb: stats[:total_mem_bytes], lens_mb: lens }
    puts JSON.generate({ seconds: seconds.round, **@counts, compactions: GC.stat(:compact_count),
                         **sizes.transform_values { |bytes| (bytes / 1e6).round(1) } })
  end
end

Soak.new(ARGV.fetch(0)).run(Float(ARGV.fetch(1)))
