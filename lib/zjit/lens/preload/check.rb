# frozen_string_literal: true

require_relative "../../lens"
require_relative "../code_dump"
require_relative "../preload"

module ZJIT
  module Lens
    module Preload
      # What `zjit-lens check` does inside each Ruby process.
      module Check
        class << self
          def start
            return Preload.complain_once("no check: this Ruby has no ZJIT") unless defined?(RubyVM::ZJIT)
            return Preload.complain_once("no check: YJIT is on") if defined?(RubyVM::YJIT) && RubyVM::YJIT.enabled?

            RubyVM::ZJIT.enable unless RubyVM::ZJIT.enabled?
            folder = ENV.fetch(CodeDump::FOLDER)
            # Registered before the program's own handlers, so it runs after them.
            at_exit { dump(folder) }
          end

          private

          def dump(folder)
            CodeDump.write(folder)
          rescue SystemCallError => e
            Preload.to_stderr("zjit-lens: cannot copy the code of process #{Process.pid}: #{e.message}\n")
          end
        end
      end
    end
  end
end

ZJIT::Lens::Preload::Check.start
