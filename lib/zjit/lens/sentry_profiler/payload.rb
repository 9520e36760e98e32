# frozen_string_literal: true

require_relative "../text"

module ZJIT
  module Lens
    class SentryProfiler
      # A profile in version 1 of Sentry's sample format.
      class Payload
        # "block in A::B#c" is the function "block in B#c" of the module "A".
        LABEL = /\A(block (?:\(\d+ levels\) )?in )?(?:([[:word:]:]+)::)?(.*)/m
        # Sentry rejects a profile of over 50 MB, and a sample takes about 80 bytes.
        MAX_SAMPLES = 500_000

        def initialize(profile, configuration)
          @profile = profile
          @root = "#{Text.utf8(configuration.project_root).chomp("/")}/"
          @in_app = /\A#{configuration.app_dirs_pattern}/
          @frames = []
          @frame_ids = {}
          @stacks = {}
          @files = {}
        end

        def to_h(own_thread_id)
          threads = @profile.threads.reject { |thread| thread.name == "zjit-lens" }
          threads.select! { |thread| thread.id == own_thread_id } if @profile.sample_count > MAX_SAMPLES
          ids = threads.to_h { |thread| [thread.id, thread.id.to_s] }
          # Equal stacks are one object.
          stack_ids = Hash.new { |known, frames| known[frames] = stack_id(frames) }.compare_by_identity
          samples = @profile.samples.filter_map do |sample|
            thread_id = ids[sample.thread_id]
            elapsed = sample.time_ns.to_i - @profile.started_at_ns
            next if !thread_id || elapsed > Deadline::SECONDS * 1e9

            { thread_id:, stack_id: stack_ids[sample.frames], elapsed_since_start_ns: elapsed.to_s }
          end
          names = threads.to_h { |thread| [ids[thread.id], { name: thread.name }.compact] }
          { frames: @frames, stacks: @stacks.keys, samples:, thread_metadata: names }
        end

        private

        def stack_id(frames) = @stacks[frames.map { |frame| frame_id(frame) }] ||= @stacks.size

        # Sentry has no tiers, so frames that differ only in theirs are one.
        def frame_id(frame)
          @frame_ids[[frame.label, frame.path, frame.line]] ||= (@frames << describe(frame)).size - 1
        end

        def describe(frame)
          block, namespace, function = frame.label.match(LABEL)&.captures
          described = { function: "#{block}#{function}", module: namespace, in_app: false }
          described.merge!(file(frame.path), lineno: frame.line&.nonzero?) if frame.path
          described.compact
        end

        # By the rules that the SDK applies to the frames of errors.
        def file(path)
          @files[path] ||= begin
            inside = path.delete_prefix(@root)
            in_app = !inside.start_with?("/") && inside.match?(@in_app)
            { abs_path: path, filename: (library_name(path) unless in_app) || inside, in_app: }
          end
        end

        def library_name(path)
          @load_path ||= $LOAD_PATH.map { |folder| "#{Text.utf8(folder)}/" }.sort_by { |folder| -folder.size }
          @load_path.find { |folder| path.start_with?(folder) }&.then { |folder| path.delete_prefix(folder) }
        end
      end
      private_constant :Payload
    end
  end
end
