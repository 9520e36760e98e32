# frozen_string_literal: true

module ZJIT
  module Lens
    class PatchSet
      # The patches and the files that are copied with them. The patches only add lines and have no context, so
      # they say nothing about where they fit: checksums do.
      class Series
        # A line of a patched file.
        class Line
          attr_reader :text, :added

          def initialize(text, added)
            @text = text
            @added = added
          end
        end

        # `root` is laid out as this gem is.
        def initialize(root)
          @root = root
          rows = File.readlines("#{root}/patches/checksums.txt").grep_v(/\A#/)
          @known = rows.map(&:split)
        end

        def versions = @known.flat_map { |row| row.drop(2) }.uniq.sort

        # The SHA-256 of each file that gets lines, by its path in the tree. Empty for an unknown version.
        def checksums(version) = @known.select { |row| row.drop(2).include?(version) }.to_h { |row| [row[1], row[0]] }

        # The lines of every file that is patched or new, given the text of those in `checksums`.
        def apply(originals)
          files = originals.transform_values { |text| text.lines.map { |line| Line.new(line, false) } }
          ["configure.ac.patch", *Dir.glob("patches/*.patch", base: @root)].each { |name| patch(files, name) }
          copies.each { |from, to| files[to] = [Line.new(File.binread("#{@root}/#{from}"), true)] }
          files
        end

        private

        def copies
          sources = Dir.glob("**/*.rs", base: "#{@root}/zjit/src")
          sources.to_h { |name| ["zjit/src/#{name}", "zjit/lens/src/#{name}"] }
                 .merge("LICENSE" => "zjit/lens/LICENSE", "include/zjit_lens.h" => "include/zjit_lens.h")
        end

        def patch(files, name)
          File.binread("#{@root}/#{name}").split(/^diff --git .*\n/).drop(1).each do |diff|
            lines = files[diff[%r{^\+\+\+ b/(.*)}, 1].to_s] ||= []
            diff.split(/^@@ -\d+,0 \+/).drop(1).each do |hunk|
              lines.insert(hunk.to_i - 1, *hunk.lines.drop(1).map { |line| Line.new(line.delete_prefix("+"), true) })
            end
          end
        end
      end
    end
  end
end
