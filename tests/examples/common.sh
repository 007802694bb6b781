# shellcheck shell=bash
# Gives a test a directory of its own for buses, and a way to see that it ends up empty.

LATCHBUS_DIR=$(mktemp -d /dev/shm/latchbus_test.XXXXXX)
export LATCHBUS_DIR
trap 'rm -rf "$LATCHBUS_DIR"' EXIT

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

expect_no_files_left() {
  local left
  left=$(ls -A "$LATCHBUS_DIR")
  [[ -z $left ]] || fail "left behind: $left"
}
