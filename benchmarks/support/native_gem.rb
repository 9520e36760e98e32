# frozen_string_literal: true

require "fileutils"
require "rbconfig"
require_relative "../../bin/support/tools"

# Builds the C extension of a gem from Debian's source package, for the running Ruby.
module NativeGem
  # The load path of the gem. `sources` is a pattern within the package, and `feature` is what the gem requires.
  def self.load_path(name, package, sources:, feature:, cflags: [])
    source = Tools.install(:"debian-source", name, package)
    folder = "#{Tools::ROOT}/target/#{name}/#{RUBY_PLATFORM}-#{RUBY_VERSION}"
    library = "#{folder}/#{feature}.so"
    files = Dir.glob(sources, base: source).map { |file| "#{source}/#{file}" }
    compile(files, library, cflags:) unless File.exist?(library)
    ["#{source}/lib", folder]
  end

  def self.compile(files, library, cflags: [])
    FileUtils.mkdir_p(File.dirname(library))
    draft = "#{library}.#{Process.pid}"
    includes = RbConfig::CONFIG.values_at("rubyhdrdir", "rubyarchhdrdir").map { |headers| "-I#{headers}" }
    system("cc", "-O3", "-w", "-shared", "-fPIC", *cflags, *includes, *files, "-o", draft, exception: true)
    File.rename(draft, library)
  end
end
