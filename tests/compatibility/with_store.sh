#!/usr/bin/env bash
# with_store.sh ARCHIVE COMMAND...: runs it in a new directory, which has no bus and a copy of ./store.
set -euo pipefail
LATCHBUS_DIR=$(mktemp -d)
export LATCHBUS_DIR XDG_STATE_HOME=$LATCHBUS_DIR/state
unset LATCHBUS_BUS
trap 'rm -rf "$LATCHBUS_DIR"' EXIT
cd "$LATCHBUS_DIR"
tar --no-same-owner -xzf "$1"
"${@:2}"
