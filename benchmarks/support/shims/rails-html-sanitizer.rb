# frozen_string_literal: true

# Action View names this constant at load. The real one needs nokogiri, and nothing here sanitizes HTML.
module Rails
  module HTML4
    module Sanitizer; end
  end
end
