# frozen_string_literal: true

# Checks the Ruby in lib/ against the RBS in sig/, with the rbs and typeprof gems that Ruby bundles: types.rb [ROOT]
#
# It reports invalid RBS, a method without a signature or with other parameters than its signature's, and TypeProf's
# findings: undefined methods, wrong arguments and wrong results. A line that TypeProf misjudges ends in
# "# typeprof:ignore". What other libraries declare, or TypeProf needs spelled out, is in sig/_outside/.
require "rbs"
require "rbs/cli"
require "stringio"
require "typeprof"
require "yaml"

# TypeProf rejects a value whose type it does not know. In RBS, `untyped` fits every type.
module UntypedFits
  def typecheck_for_module(genv, changes, mod, arguments, value, substitutions) = super || value.types.empty?
end
TypeProf::Core::AST.singleton_class.prepend(UntypedFits)

# TypeProf rejects a plain nil for `T?`.
module NilFits
  def typecheck(genv, changes, value, substitutions) = super || value.types.keys == [genv.nil_type]
end
TypeProf::Core::AST::SigTyOptionalNode.prepend(NilFits)

# TypeProf, with the standard libraries that sig/manifest.yaml names.
class TypeCheck < TypeProf::Core::Service
  IGNORE = "# typeprof:ignore"
  # TypeProf expects a result of a method that raises, takes a splat of one value for a call, and forgets that
  # $LOAD_PATH is an Array.
  MISTAKES = /actual: bot\z|undefined method: ((String|Symbol|Integer)#to_a\z|_LoadPathAPI#)/
  LIBRARIES = YAML.load_file("#{__dir__}/../../sig/manifest.yaml")["dependencies"].map { |entry| entry["name"] }

  def initialize = super({})

  def load_rbs_declarations(_collection)
    loader = RBS::EnvironmentLoader.new
    LIBRARIES.each { |library| loader.add(library:) }
    RBS::Environment.from_loader(loader)
  end

  def problems(sources)
    unparsed = (Dir["sig/**/*.rbs"] + sources).reject { |path| update_file(path, File.read(path, encoding: "UTF-8")) }
    return unparsed.map { |path| "#{path}:1: syntax error" } if unparsed.any?

    sources.flat_map do |path|
      (unsigned(path) + findings(path)).uniq.sort.map { |line, message| "#{path}:#{line}: #{message}" }
    end
  end

  private

  def findings(path)
    ignored = File.foreach(path, mode: "rb").with_index(1).filter_map { |text, line| line if text.include?(IGNORE) }
    found = enum_for(:diagnostics, path).map { |finding| [finding.code_range.first.lineno, finding.msg] }
                                        .reject { |_, message| message.match?(MISTAKES) }
    found.reject { |line, _| ignored.include?(line) } +
      (ignored - found.map(&:first)).map { |line| [line, "there is nothing to ignore"] }
  end

  def unsigned(path)
    found = []
    @rb_text_nodes[path].traverse do |event, node|
      next unless event == :enter

      node.boxes(:mdef) { |method| mismatch(method)&.then { found << [node.code_range.first.lineno, _1] } }
    end
    found
  end

  # TypeProf compares positional parameters itself, and overlooks keywords.
  def mismatch(method)
    name = "#{method.cpath.join("::")}#{method.singleton ? "." : "#"}#{method.mid}"
    types = genv.resolve_method(method.cpath, method.singleton, method.mid).decls.to_a.flat_map(&:method_types)
    return "#{name} has no signature in sig/" if types.empty?
    return unless method.node.is_a?(TypeProf::Core::AST::DefNode)

    defined = method.node.req_keywords + method.node.opt_keywords
    declared = types.map { |type| type.instance_variable_get(:@raw_node).type }.grep(RBS::Types::Function)
                    .flat_map { |type| type.required_keywords.keys + type.optional_keywords.keys }
    odd = (defined - declared) + (method.f_args.rest_keywords ? [] : declared - defined)
    "#{name} and its signature differ in the keywords #{odd.uniq.join(", ")}" if odd.any?
  end
end

Dir.chdir(ARGV.fetch(0, "#{__dir__}/../.."))
validation = [*TypeCheck::LIBRARIES.flat_map { |library| ["-r", library] }, "--no-collection", "-I", "sig", "validate"]
RBS::CLI.new(stdout: $stdout, stderr: $stderr).run(validation)

sources = Dir["lib/**/*.rb"]
problems = TypeCheck.new.problems(sources)
puts problems, "#{sources.size} files checked, #{problems.size} problems"
exit problems.empty?
