#!/usr/bin/env bash
# pip builds a wheel from a checkout, from a git URL and from a source distribution, with no
# network. They share a compiler cache of their own, so the sources are compiled once.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"
for_torture_with ccache git

mkdir tmp
export TMPDIR=$scratch/tmp CCACHE_BASEDIR=$scratch CCACHE_DIR=$scratch/ccache
export CMAKE_CXX_COMPILER_LAUNCHER="${CMAKE_CXX_COMPILER_LAUNCHER:+$CMAKE_CXX_COMPILER_LAUNCHER;}ccache"
export CMAKE_ARGS="-DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG=-O0"

pip() { "$PYTHON" -m pip --no-cache-dir --disable-pip-version-check "$@"; }

# use_wheel_from SOURCE
use_wheel_from() {
  rm -rf wheels site
  pip wheel --no-index --no-build-isolation --wheel-dir wheels "$1"
  pip install --no-index --target site wheels/*.whl
  compgen -G 'site/latchbus-*.dist-info/LICENSE' || compgen -G 'site/latchbus-*.dist-info/licenses/LICENSE' ||
    fail "the wheel has no licence"
  [[ $(readelf -d site/latchbus/_native*.so) != *liblatchbus* ]] || fail "the wheel lacks the library"
  python_consumer "$scratch/site"
  exchange ./by_python ./by_python
}

make_repository
(cd repository && "$PYTHON" -c "import setuptools.build_meta as backend; backend.build_sdist('..')" >/dev/null)
use_wheel_from ./repository
use_wheel_from "git+file://$scratch/repository"
use_wheel_from ./latchbus-*.tar.gz
ccache --show-stats
