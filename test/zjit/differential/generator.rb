# frozen_string_literal: true

module Differential
  # Writes a random Ruby program whose value is a list of results.
  #
  # Its methods m0, m1, ... call only methods before them, so it ends. Late rounds bring values of other types, and
  # events that break ZJIT's assumptions in the middle of running frames.
  class Generator
    ROUNDS = 48
    # Roughly how many statements a method may run, its callees' included.
    BUDGET = 200

    PRELUDE = <<~RUBY
      K0, K1, LIST = 3, 7, [1, 2, 3, 4].freeze
      class Box
        attr_accessor :value
        def initialize(value) = (@value = value)
        def get = @value
        def mix(x) = @value + x
      end
      class Crate < Box
        def initialize(value) = (@lid = 1; super)
        def mix(x) = super - @lid
      end
      Pair = Struct.new(:get) { def mix(x) = x - get }
      def small(x) = x % 1009
      def twice(x) = yield(x) + yield(1)
      def pass(x, &block) = twice(x, &block)
      def down(n, x) = n > 0 ? down(n - 1, x) + K0 : x
      def options(a, b = 2, *rest, c: 3) = a + b + c + rest.size
      def optional(a, b = 2, c = b + 1) = a - b + c
      def once(name) = ($fired[name] ||= [yield])
      def change_constant(name, value) = (Object.send(:remove_const, name); Object.const_set(name, value))
      $fired, $total, $round, $box, $text, @a, @b = {}, 0, 0, Box.new(1), +"text", 1, 2
    RUBY

    EVENTS = [
      "change_constant(:K0, 11)", "change_constant(:K1, 0.5)", "change_constant(:LIST, [9, 8, 7, 6])",
      "Box.class_eval { def get = 42 }", "Box.prepend(Module.new { def mix(x) = super * 2 })",
      "Object.class_eval { def small(x) = x % 97 }", "Object.class_eval { def m0(a, b) = 5 }",
      "Integer.prepend(Module.new { def ^(other) = 1 })", "Integer.prepend(Module.new { def *(other) = self + other })",
      "Array.prepend(Module.new { def max = first })", "$text.define_singleton_method(:bytesize) { 99 }",
      "$box = Crate.new(5)", "$box = Pair.new(6)", "$box.instance_variable_set(:@extra, 1)", "@fresh = @a = 1.5",
      "TracePoint.new(:line, :call) { $total += 1 }.enable { small(1) }", "GC.compact", "GC.compact", "GC.start"
    ].freeze

    attr_reader :source

    def initialize(seed)
      @random = Random.new(seed)
      @costs = []
      methods = Array.new(@random.rand(2..5)) { |index| definition(index) }
      odd = pick("2.5", "2**62", "-3", "2**70", "1r", "nil")
      @source = <<~RUBY
        #{PRELUDE}#{methods.join}
        Array.new(#{ROUNDS}) do |round|
          $round = round
          a = round > #{late} && round % 3 == 0 ? #{odd} : round
          [#{@costs.each_index.map { "(catch(:out) { m#{_1}(a, round & 7) } rescue $!.class)" }.join(", ")}, $total]
        end
      RUBY
    end

    private

    def pick(*choices) = choices.sample(random: @random)
    def late = @random.rand((ROUNDS / 3)...ROUNDS)
    def local = pick("a", "b", "c", "d")

    def definition(index)
      @cost = 0
      @repeats = 1
      text = "def m#{index}(a, b)\nc = #{@random.rand(9)}\nd = b\n#{statements(3)}#{expression(2)}\nend\n"
      @costs << @cost
      text
    end

    def statements(depth) = Array.new(@random.rand(1..3)) { "#{statement(depth)}\n" }.join

    def repeated(times)
      @repeats *= times
      yield.tap { @repeats /= times }
    end

    def statement(depth)
      @cost += @repeats
      return simple_statement if depth.zero? || @cost > BUDGET

      body = -> { statements(depth - 1) }
      case @random.rand(14)
      when 0, 1 then "if #{condition}\n#{body.call}else\n#{body.call}end"
      when 2, 3 then repeated(4) { "i#{depth} = 0\nwhile i#{depth} < 4\ni#{depth} += 1\n#{body.call}#{leave}\nend" }
      when 4 then repeated(3) { "#{iterator} do |e|\nc += e\n#{body.call}#{leave}\nend" }
      when 5 then "begin\n#{body.call}rescue ZeroDivisionError, IndexError\n#{body.call}end"
      when 6 then "begin\n#{body.call}ensure\n$total += 1\nend"
      when 7 then "case #{local}\nwhen 0, 1\n#{body.call}when 2..5\n#{body.call}end"
      when 8 then "#{local} = small(#{elsewhere}) if $round % 16 == 15"
      else simple_statement
      end
    end

    def simple_statement
      case @random.rand(12)
      when 0 then "#{pick("return #{expression(1)}", "raise IndexError", "throw :out, c")} if #{rare}"
      when 1 then "#{pick("@a", "@b", "$total")} = small(#{expression(1)})"
      when 2, 3 then "once(#{@random.rand(1 << 30)}) { #{pick(*EVENTS)} } if $round == #{late}"
      when 4 then "$box.value = #{local} if Box === $box"
      else "#{local} = small(#{expression(2)})"
      end
    end

    def iterator = pick("3.times", "LIST.each", "1.upto(3)")
    def leave = pick("", "", "break if #{condition}", "next if #{condition}\nd += 1")
    def rare = "($round + b) % #{@random.rand(5..13)} == 0"

    def condition
      pick("#{expression(1)} #{pick("<", "<=", "==", "!=", ">")} #{expression(0)}", "b.even?", "$round > #{late}", rare)
    end

    def elsewhere
      pick("Thread.new { Thread.current.report_on_exception = false; #{call(1)} }.value",
           "Fiber.new { twice(1) { |x| Fiber.yield(#{call(1)}) } }.resume")
    end

    def expression(depth)
      return atom if depth.zero?

      operand = -> { expression(depth - 1) }
      case @random.rand(20)
      when 0..4 then "(#{operand.call} #{pick("+", "+", "-", "-", "*")} #{operand.call})"
      when 5 then "(#{operand.call} #{pick("/", "%", "&", "|", "^", ">>")} #{pick("b", "3", "5")})"
      when 6 then "(#{condition} ? #{operand.call} : #{operand.call})"
      when 7..10 then call(depth)
      when 11 then "$box.mix(#{operand.call})"
      when 12 then "#{pick("twice", "pass")}(#{operand.call}) { |x| x + #{repeated(2, &operand)} }"
      when 13 then "[#{operand.call}, #{operand.call}]#{pick(".max", ".sum", ".last", "[b & 1]", ".fetch(b % 3)")}"
      when 14 then pick("\"<\#{#{operand.call}}>\".size", "{ k: #{operand.call} }[:k]", "#{operand.call}.abs")
      when 15 then "#{pick("options", "optional")}(#{Array.new(@random.rand(1..3)) { operand.call }.join(", ")})"
      when 16 then pick("down(b.to_i % 16, #{operand.call})", "->(x) { x + c }.call(#{operand.call})")
      else atom
      end
    end

    def atom
      pick(local, local, local, @random.rand(20).to_s, "K0", "K1", "@a", "@b", "$box.get", "LIST[b & 3]",
           "$text.bytesize")
    end

    def call(depth)
      callee = pick(*@costs.each_index.select { @cost + (@costs[_1] * @repeats) < BUDGET })
      return atom unless callee

      @cost += @costs[callee] * @repeats
      arguments = "#{expression(depth - 1)}, b"
      pick("m#{callee}(#{arguments})", "m#{callee}(#{arguments})", "send(:m#{callee}, #{arguments})")
    end
  end
end
