# frozen_string_literal: true

Libraries.use "rouge"

# One process highlights several languages, as a blog or a code host does.
samples = %w[ruby python javascript c rust go java sql css shell].map do |tag|
  lexer = Rouge::Lexer.find(tag)
  [lexer, lexer.demo]
end
formatter = Rouge::Formatters::HTML.new

Workloads.define("rouge") { samples.map { |lexer, source| formatter.format(lexer.new.lex(source)) } }
