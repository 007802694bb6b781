# shellcheck shell=bash
# What the package tests share. Each works in a scratch directory outside the checkout.
set -euo pipefail

here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
checkout=$(realpath "$here/../..")
scratch=$(mktemp -d)
export XDG_STATE_HOME=$scratch/state
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL-$(nproc)}
unset LD_LIBRARY_PATH PYTHONPATH

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

skip() {
  echo "Skipped: $*"
  exit 77
}

# for_torture_with COMMAND...
for_torture_with() {
  [[ -n ${LATCHBUS_TORTURE-} ]] || skip "it is slow, so it is left to ./dev torture."
  local each
  for each in "$@"; do command -v "$each" >/dev/null || fail "there is no $each"; done
}

# exchange PUBLISHER SUBSCRIBER: two processes meet on a new bus.
exchange() {
  local -x LATCHBUS_DIR
  LATCHBUS_DIR=$(mktemp -d -p "$scratch")
  "$2" subscribe >heard &
  local subscriber=$!
  "$1" publish || {
    kill "$subscriber"
    fail "$1 could not publish"
  }
  wait "$subscriber" || fail "$2 could not subscribe"
  [[ $(<heard) == 'arm/pose #1: x 1.5' ]] || fail "$2 heard from $1: $(<heard)"
  echo "$2 heard $1"
}

# python_consumer SITE_DIRECTORY: makes ./by_python. With -S it sees no other package.
python_consumer() {
  printf '#!/usr/bin/env bash\nPYTHONPATH=%q exec %q -BS %q "$@"\n' \
    "$1" "$PYTHON" "$here/consumer.py" >by_python
  chmod +x by_python
}

# use_prefix PREFIX: builds programs in C++ and C, by find_package and by pkg-config, and has them
# talk. The one from C++ and find_package is left in consumer/.
use_prefix() {
  local project flags
  rm -rf consumer c_consumer
  for project in consumer c_consumer; do
    # Users need no Boost.
    "$CMAKE" -S "$here/$project" -B "$project" -DCMAKE_PREFIX_PATH="$1" \
      -DCMAKE_DISABLE_FIND_PACKAGE_Boost=ON --no-warn-unused-cli --log-level=WARNING
    grep -q "^latchbus_DIR:PATH=$1/" "$project/CMakeCache.txt" || fail "CMake found another latchbus"
    "$CMAKE" --build "$project"
  done
  exchange consumer/consumer c_consumer/consumer
  exchange c_consumer/consumer consumer/consumer

  local -x PKG_CONFIG_LIBDIR LD_LIBRARY_PATH
  PKG_CONFIG_LIBDIR=$(dirname "$(find "$1" -name latchbus.pc)")
  read -ra flags <<<"${CXXFLAGS-} $(pkg-config --cflags --libs latchbus)"
  "$CXX" -std=c++20 "$here/consumer/main.cpp" "${flags[@]}" -o by_pkg_config
  read -ra flags <<<"${CFLAGS-} $(pkg-config --cflags --libs latchbus)"
  "$CC" -std=c11 "$here/c_consumer/main.c" "${flags[@]}" -o c_by_pkg_config
  LD_LIBRARY_PATH=$(pkg-config --variable=libdir latchbus)
  exchange ./by_pkg_config ./c_by_pkg_config
  exchange ./c_by_pkg_config ./by_pkg_config
}

# use_command_line PREFIX
use_command_line() {
  local -x LATCHBUS_DIR
  LATCHBUS_DIR=$(mktemp -d -p "$scratch")
  "$1/bin/latchbus" put greeting hello
  [[ $("$1/bin/latchbus" sub greeting --count 1) == *hello ]] || fail "latchbus sub heard nothing"
  compgen -G "$1/share/man/man1/latchbus.1*" || fail "there is no man page"
  [[ -s $1/share/bash-completion/completions/latchbus ]] || fail "there is no completion"
  local program
  for program in "$1"/bin/*; do "$program" --version; done
}

# install_and_move BUILD_DIRECTORY PREFIX
install_and_move() {
  "$CMAKE" --install "$1" --prefix "$scratch/first" >/dev/null
  mv "$scratch/first" "$2"
}

# Makes ./repository, a git repository of the sources as they stand, committed or not.
make_repository() {
  mkdir repository
  tar -C "$checkout" --exclude=./.git --exclude=./build --exclude='./build-*' -c . | tar -C repository -x
  git -C repository init -q -b main
  git -C repository add -A
  git -C repository -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false \
    commit -qm "The sources"
}

# check_exports LIBRARY
check_exports() { "$PYTHON" "$here/exports.py" "$1" "$checkout"; }
