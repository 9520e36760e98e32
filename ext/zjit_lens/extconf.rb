# frozen_string_literal: true

# Builds the extension with cargo, and writes the Makefile that RubyGems installs it with. On a Ruby that the lens
# cannot serve it builds nothing. It does without mkmf, which JRuby lacks.
require "fileutils"
require "open3"
require "rbconfig"
require "tmpdir"
require_relative "../../lib/zjit/lens/support"

TOOLS = {
  ENV.fetch("CARGO", "cargo") => "cargo (Rust 1.85 or newer, from rustup or your system's packages)",
  "cc" => "a C compiler, as cc (Debian: build-essential)",
  ENV.fetch("MAKE", "make").split.first => "make"
}.freeze
LIBCLANG = "libclang (Debian: libclang-dev; set LIBCLANG_PATH if it is in an unusual place)"

def missing(tools) = abort("\nzjit-lens needs these build tools, which were not found:\n- #{tools.join("\n- ")}\n\n")

def build(target)
  env = { "RUBY" => RbConfig.ruby, "CARGO_TARGET_DIR" => target }
  command = [TOOLS.keys.first, "build", "--release", "--locked", "--manifest-path", "#{__dir__}/Cargo.toml"]
  log, status = Open3.capture2e(env, *command, "--package", "zjit_lens", "--package", "zjit_lens_checker")
  missing([LIBCLANG]) if log.b.include?("Unable to find libclang")
  abort "#{log}\nzjit-lens: cargo could not build the extension" unless status.success?
  FileUtils.cp("#{target}/release/libzjit_lens.so", "zjit_lens.so")
  FileUtils.install("#{target}/release/zjit_lens_checker", "zjit_lens_checker", mode: 0o755)
end

problem = ZJIT::Lens::Support.problem
if problem
  puts "zjit-lens will be inactive: #{problem}"
else
  absent = TOOLS.reject { |program, _| system(program, "--version", %i[out err] => File::NULL) }
  missing(absent.values) if absent.any?
  Dir.mktmpdir("zjit-lens") { |scratch| build(File.expand_path(ENV.fetch("CARGO_TARGET_DIR", scratch))) }
end

install = <<~MAKE
  \tmkdir -p "$(DESTDIR)$(sitearchdir)/zjit/lens"
  \tmv zjit_lens.so zjit_lens_checker "$(DESTDIR)$(sitearchdir)/zjit/lens"
MAKE
File.write("Makefile", <<~MAKE)
  sitearchdir = #{RbConfig::CONFIG["sitearchdir"]}
  all:
  clean:
  install:
  #{install unless problem}
MAKE
