# frozen_string_literal: true

require_relative "../../bin/support/tools"

# The libraries that the workloads, the example app and the tests of the integrations run on.
module Libraries
  PACKAGES = %w[
    ruby-actionpack=actionpack:7.2.2.2 ruby-actionview=actionview:7.2.2.2 ruby-activesupport=activesupport:7.2.2.2
    ruby-builder=builder:3.2.4 ruby-chunky-png=chunky_png:1.4.0 ruby-concurrent=concurrent-ruby:1.3.5
    ruby-connection-pool=connection_pool:2.4.1 ruby-erubi=erubi:1.12.0 ruby-i18n=i18n:1.14.7
    ruby-kramdown=kramdown:2.5.1 ruby-liquid=liquid:5.4.0 ruby-mustermann=mustermann:3.0.0 ruby-rack=rack:3.1.20
    ruby-rack-protection=rack-protection:4.1.1 ruby-rack-session=rack-session:2.1.1 ruby-rack-test=rack-test:2.2.0
    ruby-rackup=rackup:2.1.0 ruby-railties=railties:7.2.2.2 ruby-rouge=rouge:4.5.1 ruby-sequel=sequel:5.63.0
    ruby-sinatra=sinatra:4.1.1 ruby-thor=thor:1.3.2 ruby-tilt=tilt:2.4.0 ruby-tzinfo=tzinfo:2.0.6
    ruby-useragent=useragent:0.16.8 ruby-webrick=webrick:1.9.1 ruby-zeitwerk=zeitwerk:2.6.8
  ].freeze

  def self.load_path = @load_path ||= [*Tools.load_path("libraries", PACKAGES), "#{__dir__}/shims"]

  # Installs the libraries if need be, and requires the features.
  def self.use(*features)
    $LOAD_PATH.concat(load_path - $LOAD_PATH)
    features.each { |feature| require feature }
  end
end
