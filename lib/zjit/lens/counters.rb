# frozen_string_literal: true

require_relative "text"

module ZJIT
  # The counters as monitoring needs them.
  module Lens
    # Prometheus's rule for names, less those that it reserves and those that the metrics use.
    LABEL_NAME = /\A(?!__|(counter|feature|insn|line|method|path|reason|type)\z)[a-zA-Z_]\w*\z/
    private_constant :Counters, :LABEL_NAME

    class << self
      # The counters for Prometheus, with the +top+ lines of each kind. Every series has the +labels+; the default
      # keeps the workers of one server apart. Prometheus reads the text as either of its formats. With +strict+ it is
      # OpenMetrics to the letter, which `promtool check metrics` does not read.
      def openmetrics(labels: { pid: Process.pid }, top: 10, strict: false)
        raise ArgumentError, "top must be 0 or more, not #{top.inspect}" unless top.is_a?(Integer) && top >= 0

        pairs = labels.to_h do |name, value|
          raise ArgumentError, "#{name.inspect} cannot name a label" unless name.to_s.match?(LABEL_NAME)

          [name.to_s, Text.utf8(value)]
        end
        Counters.metrics(pairs.to_a, top, strict, status[:host] != :none)
      end

      # What the calling thread counted while the block ran, whatever other threads did meanwhile. Nil where that
      # cannot be known: with counters off, under a fiber scheduler, and once a Ractor has started.
      def count
        before = Counters.of_thread
        yield
        return unless before
        return if Fiber.scheduler

        after = Counters.of_thread
        return unless after

        { side_exit_count: after[0] - before[0], compiled_iseq_count: after[1] - before[1],
          failed_iseq_count: after[2] - before[2], compile_time_ns: after[3] - before[3],
          invalidation_time_ns: after[4] - before[4] }
      end
    end
  end
end
