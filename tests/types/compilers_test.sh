#!/usr/bin/env bash
# compilers_test.sh PEER PEER: two builds of peer.cpp publish the same types, and read each other's.
set -euo pipefail
LATCHBUS_DIR=$(mktemp -d)
export LATCHBUS_DIR
trap 'rm -rf "$LATCHBUS_DIR"' EXIT

"$1" publish | tee "$LATCHBUS_DIR/first.txt"
"$2" read
"$2" publish | diff "$LATCHBUS_DIR/first.txt" -
"$1" read
for name in 'zoo::Vec<float, 3, unsigned long>' zoo::v2::Versioned Unexported Local 'std::array<float, 3>'; do
  cut -f 1 "$LATCHBUS_DIR/first.txt" | grep -Fx "$name" >/dev/null || { echo "no type is called $name"; exit 1; }
done
