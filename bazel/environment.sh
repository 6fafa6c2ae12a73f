#!/usr/bin/env bash
# Prints the folder of the conda-forge environment that holds the packages listed in a file,
# and makes it first if need be. Everything else that it says goes to stderr.
#
#   environment.sh PACKAGES_FILE
#
# MURICEA_TOOLS_DIR moves the environments. MURICEA_MICROMAMBA_URL names a mirror of micromamba's
# release, and MURICEA_MICROMAMBA_SHA256 the checksum of another build.
set -euo pipefail

micromamba_release=2.9.0-0
packages_file=$1
tools=${MURICEA_TOOLS_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/muricea/tools}
prefix=$tools/env-$(sha256sum <"$packages_file" | cut -c1-12)

say() { echo "muricea: $*" >&2; }
fail() {
  say "$@"
  exit 1
}

download() {
  if command -v curl >/dev/null; then
    curl --fail --silent --show-error --location --output "$2" "$1"
  elif command -v wget >/dev/null; then
    wget --quiet --output-document="$2" "$1"
  else
    fail "downloading micromamba needs curl or wget; install one, or else micromamba, mamba or conda"
  fi
}

fetch_micromamba() {
  local target=$1 platform expected
  case $(uname -sm) in
  "Linux x86_64")
    platform=linux-64
    expected=366cd9cd8be14df1ab8ed50352a82111082a36686b2d389fdb79a92c3fafb3e3
    ;;
  "Linux aarch64")
    platform=linux-aarch64
    expected=9f93b974adcb4d166996af969b6cd371287d1a3e52733704727884d9b74cb7a7
    ;;
  *) fail "no micromamba release is pinned for $(uname -sm); install micromamba, mamba or conda" ;;
  esac
  expected=${MURICEA_MICROMAMBA_SHA256:-$expected}
  local releases=https://github.com/mamba-org/micromamba-releases/releases/download
  local url=${MURICEA_MICROMAMBA_URL:-$releases/$micromamba_release/micromamba-$platform}

  say "found no micromamba, mamba or conda; downloading $url to $target"
  download "$url" "$target.part" || fail "could not download $url"
  local actual
  actual=$(sha256sum <"$target.part" | cut -d' ' -f1)
  if [[ $actual != "$expected" ]]; then
    rm -f "$target.part"
    fail "the checksum of $url is $actual, not $expected; nothing was installed"
  fi
  chmod +x "$target.part"
  mv "$target.part" "$target"
}

create_environment() {
  local installer packages
  mapfile -t packages <"$packages_file"
  if ! installer=$(command -v micromamba || command -v mamba || command -v conda); then
    installer=$tools/micromamba-$micromamba_release/micromamba
    mkdir -p "$(dirname "$installer")"
    [[ -x $installer ]] || fetch_micromamba "$installer"
    export MAMBA_ROOT_PREFIX=$tools/mamba
  fi
  say "installing ${packages[*]} from conda-forge into $prefix, with $installer"
  rm -rf "$prefix" # what an interrupted attempt left
  "$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    "${packages[@]}" >&2 || fail "$installer could not make $prefix"
  touch "$prefix/.complete"
}

if [[ ! -e $prefix/.complete ]]; then
  mkdir -p "$tools"
  exec 9>"$tools/.lock"
  if command -v flock >/dev/null; then flock 9; fi
  [[ -e $prefix/.complete ]] || create_environment
fi
echo "$prefix"
