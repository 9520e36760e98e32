# frozen_string_literal: true

require_relative "../../preload"
require_relative "../../run_output"

module ZJIT
  module Lens
    module Preload
      class Record
        # A process's profile file. It is written at the end, and also before `exec`, which may fail or start a Ruby
        # that has the same pid and so wants the same name.
        class Output
          # The pid and the path of the file that was written before `exec`.
          LEFT = "ZJIT_LENS_RECORD_LEFT"

          def initialize(run_output, format)
            @run_output = run_output
            @format = format
            left = ENV.delete(LEFT).to_s.b
            move_aside(left.delete_prefix("#{Process.pid} ")) if left.to_i == Process.pid
          end

          def stream? = @run_output.stream?

          # The profile, with what this process saved before an `exec` that failed.
          def complete(profile) = saved? ? Profile.merge([@saved, profile]) : profile

          # Returns the path, or nil if the profile had to go elsewhere.
          def save(profile)
            path = saved? ? @path : @run_output.path
            profile.write(path, format: @format)
            path
          rescue Error, SystemCallError => e
            why = e.is_a?(SystemCallError) ? Error.words(e) : e.message
            Preload.to_stderr("zjit-lens: cannot write #{path}: #{why}; the profile is in #{save_elsewhere(profile)}\n")
            nil
          end

          def save_before_exec(profile)
            path = save(profile)
            return path unless path && File.file?(path) && !path.b.match?(RunOutput::DESCRIPTOR)

            @pid = Process.pid
            @saved = profile
            ENV[LEFT] = "#{@pid} #{path}"
            @path = path
          end

          private

          def saved? = @pid == Process.pid

          def save_elsewhere(profile)
            spare = File.join(ENV.fetch("TMPDIR", "/tmp"), "zjit-lens-#{Random.urandom(6).unpack1("H*")}.zlens")
            File.open(spare, "wx", 0o600).close
            profile.write(spare)
            spare
          end

          # A launcher comes before its program, so the name is the last Ruby's.
          def move_aside(path)
            extension = File.extname(path)
            stem = path.delete_suffix(extension).delete_suffix(".#{Process.pid}")
            turn = 1
            turn += 1 while File.exist?(aside = "#{stem}.#{Process.pid}-#{turn}#{extension}")
            File.rename(path, aside)
          rescue SystemCallError => e
            Preload.to_stderr("zjit-lens: cannot rename #{path}: #{Error.words(e)}\n")
          end
        end
      end
    end
  end
end
