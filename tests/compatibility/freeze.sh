#!/usr/bin/env bash
# freeze.sh WRITER FOLDER: keeps the store that this release writes, and its C headers.
set -euo pipefail
root=$(dirname "$0")/../..
# shellcheck source=scripts/packages.sh
source "$root/scripts/packages.sh"
need faketime

install -D -m 644 -t "$2/include/latchbus" "$root"/bindings/c/include/latchbus/*.h

LATCHBUS_DIR=$(mktemp -d)
export LATCHBUS_DIR XDG_STATE_HOME=$LATCHBUS_DIR/state
trap 'rm -rf "$LATCHBUS_DIR"' EXIT
cd "$LATCHBUS_DIR"
# Stored values go on ageing. With a store that is old already, a test that needs a fresh one fails
# now, while it may still be edited.
faketime -m --exclude-monotonic '2001-01-01 00:00:00 UTC' "$1"
# The lock file names this directory, and is no part of the data.
tar --sort=name --owner=0 --group=0 --numeric-owner --exclude=store/lock -c store | gzip -9n >"$2/store.tar.gz"
