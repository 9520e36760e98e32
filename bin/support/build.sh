# Finds or installs Ruby and the build tools, and keeps the extension built.

source "${BASH_SOURCE[0]%/*}/tools.sh"

extension=$root/lib/zjit/lens/zjit_lens.so
target=${CARGO_TARGET_DIR:-$root/target}
stamp=$root/target/extension.stamp

has_zjit() {
  RUBYOPT='' "$1" --disable-gems -e 'exit RUBY_VERSION.start_with?("4.0.") && !!defined?(RubyVM::ZJIT)' </dev/null &>/dev/null
}

# Sets RUBY to an absolute path, and puts that Ruby and this checkout's gem on the search paths.
use_ruby() {
  local found
  if [[ -n ${RUBY:-} ]]; then
    found=$(command -v "$RUBY") && [[ -x $found ]] || die "RUBY is set to '$RUBY', which is not a program"
  elif ! { found=$(command -v ruby) && has_zjit "$found"; }; then
    found=$tools/ruby/bin/ruby
    [[ -x $found ]] || conda_tool >/dev/null ||
      die "no Ruby 4.0 with ZJIT is on the PATH. Install one (or set RUBY), or install micromamba, mamba or conda"
    provide conda ruby 'ruby=4.0'
  fi
  [[ $found == /* ]] || found=$PWD/$found
  [[ $(command -v ruby) == "$found" ]] || PATH=${found%/*}:$PATH
  [[ :$PATH: == *":$root/exe:"* ]] || PATH=$root/exe:$PATH
  [[ :${RUBYLIB:-}: == *":$root/lib:"* ]] || RUBYLIB=$root/lib${RUBYLIB:+:$RUBYLIB}
  export RUBY=$found PATH RUBYLIB
}

use_cargo() {
  have cc || die "install a C compiler (Debian: build-essential)"
  have cargo || PATH=$PATH:${CARGO_HOME:-${HOME:-}/.cargo}/bin
  if ! have cargo; then
    conda_tool >/dev/null || die "install Rust 1.85 or newer, with cargo"
    provide conda rust rust
    PATH=$PATH:$tools/rust/bin
  fi
  # bindgen needs a libclang as recent as the compiler that built Ruby, so conda-forge's goes before the system's.
  if [[ -z ${LIBCLANG_PATH:-} ]] && conda_tool >/dev/null; then
    provide conda libclang 'libclang=22' 'clang-22'
    export LIBCLANG_PATH=$tools/libclang/lib BINDGEN_EXTRA_CLANG_ARGS="-resource-dir '$tools/libclang/lib/clang/22'"
  fi
}

extension_is_fresh() {
  [[ -f $extension && -f $stamp && $(<"$stamp") == "$RUBY" && ! $RUBY -nt $stamp ]] || return
  local manifest sources=("$root"/Cargo.{toml,lock} "$root"/{ext,include})
  for manifest in "$root"/*/Cargo.toml; do sources+=("${manifest%/*}"); done
  [[ -z $(find "${sources[@]}" -newer "$stamp" -print -quit 2>/dev/null) ]]
}

build_extension() {
  extension_is_fresh && return
  has_zjit "$RUBY" || die "$RUBY is not Ruby 4.0 with ZJIT. Point RUBY at one, or unset it"
  use_cargo
  [[ -f $extension ]] || say "building the extension"
  # Dated before the build, so that an edit made during the build still counts as newer.
  echo "$RUBY" >"$stamp.new"
  cargo build --quiet --release --manifest-path "$root/Cargo.toml" --package zjit_lens --package zjit_lens_checker ||
    die "the extension did not build. It needs Rust 1.85 or newer and libclang (Debian: libclang-dev)"
  install "$target/release/zjit_lens_checker" "${extension%/*}" || return
  # A running Ruby has the old file mapped: replace it, never write into it.
  cp "$target/release/libzjit_lens.so" "$extension.new" && mv -f "$extension"{.new,} && mv -f "$stamp"{.new,}
}

use_extension() {
  use_ruby
  extension_is_fresh || locked "$stamp.lock" build_extension
}
