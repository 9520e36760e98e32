# frozen_string_literal: true

# Ruby's view of bin/setup: installs a tool on first use and returns its folder.
module Tools
  class Unavailable < StandardError; end

  ROOT = File.expand_path("../..", __dir__)

  module_function

  # kind is one of those that bin/setup lists.
  def install(kind, name, *packages)
    folder = IO.popen(["#{ROOT}/bin/setup", kind.to_s, name, *packages], &:read).chomp
    raise Unavailable, "could not install #{name} (#{packages.join(", ")})" if folder.empty?

    folder
  end

  # The load path of pure-Ruby libraries, each given as "DEBIAN_PACKAGE=GEM:VERSION".
  def load_path(name, libraries)
    folder = install(:"ruby-libraries", name, *libraries)
    patterns = %w[{usr/share/rubygems-integration/all/,}gems/*/lib{,/concurrent-ruby} usr/lib/ruby/vendor_ruby]
    Dir.glob(patterns, base: folder).map { |path| File.join(folder, path) }
  end
end
