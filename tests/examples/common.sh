# shellcheck shell=bash
# Gives a test a directory of its own for buses, and a way to see that it ends up empty.

LATCHBUS_DIR=$(mktemp -d /dev/shm/latchbus_test.XXXXXX)
XDG_STATE_HOME=$LATCHBUS_DIR.state
export LATCHBUS_DIR XDG_STATE_HOME
trap 'rm -rf "$LATCHBUS_DIR" "$XDG_STATE_HOME"' EXIT

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

expect_no_files_left() {
  local left
  left=$(ls -A "$LATCHBUS_DIR")
  [[ -z $left ]] || fail "left behind: $left"
}
