#!/usr/bin/env bash
# freeze.sh WRITER FOLDER: keeps the store that this release writes, and its C header.
set -euo pipefail
install -D -m 644 "$(dirname "$0")/../../bindings/c/include/latchbus/latchbus.h" "$2/include/latchbus/latchbus.h"

LATCHBUS_DIR=$(mktemp -d)
export LATCHBUS_DIR
trap 'rm -rf "$LATCHBUS_DIR"' EXIT
cd "$LATCHBUS_DIR"
"$1"
# The lock file names this directory, and is no part of the data.
tar --sort=name --owner=0 --group=0 --numeric-owner --exclude=store/lock -c store | gzip -9n >"$2/store.tar.gz"
