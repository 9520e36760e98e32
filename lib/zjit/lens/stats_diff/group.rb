# frozen_string_literal: true

module ZJIT
  module Lens
    class StatsDiff
      # One counter of one method, in two runs.
      class Group
        # What makes two lines the same one, the surest first. The last pairs whatever is left, in order.
        LIKENESSES = [%i[line total], %i[total], %i[line], []].freeze

        attr_reader :before, :after, :site

        def initialize(old, new)
          @old = old
          @new = new
          @before = old.sum(&:total)
          @after = new.sum(&:total)
          @site = new.first || old.first
        end

        def growth = after - before

        # The largest growth first.
        def <=>(other) = [other.growth, site.group] <=> [growth, other.site.group]

        # [site, count before, count after] for the lines that changed as the whole did, the largest change first.
        def changed_lines
          sign = growth <=> 0
          pairs.map { |old, new| [new || old, old ? old.total : 0, new ? new.total : 0] }
               .select { |_, before, after| (after <=> before) == sign }
               .sort_by { |site, before, after| [-(after - before).abs, site.line] }
        end

        private

        def pairs
          old, new = [@old, @new].map { |sites| by_line(sites) }
          found = []
          LIKENESSES.each do |members|
            waiting = old.group_by { |site| members.map { |member| site[member] } } # typeprof:ignore
            new = new.reject do |site|
              partner = waiting[members.map { |member| site[member] }]&.shift
              found << [partner, site] if partner
            end
            old = waiting.values.flatten(1).sort_by(&:line)
          end
          found + old.map { |site| [site, nil] } + new.map { |site| [nil, site] }
        end

        # A template that was compiled twice has two sites on a line.
        def by_line(sites)
          same = sites.group_by { |site| [site.line, site.path.to_s] }.sort.map(&:last)
          same.map { |twins| twins.first.dup.tap { |site| site.total = twins.sum(&:total) } }
        end
      end
      private_constant :Group
    end
  end
end
