# frozen_string_literal: true

require_relative "helper"

class CollectorTest < Minitest::Test
  include ProductionHelper

  APP = 'app = ZJIT::Lens::Middleware.new(proc { spin(0.005); [200] }, continuous: true, every: 0.05, output: "out")'

  def test_profiles_follow_each_other_without_a_gap_and_the_last_is_written_at_exit
    spans = ask(<<~RUBY)
      def last_work = spin(0.05)
      at_exit do
        raise "the end is missing" unless profiles.flat_map(&:samples).flat_map(&:frames).any? { _1.label == "Object#last_work" }
        answer profiles.map { [_1.started_at_ns, _1.duration_ns, _1.hz] }
      end
      ZJIT::Lens::Collector.new(output: "out/", every: 0.1).start
      await { Dir["out/*"].size >= 3 }
      last_work
    RUBY
    assert_operator spans.size, :>=, 4
    assert_equal [101], spans.map(&:last).uniq
    spans.each_cons(2) { |(start, length), (following, _)| assert_in_delta start + length, following, 2e7 }
  end

  def test_written_profiles_give_their_memory_back_without_a_collection
    made, held, written = ask(<<~RUBY)
      GC.disable
      collector = ZJIT::Lens::Collector.new(output: "out", every: 0.05).tap(&:start)
      await { collector.add(ZJIT::Lens.profile { spin(0.02) }); Dir["out/continuous-*"].size >= 3 }
      collector.stop
      all = ObjectSpace.each_object(ZJIT::Lens::Profile).to_a
      answer [all.size, all.sum(&:sample_count), %w[continuous requests].map { profiles("out/\#{_1}-*").sum(&:sample_count) }]
    RUBY
    assert_operator made, :>, 4
    assert_equal 0, held
    assert_operator written.min, :>, 0
  end

  def test_workers_share_the_disk_limit_and_only_old_profiles_make_room
    others = %w[out/notes.txt out/mine.zlens out/continuous-old.zlens].map { |name| write_file(name, "x" * 9000) }
    oldest = write_file("out/requests-20200101T000000.000000Z-1.zlens", "x" * 2900)
    most, seen = ask(<<~RUBY)
      collector = ZJIT::Lens::Collector.new(output: "out", every: 0.01, max_bytes: 3000)
      workers = Array.new(3) { fork { collector.start; spin(0.002) until File.exist?("stop") } }
      most, seen = 0, []
      await do
        File.open("out") do |folder|
          folder.flock(File::LOCK_SH)
          seen |= files = Dir["out/*Z-*.zlens"]
          most = [most, files.sum { File.size(_1) }].max
        end
        seen.size > 20 && workers.all? { |pid| seen.any?(/-\#{pid}\\./) }
      end
      File.write("stop", "")
      answer [most, seen.size, Process.waitall]
    RUBY
    assert_includes 1500..3000, most
    assert_operator Dir["#{tmpdir}/out/*Z-*"].size, :<, seen
    assert_equal([true, true, true, false], [*others, oldest].map { |path| File.exist?(path) })
  end

  def test_a_profile_over_the_limit_is_reported_and_evicts_nothing
    old = write_file("out/continuous-20200101T000000.000000Z-1.zlens", "x")
    result = run_program('ZJIT::Lens::Collector.new(output: "out", every: 0.01, max_bytes: 10).start; sleep 0.1')
    assert_match(/\Azjit-lens: cannot write profiles to .*max_bytes is 10\. .*\n\z/, result.err)
    assert_equal [old], Dir["#{tmpdir}/out/*"]
  end

  def test_a_vanished_folder_is_reported_once_and_made_again
    result = run_program(<<~RUBY)
      #{APP}
      statuses = []
      3.times do |round|
        await { statuses |= app.call({}); Dir["out/*"].any? }
        File.rename("out", "gone\#{round}")
      end
      answer statuses
    RUBY
    assert_equal [200], result.json
    assert_match(%r{\Azjit-lens: .*#{tmpdir}/out.*(had vanished|No such file).*\n\z}, result.err)
  end

  def test_a_folder_that_cannot_be_made_is_reported_once_and_fails_no_request
    write_file("out", "a file")
    result = run_program("#{APP}\nanswer Array.new(60) { app.call({}) }.uniq")
    assert_equal [[200]], result.json
    assert_match(%r{\Azjit-lens: cannot write profiles to #{tmpdir}/out: .*\n\z}, result.err)
  end

  def test_a_full_disk_is_reported_once_and_writing_resumes
    mount = %w[unshare --mount --map-root-user sh -c] + ['mount -t tmpfs -o size=64k full out && exec "$@"', "-"]
    FileUtils.mkdir("#{tmpdir}/out")
    skip "skipped: a process cannot mount a tmpfs of its own here" unless system(*mount, "true", chdir: tmpdir)

    result = assert_success(run_command(*mount, RUBY, *FLAGS, "-r#{PRELUDE}", "-e", <<~RUBY, chdir: tmpdir))
      File.write("out/ballast", "x" * 65_536)
      #{APP}
      statuses = Array.new(60) { app.call({}) }.uniq
      await { File.size?("/dev/stderr") }
      File.delete("out/ballast")
      await { Dir["out/*"].any? }
      answer [statuses, profiles.first.hz]
    RUBY
    assert_equal [[[200]], 101], result.json
    assert_match(/\Azjit-lens: cannot write profiles to .*: No space left on device\. .*\n\z/, result.err)
  end

  def test_a_fork_that_does_not_start_writes_nothing_and_one_that_does_has_only_its_own_samples
    parent, child, pids = ask(<<~RUBY)
      child = nil
      parent = Process.pid
      at_exit { answer [parent, child, Dir["out/*"].to_h { [_1[/(\\d+)\\.zlens/, 1], profiles(_1)[0].samples.map(&:pid).uniq] }] if Process.pid == parent }
      collector = ZJIT::Lens::Collector.new(output: "out").tap(&:start)
      spin(0.05)
      Process.wait(fork { spin(0.05) })
      child = Process.wait(fork { collector.start; spin(0.05) })
    RUBY
    assert_equal({ parent.to_s => [parent], child.to_s => [child] }, pids)
  end
end
