# frozen_string_literal: true

require_relative "tools"

$LOAD_PATH.concat Tools.debian_load_path("rubocop", *%w[
  rubocop ruby-ast ruby-parallel ruby-progressbar ruby-rainbow ruby-regexp-parser ruby-rubocop-ast
  ruby-unicode-display-width ruby-whitequark-parser
])
require "rubocop"

exit RuboCop::CLI.new.run(["--cache", "false", "--format", "emacs", *ARGV])
