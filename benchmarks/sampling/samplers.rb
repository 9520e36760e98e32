# frozen_string_literal: true

require "zjit/lens"

# Each sampler takes a rate, runs the block, and returns how many samples it took. All sample by the wall clock, the
# only mode in which the peers deliver the rate, except "lens, cpu".
module Samplers
  def self.lens(mode) = ->(hz, &work) { ZJIT::Lens.profile(mode:, hz:, &work).sample_count }

  ALL = {
    "empty handler" => lambda do |hz, &work|
      EmptyHandler.start(hz)
      work.call
      EmptyHandler.stop
    end,
    "lens, cpu" => lens(:cpu),
    "lens, wall" => lens(:wall),
    "stackprof" => ->(hz, &work) { StackProf.run(mode: :wall, interval: 1_000_000 / hz, &work)[:samples] }
  }.tap do |all|
    require "vernier"
    all["vernier"] = ->(hz, &work) { Vernier.profile(interval: 1_000_000 / hz, &work).main_thread[:weights].sum }
  rescue LoadError
    nil
  end.freeze
end
