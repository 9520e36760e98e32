# frozen_string_literal: true

require_relative "stats_diff/reader"
require_relative "stats_diff/group"
require_relative "text"

module ZJIT
  module Lens
    # What grew between the stats files of two runs of the same work.
    #
    # Edits move lines and checkouts move files, so counts are compared by file name, method and counter. Such a group
    # fails if it grew by more than +threshold+ percent and by at least +min_count+.
    class StatsDiff
      KINDS = { "exit" => "side exits", "send_fallback" => "send fallbacks", "ivar_fallback" => "ivar fallbacks",
                "compile_failure" => "compile failures" }.freeze

      def initialize(before, after, threshold: 10, min_count: 100, limit: 15)
        @threshold = threshold
        @min_count = min_count
        @limit = limit
        old = Reader.new(before).groups
        new = Reader.new(after).groups
        @groups = (new.keys | old.keys).map { |key| Group.new(old.fetch(key, []), new.fetch(key, [])) }
      end

      def failed? = @groups.any? { |group| fails?(group) }

      def to_s
        failing, passing = @groups.sort.partition { |group| fails?(group) }
        rule = "more than #{format("%g", @threshold)}% and at least #{digits(@min_count)}"
        lines = [*totals, *section("Grew by #{rule}", failing, failing.size),
                 *section("Grew by less", passing.select { |group| group.growth.positive? }, @limit),
                 *section("Shrank", passing.select { |group| group.growth.negative? }.reverse, @limit)]
        verdict = failing.empty? ? "ok: nothing" : "FAIL: #{failing.size} count#{"s" unless failing.one?}"
        [*lines, "", "#{verdict} grew by #{rule}", ""].join("\n")
      end

      private

      def fails?(group) = group.growth >= @min_count && group.growth * 100 > group.before * @threshold

      def totals
        KINDS.map do |kind, words|
          groups = @groups.select { |group| group.site.kind == kind }
          "#{words.ljust(17)}#{change(groups.sum(&:before), groups.sum(&:after))}"
        end
      end

      def section(title, groups, limit)
        return [] if groups.empty?

        rest = ["  and #{digits(groups.size - limit)} more"] if groups.size > limit
        ["", "#{title}:", *groups.first(limit).flat_map { |group| describe(group) }, *rest]
      end

      def describe(group)
        lines = group.changed_lines.map do |site, before, after|
          place = site.path ? "#{site.label}  #{site.path}:#{site.line}" : "(code that the lens did not edit)"
          "  #{change(before, after)}  #{Text.printable(place)}"
        end
        [*lines, "      #{Text.printable("#{group.site.reason} [#{group.site.counter}]").lstrip}"]
      end

      def change(before, after)
        share = before.zero? ? "new" : format("%+.1f%%", (after - before) * 100.0 / before)
        "#{digits(before)} -> #{digits(after)}#{" (#{share})" unless before == after}"
      end

      def digits(count) = count.to_s.gsub(/(?<=\d)(?=(\d{3})+\z)/, ",")
    end
  end
end
