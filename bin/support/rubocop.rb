# frozen_string_literal: true

require_relative "tools"

$LOAD_PATH.concat Tools.load_path("linter", %w[
  rubocop=rubocop:1.39.0 ruby-ast=ast:2.4.3 ruby-parallel=parallel:1.22.1 ruby-progressbar=ruby-progressbar:1.11.0
  ruby-rainbow=rainbow:3.1.1 ruby-regexp-parser=regexp_parser:2.6.1 ruby-rubocop-ast=rubocop-ast:1.24.0
  ruby-unicode-display-width=unicode-display_width:1.6.1 ruby-whitequark-parser=parser:3.3.4.2
])
$VERBOSE = nil # regexp_parser warns on every run that it predates Ruby 4.0.
require "rubocop"

exit RuboCop::CLI.new.run(["--cache", "false", "--format", "emacs", *ARGV])
