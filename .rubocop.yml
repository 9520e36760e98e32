AllCops:
  TargetRubyVersion: 3.2
  NewCops: disable
  SuggestExtensions: false
  Exclude:
    - .tools/**/*
    - target/**/*
    # Tests depend on these programs' exact lines and bytecode.
    - test/zjit/cases/**/*

# The gem installs on older Rubies than it serves.
Gemspec/RequiredRubyVersion:
  Enabled: false
Layout/LineLength:
  Max: 120
Layout/FirstArrayElementIndentation:
  EnforcedStyle: consistent
Layout/FirstHashElementIndentation:
  EnforcedStyle: consistent
Metrics:
  Enabled: false
Naming/FileName:
  Exclude:
    - benchmarks/support/shims/*
    - lib/zjit-lens.rb
Naming/MethodParameterName:
  Enabled: false
Naming/VariableNumber:
  Enabled: false
# It would forbid "# typeprof:ignore" on an endless method.
Style/CommentedKeyword:
  Enabled: false
Style/Documentation:
  Include:
    - lib/**/*
Style/FormatStringToken:
  Enabled: false
Style/HashSyntax:
  EnforcedShorthandSyntax: either
Style/NumericPredicate:
  Enabled: false
Style/StringLiterals:
  EnforcedStyle: double_quotes
Style/StringLiteralsInInterpolation:
  EnforcedStyle: double_quotes
