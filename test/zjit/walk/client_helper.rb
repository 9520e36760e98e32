# frozen_string_literal: true

require_relative "../support/c_extension"

# Runs programs that call the C API through client.c.
module ClientHelper
  include CExtension

  # The value of the program's last expression. The program's lines keep their numbers.
  def ask_client(code, mode: :zjit, flags: [], **)
    value = "eval(DATA.set_encoding('UTF-8').read, binding, 'main.rb')"
    program = "$stdout.binmode.write(Marshal.dump(#{value}))\n__END__\n#{code}"
    flags = ["-W0", *flags, *lens_flags(mode, "#{__dir__}/client.c")]
    Marshal.load(run_ruby!(file: write_file("ask.rb", program), flags:, **).out) # rubocop:disable Security/MarshalLoad
  end

  # The given fields of the frames that are written in the program.
  def own_frames(walk, *fields) = walk[:frames].select { _1[:path] == "main.rb" }.map { _1.values_at(*fields) }

  def labels(walk) = own_frames(walk, :label).flatten
end
