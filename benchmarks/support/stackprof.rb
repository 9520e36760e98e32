# frozen_string_literal: true

require "fileutils"
require "rbconfig"
require_relative "../../bin/support/tools"

# Unmodified stackprof, from Debian's source package, built for the running Ruby.
module Stackprof
  module_function

  def source = Tools.install(:"debian-source", "stackprof", "ruby-stackprof")

  # The flags that make Ruby load it.
  def flags
    source = self.source
    folder = "#{Tools::ROOT}/target/stackprof/#{RUBY_PLATFORM}-#{RUBY_VERSION}"
    library = "#{folder}/stackprof/stackprof.so"
    build("#{source}/ext/stackprof/stackprof.c", library) unless File.exist?(library)
    ["-I#{source}/lib", "-I#{folder}", "-rstackprof"]
  end

  def build(source, library)
    FileUtils.mkdir_p(File.dirname(library))
    draft = "#{library}.#{Process.pid}"
    includes = RbConfig::CONFIG.values_at("rubyhdrdir", "rubyarchhdrdir").map { |folder| "-I#{folder}" }
    system("cc", "-O3", "-w", "-shared", "-fPIC", *includes, source, "-o", draft, exception: true)
    File.rename(draft, library)
  end
end
