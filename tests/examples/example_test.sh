#!/usr/bin/env bash
# example_test.sh PROGRAM EXPECTED: the example succeeds, prints just that, and removes its bus.
set -euo pipefail
# shellcheck source=tests/examples/common.sh
source "$(dirname "$0")/common.sh"

# A diff's size is the encoder's business, so long as it is small.
"$1" | sed -E 's/diff of [0-9]{1,2} bytes/diff of under 100 bytes/' | diff -u "$2" -
expect_no_files_left
