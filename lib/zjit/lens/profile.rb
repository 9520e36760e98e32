# frozen_string_literal: true

require_relative "profile/tables"

module ZJIT
  module Lens
    # What a recording found. It no longer refers to the VM, and never changes.
    class Profile
      class << self
        # Reads a .zlens file. Raises Error if it is truncated, damaged, foreign or from a newer release.
        def load(path) = new(ProfileData.load(File.path(path)))

        # Whether the file begins as a .zlens file does.
        def file?(path) = ProfileData.file?(File.path(path))

        # One profile of several in the same mode, such as those of a server's workers.
        def merge(profiles) = new(ProfileData.merge(profiles.map(&:data)))

        # `format` if there is one of that name, or else the one that the path implies.
        def format_for(path, format = nil) = ProfileData.format(format&.to_s, File.path(path)).to_sym
      end

      # `started_at_ns` is Unix time. `dropped` counts the samples that were due and not taken, by reason.
      attr_reader :mode, :hz, :started_at_ns, :duration_ns, :dropped

      # The extension's object. Not for use outside the gem.
      attr_reader :data

      def initialize(data)
        @data = data
        @mode, @hz, @started_at_ns, @duration_ns, @timeline, @dropped = data.header
      end

      # Whether samples have times.
      def timeline? = @timeline

      # `samples.size`, without making the objects.
      def sample_count = @data.sample_count

      # In order of time, if there is a timeline.
      def samples
        @samples ||= Tables.new(@data).samples(@timeline ? @started_at_ns : nil).freeze
      end

      def threads = Tables.new(@data).threads

      # Side exits by the interpreted time that followed them, dearest first.
      def exit_costs = Tables.new(@data).exit_costs

      # The terminal report. With `method`, the lines of the methods whose label contains it.
      def report(limit: 15, method: nil) = @data.report(limit, method)

      # The terminal report of what changed from this profile to `after`.
      def diff(after, limit: 15) = @data.diff(after.data, limit)

      # Replaces a file atomically. A pipe or a device is written by Ruby, which can be interrupted while it waits.
      def write(path, format: nil)
        name = Profile.format_for(path, format).name
        path = File.path(path)
        ProfileData.stream?(path) ? File.binwrite(path, dump(name), mode: "ab") : @data.write(path, name)
        self
      end

      # What `write` would put in a file.
      def dump(format = :zlens) = @data.dump(format.to_s)

      def inspect = "#<#{self.class} #{mode}, #{sample_count} samples at #{hz} Hz>"
    end
  end
end
