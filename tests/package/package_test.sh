#!/usr/bin/env bash
# Installs latchbus, moves the installed tree, and builds and runs a program against it: once
# through find_package, and once through pkg-config.
#
#   package_test.sh installed BUILD_DIRECTORY
#   package_test.sh fresh SOURCE_DIRECTORY [CMAKE_ARGUMENTS]
set -euo pipefail

consumer=$(dirname "$0")/consumer
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export LATCHBUS_DIR=$scratch

build=$2
if [[ $1 == fresh ]]; then
  if [[ -z ${LATCHBUS_TORTURE-} ]]; then
    echo "Skipped: it builds the library again, so it is left to ./dev torture."
    exit 77
  fi
  build=$scratch/build
  # Hiding the packages shows that a build without tests does not look for them.
  "$CMAKE" -S "$2" -B "$build" -DBUILD_TESTING=OFF -DLATCHBUS_BUILD_EXAMPLES=OFF "${@:3}" \
    -DCMAKE_DISABLE_FIND_PACKAGE_GTest=ON -DCMAKE_DISABLE_FIND_PACKAGE_benchmark=ON --no-warn-unused-cli
  "$CMAKE" --build "$build" --parallel "$(nproc)"
fi

set -x
prefix=$scratch/moved
"$CMAKE" --install "$build" --prefix "$scratch/installed"
mv "$scratch/installed" "$prefix"
readonly expected='arm/pose #1: x 1.5'

# Users need no Boost.
"$CMAKE" -S "$consumer" -B "$scratch/consumer" -DCMAKE_PREFIX_PATH="$prefix" \
  -DCMAKE_DISABLE_FIND_PACKAGE_Boost=ON --no-warn-unused-cli
grep "^latchbus_DIR:PATH=$prefix/" "$scratch/consumer/CMakeCache.txt"
"$CMAKE" --build "$scratch/consumer"
[[ $("$scratch/consumer/consumer") == "$expected" ]]

PKG_CONFIG_LIBDIR=$(dirname "$(find "$prefix" -name latchbus.pc)")
export PKG_CONFIG_LIBDIR
read -ra flags <<<"${CXXFLAGS-} $(pkg-config --cflags --libs latchbus)"
"$CXX" -std=c++20 "$consumer/main.cpp" "${flags[@]}" -o "$scratch/by_pkg_config"
[[ $(LD_LIBRARY_PATH=$(pkg-config --variable=libdir latchbus) "$scratch/by_pkg_config") == "$expected" ]]

# The same from C, with no C++ compiler to bring its run-time along.
c_consumer=$(dirname "$0")/c_consumer
"$CMAKE" -S "$c_consumer" -B "$scratch/c_consumer" -DCMAKE_PREFIX_PATH="$prefix"
"$CMAKE" --build "$scratch/c_consumer"
[[ $("$scratch/c_consumer/consumer") == "$expected" ]]
read -ra flags <<<"${CFLAGS-} $(pkg-config --cflags --libs latchbus)"
"$CC" -std=c11 "$c_consumer/main.c" "${flags[@]}" -o "$scratch/c_by_pkg_config"
[[ $(LD_LIBRARY_PATH=$(pkg-config --variable=libdir latchbus) "$scratch/c_by_pkg_config") == "$expected" ]]

# Whenever the Python module was built, it is installed and finds its library unaided.
if compgen -G "$build/python/latchbus/_native*.so"; then
  libraries=$(ldd "$(find "$prefix" -name '_native*.so')")
  [[ $libraries != *"not found"* && $libraries != *"$build"* ]]
fi

# Whenever the command line was built, it is installed and finds its library unaided.
if [[ -e $build/bin/latchbus ]]; then
  "$prefix/bin/latchbus" put greeting hello
  [[ $("$prefix/bin/latchbus" get greeting) == hello ]]
  [[ -s $prefix/share/man/man1/latchbus.1 && -s $prefix/share/bash-completion/completions/latchbus ]]
fi
