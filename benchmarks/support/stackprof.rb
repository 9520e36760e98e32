# frozen_string_literal: true

require_relative "native_gem"

# Unmodified stackprof, from Debian's source package, built for the running Ruby.
module Stackprof
  # The flags that make Ruby load it.
  def self.flags
    folders = NativeGem.load_path("stackprof", "ruby-stackprof", sources: "ext/*/*.c", feature: "stackprof/stackprof")
    [*folders.map { |folder| "-I#{folder}" }, "-rstackprof"]
  end
end
