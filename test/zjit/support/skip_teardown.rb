# frozen_string_literal: true

# Loaded by programs with M:N threads. CRuby 4.0 can crash if it frees the VM just as such a thread ends.
at_exit do
  $stdout.flush
  exit!(0) unless $! # rubocop:disable Style/SpecialGlobalVars
end
