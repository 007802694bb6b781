#!/usr/bin/env bash
# With clang, a project takes in the sources by FetchContent and by add_subdirectory, static and
# shared. All four use one build directory and the same paths, so the library is compiled once.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"
for_torture_with clang-19 clang++-19 git

make_repository
for shared in OFF ON; do
  for subdirectory in "" "$scratch/embedded/_deps/latchbus-src"; do
    # Hiding the packages shows that the library alone does not look for them.
    CXX=clang++-19 CXXFLAGS='' "$CMAKE" -S "$here/consumer" -B embedded -DBUILD_SHARED_LIBS=$shared \
      -DGIT_URL="file://$scratch/repository" -DSUBDIRECTORY="$subdirectory" -DLATCHBUS_WERROR=ON \
      -DCMAKE_DISABLE_FIND_PACKAGE_{GTest,benchmark,CLI11,Python}=ON --no-warn-unused-cli
    "$CMAKE" --build embedded
    exchange embedded/consumer embedded/consumer
    linked=OFF
    if [[ $(readelf -d embedded/consumer) == *liblatchbus.so.* ]]; then linked=ON; fi
    [[ $linked == "$shared" ]] || fail "BUILD_SHARED_LIBS=$shared was not followed"
  done
  grep -q '^CMAKE_BUILD_TYPE:STRING=$' embedded/CMakeCache.txt || fail "the project's build type was changed"
  [[ ! -e embedded/CPackConfig.cmake ]] || fail "the project's packaging was changed"

  # Installed, clang's library serves both compilers, whose programs agree on a type.
  install_and_move embedded "$scratch/prefix-$shared"
  CC=clang-19 CXX=clang++-19 use_prefix "$scratch/prefix-$shared"
  use_prefix "$scratch/prefix-$shared"
  exchange embedded/consumer consumer/consumer
done
check_exports embedded/_deps/latchbus-build/liblatchbus.so
