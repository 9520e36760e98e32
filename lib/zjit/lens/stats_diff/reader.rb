# frozen_string_literal: true

require "json"
require_relative "../../lens"

module ZJIT
  module Lens
    class StatsDiff
      # Reads the exits and fallbacks of a stats file, or raises an Error that says what is wrong with it.
      class Reader
        # `group` is what stays the same from run to run.
        Site = Struct.new(:group, :kind, :counter, :reason, :label, :path, :line, :total)

        FORMAT = "zjit-lens-stats"
        VERSION = 1
        MAX_BYTES = 256 << 20
        HINT = "Write one with `zjit-lens stats -o FILE.json -- COMMAND`"

        def initialize(path) = @path = path

        def groups
          sites = document["sites"].filter_map { |entry| site(entry) }
          refuse("has no lines: it was written with ZJIT_LENS=off, or the lens was inactive") if unplaced?
          sites.group_by(&:group)
        end

        private

        def document
          @document ||= JSON.parse(text).tap { |document| check(document) }
        rescue JSON::ParserError => e
          refuse("is cut short, or is not JSON alone: #{Text.printable(e.message)[0, 120]}")
        end

        def check(document)
          refuse("is not a zjit-lens stats file. #{HINT}") unless document.is_a?(Hash) && document["format"] == FORMAT
          version, counters, sites = document.values_at("version", "counters", "sites")
          refuse("is damaged: its version is #{version.inspect[0, 20]}, not an integer") unless version.is_a?(Integer)
          refuse("has format version #{version}, and needs a newer zjit-lens") if version > VERSION
          refuse("is damaged: it lacks its counters or sites") unless counters.is_a?(Hash) && sites.is_a?(Array)
          refuse("was written with ZJIT's counters off. #{HINT}") unless counters.key?("side_exit_count")
        end

        def text
          text = File.open(@path, "rb:bom|utf-8") do |file|
            refuse("is larger than #{MAX_BYTES >> 20} MiB") if file.size > MAX_BYTES
            (file.read(MAX_BYTES) || +"").force_encoding(file.external_encoding || "UTF-8")
          end
          Text.utf8(text).tap do |utf8|
            refuse("is empty") if utf8.strip.empty?
            refuse("is a report for people, not JSON. #{HINT}") if utf8.start_with?("***ZJIT")
          end
        rescue SystemCallError => e
          raise Error, "cannot read #{@path}: #{Error.words(e)}"
        end

        def site(entry)
          refuse("is damaged: #{Text.printable(entry.inspect)[0, 120]} is not a site") unless site?(entry)
          # Interrupts come from the clock and from other threads, not from the line.
          return if !KINDS.key?(entry["kind"]) || entry["counter"] == "exit_interrupt"

          kind, counter, reason, path, line, count = entry.values_at(*%w[kind counter reason path line count])
          label = Counters.stable_label(Text.utf8(entry["label"]))
          # Code from eval is named after the line that made it.
          file = path.to_s.rpartition("/").last.sub(/:\d+\)+\z/, "")
          Site.new([file, label, counter], kind, counter, reason, label, path, line.to_i, count)
        end

        def site?(entry)
          entry.is_a?(Hash) && entry["kind"].is_a?(String) && entry["counter"].is_a?(String) &&
            entry["count"].is_a?(Integer) && entry["count"] >= 0 && (entry["line"].nil? || entry["line"].is_a?(Integer))
        end

        # Every line would look new, or none could grow.
        def unplaced?
          document["counters"]["zjit_insn_count"] != 0 && document["sites"].none? { |entry| entry["path"] }
        end

        def refuse(why) = raise(Error, "#{@path} #{why}")
      end
      private_constant :Reader
    end
  end
end
