# frozen_string_literal: true

require "tempfile"

# A shell starts background jobs with these ignored, and children would inherit that.
%w[INT QUIT].each { |signal| Signal.trap(signal, "DEFAULT") }

# A process in a group of its own, with captured output and a time limit.
class Child
  Result = Struct.new(:command, :out, :err, :status) do
    def json = JSON.parse(out)
    def to_s = "#{command.join(" ")}: #{status}\n-- stdout\n#{out}\n-- stderr\n#{err}".scrub
  end

  # The caller's own settings must not decide what a test sees.
  BASE_ENV = {
    "RUBYLIB" => "#{Tools::ROOT}/lib", "RUBYOPT" => nil, "ZJIT_LENS" => nil, "RUBY_YJIT_ENABLE" => nil,
    "RUBY_ZJIT_ENABLE" => nil
  }.freeze

  attr_reader :pid

  # Other options go to Process.spawn.
  def initialize(*command, env: {}, stdin: "", timeout: 120, **options)
    @command = command
    @timeout = timeout
    input, @out, @err = Array.new(3) { Tempfile.create(anonymous: true) }
    input.pwrite(stdin, 0)
    streams = { in: input, out: @out, err: @err }
    @pid = Process.spawn(BASE_ENV.merge(env), [command[0]] * 2, *command.drop(1), pgroup: true, **streams, **options)
    @waiter = Process.detach(@pid)
    input.close
  end

  def out = read(@out)
  def err = read(@err)
  def signal(name) = Process.kill(name, pid)

  # Waits until the block is true, and returns its value.
  def await
    deadline = Time.now + @timeout
    loop do
      alive = @waiter.alive?
      value = yield(self)
      return value if value

      give_up("ended too early") unless alive
      give_up("timed out after #{@timeout} s") if Time.now > deadline
      sleep 0.02
    end
  end

  def wait
    give_up("timed out after #{@timeout} s") unless @waiter.join(@timeout)
    result
  ensure
    kill if @waiter.alive?
  end

  # Ends the process and all that it started.
  def kill
    Process.kill(:KILL, -pid)
    @waiter.join
  rescue Errno::ESRCH
    nil
  end

  private

  def result = Result.new(@command, out, err, @waiter.value)

  def read(file) = file.pread(file.size, 0).force_encoding(Encoding::UTF_8)

  def give_up(why)
    kill
    raise Minitest::Assertion, "#{why}: #{result}"
  end
end
