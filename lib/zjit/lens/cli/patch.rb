# frozen_string_literal: true

require_relative "../patch_set"

module ZJIT
  module Lens
    module CLI
      # zjit-lens patch. It needs no extension, so it runs on any Ruby that the gem installs on.
      class Patch < Command
        private

        def usage = "patch [--revert] TREE"

        def options(parser)
          parser.on("--revert", "Take the patch-set out again") { @revert = true }
        end

        def call(arguments)
          raise Error, "give one CRuby source tree\nUsage: zjit-lens #{usage}" unless arguments.size == 1

          folder = arguments.fetch(0)
          patch_set = PatchSet.new(folder)
          done = @revert ? "Reverted the patch-set in Ruby #{patch_set.revert}" : "Patched Ruby #{patch_set.apply}"
          puts "#{done} at #{folder}. configure.ac has changed, so a configure script made before is out of date."
          0
        end
      end
    end
  end
end
