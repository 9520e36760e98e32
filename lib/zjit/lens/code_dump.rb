# frozen_string_literal: true

module ZJIT
  module Lens
    # Copies a process's generated code to files for `zjit-lens check`. It asks the kernel, not the lens, where that
    # code is, so that the checker sees what the processor runs.
    module CodeDump
      # The environment variable that names the folder.
      FOLDER = "ZJIT_LENS_CODE_DUMP"

      ANONYMOUS_CODE = /^(\h+)-(\h+) r.x. \h+ 00:00 0 *(?:\[anon:.*)?$/

      # Writes each region to FOLDER/PID-CPU/ADDRESS. That folder appears only once it is whole.
      def self.write(folder)
        draft = File.join(folder, ".#{Process.pid}")
        Dir.mkdir(draft)
        # ZJIT goes on compiling, this method included, so only two equal copies are known to be from one moment.
        copies = [read, read]
        copies = [copies.last, read] until copies.first == copies.last
        copies.last.each { |start, bytes| File.binwrite(File.join(draft, start), bytes) }
        File.rename(draft, File.join(folder, "#{Process.pid}-#{RUBY_PLATFORM[/\A[^-]+/]}"))
      end

      def self.read
        File.binread("/proc/self/maps").scan(ANONYMOUS_CODE).to_h do |start, finish|
          [start, File.binread("/proc/self/mem", finish.hex - start.hex, start.hex)] # typeprof:ignore
        end
      end
      private_class_method :read
    end
  end
end
