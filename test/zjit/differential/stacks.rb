# frozen_string_literal: true

module Differential
  # Holds sampled stacks against a generated program's text.
  class Stacks
    METHOD = /(?:\A| in )Object#(m\d+)\z/

    def initialize(source)
      @lines = ["", *source.lines]
      starts = @lines.each_index.select { @lines[_1].match?(/\A(def m\d+|Array.new)\(/) }
      @ranges = starts.each_cons(2).to_h { |first, following| [@lines[first][/m\d+/], first...following] }
    end

    # Says what is wrong with the first stack that the program cannot have had.
    def fault(stacks) = stacks.find { !possible?(_1) }&.inspect

    private

    # An event redefines m0 in the middle of some other method's line.
    def possible?(frames)
      frames.zip(frames.drop(1)).all? do |(label, path, line), (_, caller_path, caller_line)|
        next true unless path == "program.rb"

        text = (@lines[line] if line&.positive?) or next false
        name = label[METHOD, 1] or next true
        next false unless @ranges[name].cover?(line) || text.include?("def #{name}")

        label.include?(" in ") || (caller_path == "program.rb" && @lines[caller_line.to_i].match?(/\b#{name}\b/))
      end
    end
  end
end
