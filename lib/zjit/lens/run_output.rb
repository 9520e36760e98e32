# frozen_string_literal: true

require_relative "error"

module ZJIT
  module Lens
    # An output file that several processes may inherit. Its owner writes FILE, and any other writes NAME.PID.EXT.
    # Under `zjit-lens ... -- COMMAND` the owner is the outermost Ruby, unless an earlier one has written FILE.
    class RunOutput
      PATH = "ZJIT_LENS_OUTPUT"
      STAMP = "ZJIT_LENS_OUTPUT_STAMP"
      OWNER = "ZJIT_LENS_OUTPUT_OWNER"

      # Such a path may lead to a log that the program's own output goes to, so it is shared and appended to.
      DESCRIPTOR = %r{\A/(dev/(stdout|stderr)\z|(dev|proc/self)/fd/)}

      # Whether a stats file of this name is for JSON.
      def self.json?(path) = path.b.match?(/\.json\z/i)

      # In the CLI: refuses a path that cannot be written, and returns the environment for the command.
      def self.env(path)
        return { PATH => nil } unless path

        path = File.expand_path(path)
        existed = File.exist?(path)
        File.open(path, File::WRONLY | File::CREAT).close unless File.pipe?(path)
        File.delete(path) unless existed || File.symlink?(path)
        { PATH => path, STAMP => stamp(path), OWNER => nil }
      rescue SystemCallError => e
        raise Error, "cannot write #{path}: #{Error.words(e)}"
      end

      # In a preload: nil if no file was asked for. A process keeps its claim across exec, as in `bundle exec`.
      def self.claim
        path = ENV.fetch(PATH, nil)
        new(path, (ENV[OWNER] ||= Process.pid.to_s).to_i, ENV.fetch(STAMP, nil)) if path
      end

      # Tells one content of a file from the next, and is empty for none. The file's clock may be another machine's.
      def self.stamp(path) = File.size?(path) ? "#{File.size(path)} #{File.mtime(path).to_r}" : ""

      # Without the stamp that FILE had when the command started, whatever it holds is overwritten.
      def initialize(path, owner = Process.pid, stamp = nil)
        @path = path
        @owner = owner
        @stamp = stamp
      end

      # Where this process should write now.
      # Whether it is a pipe or a device. A write to one can wait for ever, so interrupts must not wait for that.
      def stream? = ProfileData.stream?(path)

      def path
        return @path if @path.b.match?(DESCRIPTOR) || (File.exist?(@path) && !File.file?(@path))
        return @path if Process.pid == @owner && !taken?

        extension = File.extname(@path)
        "#{@path.delete_suffix(extension)}.#{Process.pid}#{extension}"
      end

      private

      def taken? = !@stamp.nil? && ![@stamp, ""].include?(RunOutput.stamp(@path))
    end
  end
end
