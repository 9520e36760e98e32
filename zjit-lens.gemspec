# frozen_string_literal: true

require_relative "lib/zjit/lens/version"

Gem::Specification.new do |spec|
  spec.name = "zjit-lens"
  spec.version = ZJIT::Lens::VERSION
  spec.authors = ["The zjit-lens authors"]
  spec.summary = "Exact per-line ZJIT counters, and a profiler that shows what ZJIT did with your code"
  spec.description = "Active on CRuby 4.0 on x86-64 Linux. On any other Ruby it installs, loads and does nothing."
  spec.license = "BSD-2-Clause"
  # Wider than the Rubies that the lens serves, so that a shared Gemfile resolves on all of them.
  spec.required_ruby_version = ">= 3.1"

  # Cargo reads every member of the workspace, also those that the extension does not use.
  crates = File.read("#{__dir__}/Cargo.toml")[/^members = \[(.*?)\]/m, 1].scan(/"(.*?)"/).flatten
  patterns = ["{#{crates.join(",")},exe,include,lib,patches,sig}/**/*", "configure.ac.patch", "Cargo.{toml,lock}",
              "{README,CHANGELOG}.md", "LICENSE"]
  spec.files = Dir.glob(patterns, base: __dir__).grep_v(%r{\.so\z|_checker\z|/Makefile\z|/target/})
                  .select { |path| File.file?("#{__dir__}/#{path}") }
  spec.bindir = "exe"
  spec.executables = ["zjit-lens"]
  spec.extensions = ["ext/zjit_lens/extconf.rb"]
end
