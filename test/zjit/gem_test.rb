# frozen_string_literal: true

require_relative "test_helper"

# Installs the gem as users do, outside the checkout.
class GemTest < Minitest::Test
  PROGRAM = <<~RUBY
    def double(number) = number + number
    100.times { double(1) }
    70.times { double(1.0) }
    def caller_of_double = double(1)
    100.times { caller_of_double }
  RUBY

  def test_from_a_gem_file
    assert_success install(RUBY, build_env)
    assert_main_job(RUBY, "#{tmpdir}/gems/bin/zjit-lens", "stats", "-o", "stats.json", "--", RUBY, "app.rb")
    [%w[doctor], ["check", "--", RUBY, "app.rb"], ["record", "-o", "a.html", "--", RUBY, "app.rb"]].each do |arguments|
      assert_success outside(RUBY, "#{tmpdir}/gems/bin/zjit-lens", *arguments)
    end
  end

  def test_from_a_git_url_in_a_gemfile
    write_file("Gemfile", %(gem "zjit-lens", git: "file://#{repository}"\n))
    assert_success outside(*BUNDLE, "install", env: build_env)
    assert_main_job(*BUNDLE, "exec", "zjit-lens", "stats", "-o", "stats.json", "--", RUBY, "app.rb")
    code = "Bundler.require; print ZJIT::Lens.status[:host]"
    assert_match(/\A(attached|embedded)\z/, assert_success(outside(*BUNDLE, "exec", RUBY, "--zjit", "-e", code)).out)
  end

  def test_missing_build_tools_are_named
    result = install(RUBY, { "PATH" => tmpdir })
    refute_predicate result.status, :success?
    assert_match(/not found:\n- cargo \(Rust.*\n- a C compiler.*\n- make\n/, result.out + result.err)
  end

  def test_on_an_older_ruby_it_installs_without_rust
    ruby = old_ruby
    assert_success install(ruby, { "CARGO" => "no-such-cargo" })
    assert_equal "none", assert_success(outside(ruby, "-rzjit-lens", "-e", "print ZJIT::Lens.status[:host]")).out
    assert_includes outside(ruby, "#{tmpdir}/gems/bin/zjit-lens", "doctor").out, "has no ZJIT"
  end

  # No such Ruby can be had here, so this one is given their names.
  def test_on_rubies_and_systems_that_it_cannot_serve_it_installs_and_says_what_to_use
    { "RUBY_ENGINE" => %w[truffleruby --cpusampler], "RUBY_PLATFORM" => %w[arm64-darwin25 --zjit-stats],
      "RUBY_VERSION" => %w[4.1.0 --zjit-stats] }.each do |name, (value, advice)|
      disguise = write_file("disguise.rb", "module ZJIT; module Lens; #{name} = #{value.dump}; end; end")
      env = { "RUBYOPT" => "-r#{disguise}", "CARGO" => "no-such-cargo" }
      assert_success install(RUBY, env)
      assert_includes outside(RUBY, "#{tmpdir}/gems/bin/zjit-lens", "doctor", env:).out, advice
      code = "require 'zjit-lens'; begin; ZJIT::Lens.profile {}; rescue ZJIT::Lens::Error; print $!.message; end"
      assert_match(/\Acannot profile: .*#{advice}/, outside(RUBY, "-e", code, env:).out)
    end
  end

  def test_a_missing_libclang_is_named
    result = install(RUBY, build_env.merge("LIBCLANG_PATH" => "#{tmpdir}/nowhere"))
    refute_predicate result.status, :success?
    assert_match(/not found:\n- libclang \(Debian/, result.out + result.err)
  end

  private

  def assert_main_job(*command)
    write_file("app.rb", PROGRAM)
    assert_success outside(*command)
    sites = JSON.load_file("#{tmpdir}/stats.json")["sites"]
    exits = sites.select { |site| site["kind"] == "exit" && site["label"] == "Object#double" }
    assert_equal([[1, 70]], exits.map { |site| site.values_at("line", "count") })
  end

  def install(ruby, env)
    gem = ["-rrubygems/gem_runner", "-e", "Gem::GemRunner.new.run(ARGV)", "--"]
    assert_success run_command(RUBY, *gem, "build", "--output", "#{tmpdir}/lens.gem", chdir: ROOT)
    outside(ruby, *gem, "install", "--local", "--no-document", "--install-dir", "gems", "lens.gem", env:)
  end

  def outside(*command, env: {})
    own = { "RUBYLIB" => nil, "GEM_HOME" => "#{tmpdir}/gems", "BUNDLE_USER_HOME" => "#{tmpdir}/bundle",
            "PATH" => ENV.fetch("PATH").sub("#{ROOT}/exe:", "") }
    run_command(*command, env: own.merge(env), chdir: tmpdir, timeout: 1800)
  end

  # A copy of the checkout's build saves compiling the dependencies again. Those of our crates that no signal
  # handler runs are not optimized.
  def build_env
    crates = Dir["#{ROOT}/{*,ext/*,ext/*/*}/Cargo.toml"].map { |manifest| File.read(manifest)[/^name = "(.*)"/, 1] }
    crates -= %w[zjit_lens zjit_lens_core]
    write_file(".cargo/config.toml", crates.map { |name| "[profile.release.package.#{name}]\nopt-level = 0\n" }.join)
    FileUtils.mkdir("#{tmpdir}/target")
    built = File.expand_path("release", ENV.fetch("CARGO_TARGET_DIR", "#{ROOT}/target"))
    run_command("cp", "-a", built, "#{tmpdir}/target")
    FileUtils.rm_f(Dir.glob("#{tmpdir}/target/release/{,deps/}libzjit_lens.so"))
    { "CARGO_TARGET_DIR" => "#{tmpdir}/target" }
  end

  # The working tree's gem files, committed or not.
  def repository
    files = Gem::Specification.load("#{ROOT}/zjit-lens.gemspec").files + ["zjit-lens.gemspec"]
    FileUtils.mkdir(path = "#{tmpdir}/zjit-lens")
    assert_success run_command("cp", "--parents", *files, path, chdir: ROOT)
    [%w[init], %w[add .], %w[-c user.name=test -c user.email=test@example.com commit -m test]].each do |arguments|
      assert_success run_command("git", *arguments, chdir: path)
    end
    path
  end
end
