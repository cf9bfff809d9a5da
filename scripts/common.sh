# shellcheck shell=bash
# Sourced by the other scripts.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cd "$root"

# Outside the checkout, so that a new clone starts warm.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/prof-dev
# shellcheck disable=SC2034
python=$cache/venv/bin/python
export CCACHE_DIR=${CCACHE_DIR:-$cache/ccache} CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1

# configure FOLDER [CMAKE_OPTION...]
configure() {
  local folder=$1
  shift
  [[ -f $folder/CMakeCache.txt ]] || set -- -G Ninja "$@"
  cmake -S . -B "$folder" --log-level=WARNING \
    -DCMAKE_C_COMPILER_LAUNCHER=ccache -DCMAKE_CXX_COMPILER_LAUNCHER=ccache "$@"
}

# build FOLDER [TARGET...]
build() {
  cmake --build "$1" --parallel "$(nproc)" ${2:+--target} "${@:2}"
}
