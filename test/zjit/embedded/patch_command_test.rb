# frozen_string_literal: true

require_relative "../test_helper"
require_relative "../../../lib/zjit/lens/patch_set"

# The repository holds no CRuby, so the tree here has the right files, filled with numbered lines. A copy of the
# series is told their checksums.
class PatchCommandTest < Minitest::Test
  PatchSet = ZJIT::Lens::PatchSet
  PATCHES = ["#{ROOT}/configure.ac.patch", *Dir["#{ROOT}/patches/*.patch"]].freeze
  SERIES = PatchSet::Series.new(ROOT)
  KNOWN = SERIES.checksums("4.0.5").keys.freeze
  FILLER = (1..8000).map { "line #{_1}\n" }.join.freeze

  def setup
    KNOWN.each { write_file("ruby tree/#{_1}", FILLER) }
    File.chmod(0o755, "#{tree}/tool/leaked-globals")
    release("4.0.5")
    FileUtils.mkdir_p("#{tmpdir}/gem/zjit")
    FileUtils.cp_r(%w[configure.ac.patch patches include LICENSE].map { "#{ROOT}/#{_1}" }, "#{tmpdir}/gem")
    FileUtils.cp_r("#{ROOT}/zjit/src", "#{tmpdir}/gem/zjit")
    write_file("gem/patches/checksums.txt", KNOWN.map { "#{Digest::SHA256.hexdigest(FILLER)} #{_1} 4.0.5\n" }.join)
  end

  def test_the_patches_only_add_lines
    PATCHES.each do |patch|
      body = File.read(patch)[/^diff .*/m].lines
      allowed = %r{\A(\+|@@ -\d+,0 \+\d+,\d+ @@\n|diff --git |new file mode |--- (a/|/dev/null))}

      assert_empty body.grep_v(allowed), patch
    end
  end

  def test_every_release_has_a_checksum_for_every_file_that_gets_lines
    changed = PATCHES.flat_map { File.read(_1).scan(%r{^--- a/(.*)}) }.flatten.uniq
    created = PATCHES.flat_map { File.read(_1).scan(%r{^--- /dev/null\n\+\+\+ b/(.*)}) }.flatten

    assert_equal %w[4.0.0 4.0.1 4.0.2 4.0.3 4.0.4 4.0.5], SERIES.versions
    SERIES.versions.each { assert_equal (changed - created).sort, SERIES.checksums(_1).keys.sort }
  end

  def test_it_gives_what_git_apply_does_and_copies_the_core
    FileUtils.cp_r(tree, by_git = "#{tmpdir}/by git")
    outside_any_repository = { "GIT_CEILING_DIRECTORIES" => tmpdir }
    PATCHES.each do |patch|
      assert_success run_command("git", "apply", "--unidiff-zero", patch, chdir: by_git, env: outside_any_repository)
    end

    assert_equal "4.0.5", patch_set.apply
    copied, patched = contents.partition { |path, _| path.match?(%r{\Azjit/lens/(src|applied|LICENSE)|zjit_lens\.h\z}) }

    assert_equal contents(by_git), patched.to_h
    assert_equal File.binread("#{ROOT}/zjit/src/lib.rs"), copied.to_h["zjit/lens/src/lib.rs"].first
    assert_equal File.binread("#{ROOT}/include/zjit_lens.h"), copied.to_h["include/zjit_lens.h"].first
  end

  def test_revert_restores_every_byte_mode_and_folder_even_with_another_release_of_the_series
    before = contents
    patch_set.apply
    FileUtils.rm(Dir["#{tmpdir}/gem/patches/*.patch"])
    patch_set.revert

    assert_equal before, contents
  end

  def test_a_second_application_changes_nothing
    patch_set.apply

    assert_refused(/already applied/) { patch_set.apply }
  end

  def test_an_unknown_version_changes_nothing
    release("4.1.0")

    assert_refused(/is Ruby 4\.1\.0, and the patch-set knows only 4\.0\.5/) { patch_set.apply }
  end

  def test_a_modified_or_missing_file_changes_nothing
    write_file("ruby tree/zjit/src/hir.rs", "#{FILLER}// mine\n")
    File.delete("#{tree}/zjit.rb")

    assert_refused(%r{modified or missing.*\n  zjit\.rb\n  zjit/src/hir\.rs\z}) { patch_set.apply }
  end

  def test_crlf_line_ends_are_named
    KNOWN.each { write_file("ruby tree/#{_1}", FILLER.gsub("\n", "\r\n")) }

    assert_refused(/CRLF/) { patch_set.apply }
  end

  def test_a_file_of_the_users_is_not_overwritten
    write_file("ruby tree/zjit/src/lens.rs", "mine")

    assert_refused(%r{in the way.*\n  zjit/src/lens\.rs\z}) { patch_set.apply }
  end

  def test_a_failure_to_write_changes_nothing
    FileUtils.mkdir_p("#{tree}/include/zjit_lens.h#{PatchSet::Tree::STAGED}/blocked")

    assert_refused(/cannot write .*zjit_lens\.h/) { patch_set.apply }
  end

  def test_revert_keeps_edits_made_since
    patch_set.apply
    File.write("#{tree}/zjit/src/lens.rs", "// mine\n", mode: "a")

    assert_refused(%r{changed since.*\n  zjit/src/lens\.rs\z}) { patch_set.revert }
  end

  def test_revert_needs_a_sound_receipt
    assert_refused(/not applied/) { patch_set.revert }
    ["{", "[]", '{"files":{"../x":{"sha256":"","added":"all"}}}', '{"files":{"zjit.c":1}}'].each do |receipt|
      write_file("ruby tree/#{PatchSet::RECEIPT}", receipt)

      assert_refused(/is damaged/) { patch_set.revert }
    end
  end

  def test_the_command_says_why_it_refuses
    { [tree] => /modified or missing, for Ruby 4\.0\.5/, ["--revert", tree] => /not applied/, [] => /give one/,
      ["gem"] => /not the top of a CRuby source tree/, ["nowhere"] => /not a folder/ }.each do |arguments, message|
      result = run_cli("patch", *arguments)

      assert_equal 2, result.status.exitstatus
      assert_match message, result.err
    end
  end

  def test_the_command_applies_and_reverts
    FileUtils.cp_r(%W[#{ROOT}/exe #{ROOT}/lib], "#{tmpdir}/gem")
    command = [RUBY, "#{tmpdir}/gem/exe/zjit-lens", "patch"]
    env = { "RUBYLIB" => "#{tmpdir}/gem/lib" }
    before = contents

    assert_match(/\APatched Ruby 4\.0\.5/, assert_success(run_command(*command, "#{tree}/", env:)).out)
    refute_equal before, contents
    assert_match(/\AReverted/, assert_success(run_command(*command, ".", "--revert", chdir: tree, env:)).out)
    assert_equal before, contents
  end

  private

  def tree = "#{tmpdir}/ruby tree"
  def patch_set = PatchSet.new(tree, PatchSet::Series.new("#{tmpdir}/gem"))

  def release(version)
    major, minor, teeny = version.split(".")
    write_file("ruby tree/version.h", "#define RUBY_VERSION_TEENY #{teeny}\n")
    write_file("ruby tree/include/ruby/version.h",
               "#define RUBY_API_VERSION_MAJOR #{major}\n#define RUBY_API_VERSION_MINOR #{minor}\n")
  end

  def contents(folder = tree)
    Dir.glob("**/*", base: folder).to_h do |path|
      file = "#{folder}/#{path}"
      [path, File.file?(file) && [File.binread(file), File.executable?(file)]]
    end
  end

  def assert_refused(message, &)
    before = contents

    assert_match message, assert_raises(ZJIT::Lens::Error, &).message
    assert_equal before, contents
  end
end
