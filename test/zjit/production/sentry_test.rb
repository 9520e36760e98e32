# frozen_string_literal: true

require_relative "helper"

# Through the real SDK, whose transport here keeps each envelope as it would have been sent.
class SentryTest < Minitest::Test
  include ProductionHelper

  SETUP = <<~'RUBY'
    require "sentry-ruby"
    require "./app/shop"
    ITEMS = Hash.new { |items, type| items[type] = [] }
    class Capture < Sentry::Transport
      def send_data(data) = data.lines.drop(1).each_slice(2) { |head, item| ITEMS[JSON.parse(head)["type"]] << JSON.parse(item) }
    end
    Sentry.init do |config|
      config.dsn = "http://key@127.0.0.1:1/1"
      config.transport.transport_class = Capture
      config.background_worker_threads = 0
      config.auto_session_tracking = false
      config.release = "test"
      config.sdk_logger = Logger.new(nil)
      config.project_root = Dir.pwd
      config.traces_sample_rate = 1.0
      config.profiles_sample_rate = 1.0
      config.profiler_class = ZJIT::Lens::SentryProfiler
    end
    def transaction(name) = Sentry.start_transaction(name:, op: "test").tap { yield }.finish
    def lost = Sentry.get_current_client.transport.discarded_events.select { |key, _| key[1] == "profile" }.transform_keys(&:first)
  RUBY
  SHORT_LIMIT = <<~RUBY
    deadline = ZJIT::Lens::SentryProfiler.const_get(:Deadline)
    deadline.send(:remove_const, :SECONDS)
    deadline.const_set(:SECONDS, 0.3)
  RUBY
  SHOP = <<~RUBY
    module Store
      class Shop
        def self.browse
          spin(0.1)
          sleep(0.1)
        end
        def self.pay = 2.times { spin(0.05); sleep(0.05) }
      end
    end
  RUBY

  def test_the_envelope_has_even_samples_real_threads_executing_lines_and_in_app_flags
    items, thread = sentry(<<~'RUBY')
      Thread.current.name = "main \"one\"\n<b>"
      transaction("browse") { Store::Shop.browse }
      answer [ITEMS, Thread.current.object_id.to_s]
    RUBY
    item = items.fetch("profile").fetch(0)
    assert_equal ["1", "ruby", thread, items.dig("transaction", 0, "event_id")],
                 [*item.values_at("version", "platform"), *item["transaction"].values_at("active_thread_id", "id")]
    assert_match(/\A\h{12}4\h{3}[89ab]\h{15}\z/, item["event_id"])
    assert_equal({ thread => { "name" => "main \"one\"\n<b>" } }, item.dig("profile", "thread_metadata"))
    assert_even item, 101

    frames = stacks(item).flatten.uniq
    browse = { "function" => "Shop.browse", "module" => "Store", "in_app" => true, "filename" => "app/shop.rb",
               "abs_path" => "#{tmpdir}/app/shop.rb" }
    assert_empty([4, 5].map { |lineno| browse.merge("lineno" => lineno) } - frames)
    assert_includes stacks(item).map(&:first), { "function" => "Kernel#sleep", "in_app" => false }
    assert_equal([false], frames.select { _1["function"] == "Object#spin" }.map { _1["in_app"] }.uniq)
  end

  def test_concurrent_transactions_each_get_a_profile
    items, threads = sentry(<<~RUBY)
      threads = %w[browse pay].to_h do |name|
        [name, Thread.new { Thread.current.name = name; Sentry.clone_hub_to_current_thread; transaction(name) { Store::Shop.send(name) } }]
      end
      answer [ITEMS.tap { threads.each_value(&:join) }, threads.transform_values { _1.object_id.to_s }]
    RUBY
    assert_equal(threads, items["profile"].to_h { _1["transaction"].values_at("name", "active_thread_id") })
    items["profile"].each do |item|
      name, thread = item["transaction"].values_at("name", "active_thread_id")
      assert_equal name, item.dig("profile", "thread_metadata", thread, "name")
      assert_equal ["Shop.#{name}"], stacks(item).flatten.map { _1["function"] }.uniq.grep(/\AShop/)
      assert_even item, 101
    end
  end

  def test_a_profile_too_large_for_sentry_keeps_only_its_own_thread
    item = sentry(<<~RUBY)
      payload = ZJIT::Lens::SentryProfiler.const_get(:Payload)
      payload.send(:remove_const, :MAX_SAMPLES)
      payload.const_set(:MAX_SAMPLES, 30)
      3.times { Thread.new { sleep } }
      transaction("pay") { Store::Shop.pay }
      answer ITEMS["profile"][0]
    RUBY
    assert_equal [item.dig("transaction", "active_thread_id")], item.dig("profile", "thread_metadata").keys
    assert_equal item.dig("profile", "samples"), own_samples(item)
  end

  def test_the_sdks_interval_sets_the_rate
    assert_even sentry(<<~RUBY), 500
      Sentry.configuration.profiles_sample_interval = 2000
      transaction("pay") { Store::Shop.pay }
      answer ITEMS["profile"][0]
    RUBY
  end

  def test_it_needs_no_zjit
    [[], *([%w[--yjit]] if defined?(RubyVM::YJIT))].each do |jit|
      code = 'transaction("pay") { Store::Shop.pay }; answer ITEMS["profile"][0]'
      assert_even sentry(code, flags: [*jit, "-rzjit/lens"]), 101
    end
  end

  def test_unsampled_and_short_transactions_are_sent_without_a_profile_and_counted
    assert_equal [2, 0, { "insufficient_data" => 1, "sample_rate" => 1 }], sentry(<<~RUBY)
      Sentry.configuration.profiles_sample_interval = 1e6
      transaction("short") {}
      Sentry.configuration.profiles_sample_rate = 0.0
      transaction("unsampled") { sleep 0.05 }
      reports = ITEMS["client_report"].flat_map { _1["discarded_events"] }.to_h { _1.values_at("reason", "quantity") }
      answer [ITEMS["transaction"].size, ITEMS["profile"].size, reports.merge(lost)]
    RUBY
  end

  def test_a_transaction_that_outlasts_sentrys_limit_is_cut_there_and_stops_sampling
    item, threads = sentry(<<~RUBY)
      #{SHORT_LIMIT}
      threads = nil
      transaction("endless") { await { ObjectSpace.each_object(ZJIT::Lens::Recording).none?(&:running?) && (threads = Thread.list).one? } }
      answer [ITEMS["profile"][0], threads.size]
    RUBY
    assert_equal 1, threads
    assert_includes 2e8..3e8, item.dig("profile", "samples", -1, "elapsed_since_start_ns").to_i
  end

  def test_no_profile_runs_on_in_a_fork
    assert_equal [0, 0], sentry(<<~RUBY)
      #{SHORT_LIMIT}
      def child = Process.wait2(fork { sleep 0.01 until Thread.list.one?; exit!(running) })[1].exitstatus
      def running = ObjectSpace.each_object(ZJIT::Lens::Recording).count(&:running?)
      transaction("forking") { answer [Thread.new { child }.value, child] }
    RUBY
  end

  def test_a_trap_cannot_be_profiled_and_goes_on
    write_file("app/shop.rb", SHOP)
    result = run_program(<<~RUBY, flags: [*sdk, *FLAGS])
      #{SETUP}
      profiler = ZJIT::Lens::SentryProfiler.new(Sentry.configuration).tap { _1.set_initial_sample_decision(true) }
      trap("USR1") { profiler.start; profiler.stop; answer ObjectSpace.each_object(ZJIT::Lens::Recording).map(&:running?) }
      Process.kill("USR1", $$)
    RUBY
    assert_equal [false], result.json
    assert_match(/\Azjit-lens: no profiles for Sentry: .*trap context\n\z/, result.err)
  end

  def test_where_it_cannot_profile_transactions_are_still_sent
    write_file("app/shop.rb", SHOP)
    code = "#{SETUP}2.times { transaction('a') {} }; answer ITEMS.transform_values(&:size)"
    result = run_program(code, ruby: old_ruby, flags: [*sdk, "-rzjit/lens"])
    assert_equal({ "transaction" => 2 }, result.json)
    assert_match(/\Azjit-lens: no profiles for Sentry: .*has no ZJIT.*\n\z/, result.err)
  end

  private

  # Debian 13's SDK is older than profiler_class.
  def sdk = Dir["#{tool(:debian, "sentry", "ruby-sentry-ruby/forky")}/**/gems/*/lib"].map { |folder| "-I#{folder}" }

  def sentry(code, flags: FLAGS)
    write_file("app/shop.rb", SHOP)
    ask(SETUP + code, flags: [*sdk, *flags])
  end

  def own_samples(item)
    item.dig("profile", "samples").select { _1["thread_id"] == item.dig("transaction", "active_thread_id") }
  end

  def stacks(item)
    frames, stacks = item["profile"].values_at("frames", "stacks")
    own_samples(item).map { |sample| frames.values_at(*stacks.fetch(sample["stack_id"])) }
  end

  # A sample that could not be taken leaves a gap of whole intervals.
  def assert_even(item, hz)
    gaps = own_samples(item).map { Integer(_1["elapsed_since_start_ns"]) }.each_cons(2).map { |a, b| b - a }
    assert_operator gaps.count(1_000_000_000 / hz), :>=, hz * 0.15
    assert_equal([0], gaps.map { |gap| gap % (1_000_000_000 / hz) }.uniq)
  end
end
