# frozen_string_literal: true

require "digest"
require "json"
require_relative "error"
require_relative "patch_set/series"
require_relative "patch_set/tree"
require_relative "version"

module ZJIT
  module Lens
    # Embeds the lens in a CRuby source tree, and takes it out again. Either does all of its work or none of it.
    class PatchSet
      # What was added to the tree, so that any release of the gem can take it out.
      RECEIPT = "zjit/lens/applied.json"

      def initialize(folder, series = Series.new(File.expand_path("../../..", __dir__)))
        @tree = Tree.new(folder)
        @series = series
      end

      # Returns the tree's version.
      def apply
        version = @tree.version
        raise Error, "the patch-set is already applied to #{@tree}; --revert takes it out" if @tree.read(RECEIPT)

        files = @series.apply(originals(version))
        taken = (files.keys - @series.checksums(version).keys).select { |path| @tree.read(path) }
        refuse("in the way of the patch-set's own", taken)

        contents = files.transform_values { |lines| lines.map(&:text).join }
        receipt = files.to_h { |path, lines| [path, { sha256: digest(contents[path]), added: added(lines) }] }
        json = JSON.generate({ release: VERSION, files: receipt }) # typeprof:ignore
        @tree.write(contents.merge(RECEIPT => "#{json}\n"))
        version
      end

      # Returns the tree's version.
      def revert
        version = @tree.version
        receipt = read_receipt
        contents = receipt.to_h { |path, _| [path, @tree.read(path)] }
        changed = contents.reject { |path, text| digest(text) == receipt[path]["sha256"] }
        refuse("changed since the patch-set was applied", changed.keys)

        restored = contents.to_h { |path, text| [path, without(text.to_s, receipt[path]["added"])] }
        @tree.write(restored.merge(RECEIPT => nil))
        version
      end

      private

      def originals(version)
        checksums = @series.checksums(version)
        if checksums.empty?
          raise Error, "#{@tree} is Ruby #{version}, and the patch-set knows only #{@series.versions.join(", ")}"
        end

        texts = checksums.to_h { |path, _| [path, @tree.read(path)] }
        modified = texts.reject { |path, text| digest(text) == checksums[path] }
        crlf = modified.all? { |path, text| digest(text&.gsub("\r\n", "\n")) == checksums[path] }
        refuse(crlf ? "checked out with CRLF line ends" : "modified or missing, for Ruby #{version}", modified.keys)
        texts.transform_values(&:to_s)
      end

      def read_receipt
        text = @tree.read(RECEIPT) or raise Error, "the patch-set is not applied to #{@tree}"
        files = JSON.parse(text).then { |all| all["files"] if all.is_a?(Hash) }
        return files if files.is_a?(Hash) && files.all? { |path, file| entry?(path, file) }

        raise JSON::ParserError
      rescue JSON::ParserError
        raise Error, "#{@tree}/#{RECEIPT} is damaged, so nothing was reverted"
      end

      def entry?(path, file)
        path.match?(%r{\A\w[\w.-]*(/\w[\w.-]*)*\z}) && file.is_a?(Hash) && file["sha256"].is_a?(String) &&
          (file["added"] == "all" || (file["added"].is_a?(Array) && file["added"].all?(Integer)))
      end

      def refuse(problem, paths)
        return if paths.empty?

        raise Error, "nothing was changed in #{@tree}. These files are #{problem}:\n  #{paths.join("\n  ")}"
      end

      def digest(text) = text && Digest::SHA256.hexdigest(text)

      # The indexes of the lines that are ours.
      def added(lines) = lines.all?(&:added) ? "all" : lines.each_index.select { |index| lines[index].added }

      # Nil for a file that is all ours.
      def without(text, added) = (text.lines.reject.with_index { |_, at| added.include?(at) }.join if added != "all")
    end
  end
end
