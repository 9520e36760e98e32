# frozen_string_literal: true

require "fileutils"
require_relative "../interrupts"

module ZJIT
  module Lens
    class PatchSet
      # A CRuby source tree. Paths are relative to its top.
      class Tree
        STAGED = ".zjit-lens-new"

        def initialize(folder)
          @folder = File.expand_path(folder)
          raise Error, "#{folder} is not a folder" unless File.directory?(@folder)
        end

        def to_s = @folder

        def version
          headers = "#{read("include/ruby/version.h")}#{read("version.h")}"
          parts = %w[API_VERSION_MAJOR API_VERSION_MINOR VERSION_TEENY].map { headers[/^#define RUBY_#{_1} (\d+)/, 1] }
          raise Error, "#{self} is not the top of a CRuby source tree: its version.h is missing" unless parts.all?

          parts.join(".")
        end

        # Nil if there is no such file.
        def read(path)
          File.binread("#{@folder}/#{path}")
        rescue Errno::ENOENT
          nil
        rescue SystemCallError => e
          raise Error, "cannot read #{@folder}/#{path}: #{Error.words(e)}"
        end

        # Gives each file its text, or deletes it for nil. Whatever can fail is done beside the files first.
        def write(contents)
          paths = contents.transform_keys { |path| "#{@folder}/#{path}" }
          paths.each { |path, text| stage(path, text) }
          Interrupts.defer do
            paths.each { |path, text| text ? File.rename(path + STAGED, path) : File.delete(path) }
          end
        ensure
          paths&.each_key { |path| tidy(path) }
        end

        private

        # A file that is to be deleted is staged too, which shows that its folder can be written.
        def stage(path, text)
          FileUtils.mkdir_p(File.dirname(path))
          File.binwrite(path + STAGED, text.to_s)
          File.chmod(File.stat(path).mode, path + STAGED) if File.exist?(path)
        rescue SystemCallError => e
          raise Error, "nothing was changed in #{self}: cannot write #{path}: #{Error.words(e)}"
        end

        # Removes the staged file, and the folders that this leaves empty.
        def tidy(path)
          FileUtils.rm_f(path + STAGED)
          Dir.rmdir(path) while Dir.exist?(path = File.dirname(path)) && Dir.empty?(path)
        end
      end
    end
  end
end
