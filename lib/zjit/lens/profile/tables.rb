# frozen_string_literal: true

module ZJIT
  module Lens
    class Profile
      # `frames` is leaf first. Samples of the same stack share it.
      Sample = Struct.new(:thread_id, :time_ns, :weight_ns, :state, :frames, :tags, :fiber_id, :ractor_id, :pid)

      # `cause` says why ZJIT left the frame to the interpreter, and `exit_site` where, if the cause is :side_exit.
      Frame = Struct.new(:label, :path, :line, :tier, :cause, :exit_site)

      # `counter` and `reason` are nil unless stats were on.
      ExitSite = Struct.new(:counter, :label, :path, :line, :reason)

      ExitCost = Struct.new(:site, :weight_ns)

      # `id` is the Thread's object_id.
      ThreadInfo = Struct.new(:id, :name, :pid, :ractor_id)

      # Makes objects of the extension's tables.
      class Tables
        MAX_SAMPLES = 50_000_000

        def initialize(data) = @data = data

        def threads = @data.threads.map { |row| ThreadInfo.new(*row).freeze }

        def exit_costs = @data.exit_costs.map { |site, weight| ExitCost.new(ExitSite.new(*site).freeze, weight).freeze }

        # Without an `origin` for their times, equal samples are one object.
        def samples(origin)
          raise Error, "more than #{MAX_SAMPLES} samples are too many for an Array" if @data.sample_count > MAX_SAMPLES

          threads = self.threads
          contexts = @data.contexts
          stacks = self.stacks
          samples = []
          @data.samples.each_slice(4) do |time, count, stack, context|
            index, fiber, state, tags, weight = contexts[context]
            thread = threads.fetch(index)
            sample = Sample.new(thread.id, nil, weight, state, stacks[stack], tags.freeze, fiber, thread.ractor_id,
                                thread.pid)
            next samples.fill(sample.freeze, samples.size, count) unless origin

            count.times do |tick|
              copy = tick == count - 1 ? sample : sample.dup
              copy.time_ns = origin + time + (tick * weight)
              samples << copy.freeze
            end
          end
          # A long sleep is one row, which other threads' rows overlap.
          origin && threads.size > 1 ? samples.sort_by!(&:time_ns) : samples
        end

        private

        def stacks
          frames = @data.frames.map do |label, path, line, tier, cause, site|
            Frame.new(-label, path && -path, line, tier, cause, site && ExitSite.new(*site).freeze).freeze
          end
          Hash.new { |known, stack| known[stack] = @data.stack(stack).map { |index| frames[index] }.freeze }
        end
      end
      private_constant :Tables
    end
  end
end
