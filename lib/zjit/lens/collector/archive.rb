# frozen_string_literal: true

require "fileutils"
require_relative "../notice"

module ZJIT
  module Lens
    class Collector
      # A folder of profiles that stays within a size, also when several processes write to it. The oldest profiles
      # make room. Files with other names are neither counted nor deleted.
      class Archive
        NAME = /\A(continuous|requests)-\d{8}T\d{6}\.\d{6}Z-\d+\.zlens\z/

        def initialize(folder, max_bytes)
          # The program may change its working directory.
          @folder = File.expand_path(folder)
          @max_bytes = max_bytes
        end

        # Before a writer's first profile. A parent that became a daemon while it wrote has left its lock to this one.
        def prepare
          @locked&.close
          FileUtils.mkdir_p(@folder)
        rescue SystemCallError => e
          complain(:folder, Error.words(e))
        end

        def store(kind, profile)
          content = profile.dump
          bytes = content.bytesize
          return complain(:limit, "one takes #{bytes} bytes, and max_bytes is #{@max_bytes}") if bytes > @max_bytes

          restore unless File.exist?(@folder)
          exclusively do
            shrink_to(@max_bytes - bytes)
            time = Time.now.utc.strftime("%Y%m%dT%H%M%S.%6NZ")
            ProfileData.write_file("#{@folder}/#{kind}-#{time}-#{Process.pid}.zlens", content)
          end
        rescue Errno::ENOSPC, Errno::EDQUOT => e
          complain(:disk, Error.words(e))
        rescue SystemCallError => e
          complain(:folder, Error.words(e))
        end

        private

        # Not its parents, which a deploy may have removed for good.
        def restore
          Dir.mkdir(@folder)
          Notice.once("folder #{@folder}", "the folder for profiles, #{@folder}, had vanished and was made again")
        rescue Errno::EEXIST
          # Another worker was quicker.
        end

        def exclusively
          File.open(@folder) do |folder|
            @locked = folder
            lock(folder, File::LOCK_EX)
            yield
          ensure
            # Closing would not release it if the program has forked meanwhile.
            lock(folder, File::LOCK_UN)
          end
        end

        # NFS locks no folder. There, workers that write at the same moment can each be one profile over the limit.
        def lock(folder, operation)
          folder.flock(operation)
        rescue SystemCallError
          nil
        end

        def shrink_to(room)
          names = Dir.children(@folder).select { |name| name.b.match?(NAME) }.sort_by { |name| name[/-.*/].to_s }
          names.reverse_each do |name|
            path = "#{@folder}/#{name}"
            room -= File.size?(path) || 0
            FileUtils.rm_f(path) if room.negative?
          end
        end

        def complain(topic, cause)
          message = "cannot write profiles to #{@folder}: #{cause}. They are dropped until that changes"
          Notice.once("#{topic} #{@folder}", message)
        end
      end
      private_constant :Archive
    end
  end
end
