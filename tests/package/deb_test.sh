#!/usr/bin/env bash
# Makes a .deb, asks apt what installing it would do, and unpacks and uses it. Nothing is installed.
#
#   deb_test.sh built BUILD_DIRECTORY   From a build that is at hand, as plain `cpack` does.
#   deb_test.sh preset                  From the deb preset, with a shared library.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"
command -v apt-get >/dev/null || skip "this system has no apt."
for_torture_with dpkg-shlibdeps file

build=${2-$scratch/build}
if [[ $1 == preset ]]; then
  # -Og is the quickest level at which _FORTIFY_SOURCE works.
  "$CMAKE" -S "$checkout" --preset deb -B "$build" -DBUILD_SHARED_LIBS=ON \
    -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG=-Og -DPython_EXECUTABLE="$PYTHON" \
    ${CMAKE_CXX_COMPILER_LAUNCHER:+"-DCMAKE_CXX_COMPILER_LAUNCHER=$CMAKE_CXX_COMPILER_LAUNCHER"} \
    -DCMAKE_DISABLE_FIND_PACKAGE_{GTest,benchmark}=ON --no-warn-unused-cli
  "$CMAKE" --build "$build"
fi
(umask 077 && "$CPACK" --config "$build/CPackConfig.cmake" -B "$scratch/debs")

for deb in debs/*.deb; do
  dpkg-deb --field "$deb"
  dpkg-deb --extract "$deb" root
  [[ -s root/usr/share/doc/$(dpkg-deb --field "$deb" Package)/copyright ]] || fail "$deb has no copyright"
  if dpkg-deb --contents "$deb" | grep -vE '^(drwxr-xr-x|-rw-r--r--|-rwxr-xr-x|lrwxrwxrwx) root/root'; then
    fail "those files have the wrong owner or mode"
  fi
done
prefix=$scratch/root/usr

# What apt would install on a system that has nothing must hold every library that the files name.
: >no-packages
apt-get install --simulate --no-install-recommends -o Dir::State::status="$scratch/no-packages" \
  -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= "$scratch"/debs/*.deb |
  awk '$1 == "Inst" { print $2 }' >would-install
expect_installed() { grep -qxF "$1" would-install || fail "apt would not install $1, which $2 needs"; }

mapfile -t binaries < <(find "$prefix" -type f \( -path '*/bin/*' -o -name '*.so*' \))
for binary in "${binaries[@]}"; do
  [[ $(file "$binary") == *', stripped'* ]] || fail "$binary is not stripped"
  for library in $(readelf -d "$binary" | sed -nE '/liblatchbus/d; s/.*NEEDED.*\[(.*)\]/\1/p'); do
    expect_installed "$(dpkg --search "*/$("$CC" -print-multiarch)/$library" | sed -n '1s/:.*//p')" "$binary"
  done
  if [[ $1 == preset ]]; then
    facts=$(readelf --wide --file-header --segments --dynamic --dyn-syms "$binary")
    for mark in 'Type: +DYN' GNU_RELRO BIND_NOW 'GNU_STACK.* RW ' __stack_chk_fail; do
      grep -qE "$mark" <<<"$facts" || fail "$binary is not hardened: it lacks $mark"
    done
    ! grep -E 'RPATH|RUNPATH' <<<"$facts" || fail "$binary has a search path"
  fi
done
if grep -rq -e -lsimdjson --include=latchbus.pc "$prefix"; then
  expect_installed libsimdjson-dev "the static library"
fi

use_prefix "$prefix"
export LD_LIBRARY_PATH
LD_LIBRARY_PATH=$(dirname "$(find "$prefix" -name liblatchbus.a -o -name liblatchbus.so)")
if [[ -e $build/bin/latchbus ]]; then use_command_line "$prefix"; fi
if compgen -G "$build/python/latchbus/_native*.so"; then
  expect_installed python3 "the module"
  python_consumer "$prefix/lib/python3/dist-packages"
  exchange consumer/consumer ./by_python
fi
unset LD_LIBRARY_PATH

if [[ $1 == preset ]]; then
  library=$build/liblatchbus.so
  check_exports "$library"
  [[ $(nm -D "$library") =~ __[a-z]+_chk@ ]] || fail "the library is not fortified"
  # The library's own package has only names that carry its version, so two can be installed at once.
  soversion=$(readelf -d "$library" | sed -nE 's/.*SONAME.*\[liblatchbus\.so\.(.*)\]/\1/p')
  dpkg-deb --fsys-tarfile "debs/liblatchbus${soversion}_$soversion".*.deb | tar -t >runtime-files
  ! grep -vE -e '/$' -e "liblatchbus(\.so\.)?$soversion" runtime-files || fail "those would clash"

  # Outside /usr, the programs and the module find the shared library unaided, even once moved.
  "$CMAKE" "$build" -DCMAKE_SKIP_INSTALL_RPATH=OFF
  "$CMAKE" --build "$build"
  install_and_move "$build" "$scratch/moved"
  rm -r "$build"
  use_command_line "$scratch/moved"
  python_consumer "$(echo "$scratch"/moved/lib/python3.*/site-packages)"
  exchange ./by_python ./by_python
fi
