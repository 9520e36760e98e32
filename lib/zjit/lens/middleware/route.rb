# frozen_string_literal: true

require_relative "../text"

module ZJIT
  module Lens
    class Middleware
      # Names a request that has been served by its route: "GET /products/:id".
      module Route
        LONGEST = 200

        def self.of(env, path)
          route = env["sinatra.route"] || "#{Text.utf8(env["REQUEST_METHOD"])} #{rails(env) || blur(path)}"
          Text.utf8(route)[0, LONGEST].to_s
        end

        def self.rails(env)
          return unless env.key?("action_dispatch.routes")

          request = ActionDispatch::Request.new(env)
          request.route_uri_pattern&.delete_suffix("(.:format)") if request.respond_to?(:route_uri_pattern)
        end

        # Without a router there is only the path, whose ids, tokens and addresses do not belong in a profile.
        def self.blur(path)
          parts = Text.utf8(path).split("/", -1)
          parts.map { |part| part.match?(/[\d@]|.{32}/) && !part.match?(/\Av\d\z/) ? ":id" : part }.join("/")
        end

        private_class_method :rails, :blur
      end
      private_constant :Route
    end
  end
end
