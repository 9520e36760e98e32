# frozen_string_literal: true

require "digest"

# Builds C extensions for the Ruby under test with plain `cc`, once per version of their sources.
module CExtension
  INCLUDES = ["#{Tools::ROOT}/include", *RbConfig::CONFIG.values_at("rubyhdrdir", "rubyarchhdrdir")].freeze
  STRICT = %w[-Wall -Wextra -Werror -Wno-unused-parameter].freeze
  MODES = { interpreter: [], yjit: %w[--yjit], zjit: %w[--zjit] }.freeze
  # With stats on, the attached host lays its code out and finds its lines in another way.
  ALL_MODES = { **MODES, zjit_stats: %w[--zjit-stats-quiet] }.freeze

  # The flags that make Ruby require the extension built from `source`, whose Init function is named after it.
  def c_extension(...) = ["-r#{c_library(...)}"]

  # The environment that loads the library built from `source` ahead of the C library.
  def preload(source) = { "LD_PRELOAD" => c_library(source) }

  def c_library(source, cflags: STRICT)
    source = File.expand_path(source, Tools::ROOT)
    inputs = [source, *Dir["{#{File.dirname(source)},#{INCLUDES.first}}/*.h"]].map { File.binread(_1) }
    folder = "#{Tools::ROOT}/target/c-extensions/#{Digest::SHA256.hexdigest([inputs, INCLUDES, cflags].inspect)}"
    library = "#{folder}/#{File.basename(source, ".c")}.so"
    unless File.exist?(library)
      FileUtils.mkdir_p(folder)
      draft = "#{library}.#{Process.pid}.#{Thread.current.object_id}"
      includes = INCLUDES.flat_map { ["-isystem", _1] }
      assert_success run_command("cc", "-O2", "-g", "-shared", "-fPIC", *cflags, *includes, source, "-o", draft)
      File.rename(draft, library)
    end
    library
  end

  # The flags that run Ruby in `mode`, with the lens and the extension built from `source`.
  def lens_flags(mode, source)
    skip "skipped: this Ruby has no YJIT" if mode == :yjit && !defined?(RubyVM::YJIT)
    [*ALL_MODES.fetch(mode), "-rzjit/lens", *c_extension(source)]
  end
end
