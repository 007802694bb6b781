#!/usr/bin/env bash
# installed_test.sh BUILD_DIRECTORY VERSION: the installed tree serves programs after it is moved.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

prefix=$scratch/moved
install_and_move "$1" "$prefix"
use_prefix "$prefix"
if [[ -e $1/bin/latchbus ]]; then use_command_line "$prefix"; fi
if compgen -G "$1/python/latchbus/_native*.so"; then
  module=$(find "$prefix" -name '_native*.so')
  python_consumer "${module%/latchbus/*}"
  exchange consumer/consumer ./by_python
fi

# accepts VERSION: whether find_package would take this release for a project that asks for that.
accepts() {
  cat >ask.cmake <<END
set(PACKAGE_FIND_VERSION $1)
include("$(find "$prefix" -name latchbusConfigVersion.cmake)")
message("\${PACKAGE_VERSION_COMPATIBLE}")
END
  [[ $("$CMAKE" -P ask.cmake 2>&1) == TRUE ]]
}
accepts "$2" || fail "the package refuses a project that was written for it"
accepts 0.0.1 || fail "the package refuses a project that was written for an earlier release"
! accepts "$2.1" || fail "the package accepts a project that needs a later release"
