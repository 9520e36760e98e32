# Installs programs and libraries into the ignored tools folder. Nothing here touches the system or needs root.

root=$(cd "${BASH_SOURCE[0]%/*}/../.." && pwd -P)
tools=${ZJIT_LENS_TOOLS:-$root/.tools}
[[ $tools == /* ]] || tools=$PWD/$tools

say() { echo "zjit-lens set-up: $*" >&2; }
die() { say "$@"; exit 1; }
have() { command -v "$1" >/dev/null; }

# locked LOCK COMMAND...: runs COMMAND while no other set-up holds LOCK. Stdin and stdout stay the caller's alone.
locked() {
  have flock || die "install flock (util-linux)"
  mkdir -p "${1%/*}" || die "cannot create ${1%/*}"
  (flock 9 && "${@:2}") 9>"$1" </dev/null >&2 || exit 1
}

# provide INSTALLER NAME PACKAGE...: makes $tools/NAME hold the packages, unless it already does.
provide() {
  provided "$@" || locked "$tools/$2.lock" provide_once "$@"
}

provided() { [[ -f $tools/$2/.complete && $(<"$tools/$2/.complete") == "$*" ]]; }

# The marker is written last, so an interrupted installation starts again from nothing.
provide_once() {
  provided "$@" && return
  local folder=$tools/$2 log=$tools/$2.log
  say "installing $2 into $folder"
  rm -rf "$folder"
  ("install_$1" "$folder" "${@:3}") >"$log" 2>&1 || { tail -n 20 "$log"; die "could not install $2; see $log"; }
  echo "$*" >"$folder/.complete"
}

conda_tool() { command -v micromamba || command -v mamba || command -v conda; }

install_conda() {
  local conda
  conda=$(conda_tool) || die "install micromamba, mamba or conda"
  "$conda" create --yes --quiet --prefix "$1" --override-channels --channel conda-forge "${@:2}"
}

# The address of the Debian mirror that this system uses, if it has one.
debian_mirror() {
  have apt-get || return
  apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m 1 -E '/debian/$'
}

# apt-get on Debian's $release, whatever the system's, with lists of its own and nothing counted as installed.
private_apt() {
  local apt=$tools/apt/$release
  apt-get -qq -o Dir::Etc::SourceList="$apt/sources.list" -o Dir::Etc::SourceParts=- -o Dir::State::Lists="$apt/lists" \
    -o Dir::State::status="$apt/status" -o Dir::Cache="$apt/cache" -o APT::Sandbox::User="$(id -un)" \
    -o Acquire::Retries=3 "$@"
}

update_private_apt() {
  local apt=$tools/apt/$release mirror
  mirror=$(debian_mirror) || die "these packages come from Debian, and apt has no Debian mirror on this system"
  mkdir -p "$apt/lists/partial" "$apt/cache/archives/partial" && touch "$apt/status" &&
    printf "%s [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $release main\n" deb deb-src \
      >"$apt/sources.list" &&
    private_apt --error-on=any update
}

# Unpacks exactly the named packages, without their dependencies. They are Debian 13's, or RELEASE's if the first
# is written PACKAGE/RELEASE.
install_debian() {
  local release=trixie package
  [[ $2 != */* ]] || release=${2#*/}
  locked "$tools/apt.lock" update_private_apt
  mkdir -p "$1" && cd "$1" && private_apt download "${@:2}" || return
  for package in *.deb; do dpkg -x "$package" . && rm "$package" || return; done
  # Debian's Ruby libraries name their data folders by absolute path.
  grep -rlZ --include='*.rb' "'/usr/share/ruby-" . | xargs -0r sed -i "s|'/usr/share/ruby-|'$1/usr/share/ruby-|"
}

# Unpacks the upstream source of one package of Debian 13.
install_debian-source() {
  local release=trixie
  locked "$tools/apt.lock" update_private_apt
  mkdir -p "$1" && cd "$1" && private_apt source --download-only "$2" && tar -xf ./*.orig.tar.* --strip-components=1
}

# npm packages, with a Node.js of their own: programs are in bin/, and libraries in lib/node_modules/.
install_npm() {
  install_conda "$1" 'nodejs=24' &&
    PATH=$1/bin:$PATH npm install --global --prefix "$1" --ignore-scripts --no-audit --no-fund "${@:2}"
}

# Pure-Ruby libraries, each given as DEBIAN_PACKAGE=GEM:VERSION. Systems other than Debian get the gems.
install_ruby-libraries() {
  local libraries=("${@:2}")
  if debian_mirror; then
    install_debian "$1" "${libraries[@]%=*}"
  else
    use_ruby
    "$RUBY" -S gem install --no-document --ignore-dependencies --install-dir "$1" "${libraries[@]#*=}"
  fi
}
