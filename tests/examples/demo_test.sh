#!/usr/bin/env bash
# demo_test.sh PROGRAM CASE. No case depends on speed, so a loaded machine cannot fail one.
set -euo pipefail
# shellcheck source=tests/examples/common.sh
source "$(dirname "$0")/common.sh"

readonly demo=$1
readonly skipped=77

# Leaves the pattern's groups in BASH_REMATCH.
expect_output() { [[ $output =~ $1 ]] || fail "nothing matches: $1"; }

expect_roles_gone() {
  expect_output 'plant \(pid ([0-9]+)\), controller \(([0-9]+)\), camera \(([0-9]+)\), monitor \(([0-9]+)\)'
  local pid
  for pid in "${BASH_REMATCH[@]:1}"; do
    [[ ! -e /proc/$pid ]] || fail "process $pid outlived the demo"
  done
}

expect_whole_flight() {
  echo "$output"
  expect_output '\|[ ]*\*\*'
  expect_output 'drone/state +16 +[1-9]'
  expect_output 'drone/command +24 +[1-9]'
  expect_output 'camera/frame +4194304 +[1-9]'
  expect_output 'hears from the bus that drone/command has lost its publisher'
  expect_output ' 0 frames were torn'
  expect_output 'passes its check'

  expect_output 'died after cycle ([0-9]+)'
  local next_cycle=$((BASH_REMATCH[1] + 1))
  expect_output "took over .* at cycle $next_cycle "
  expect_roles_gone
}

case $2 in
  RecoversFromTheKill)
    output=$("$demo")
    expect_whole_flight
    ;;
  LeavesNothingAfterCtrlC)
    # Job control gives the demo a process group, all of which gets the signal, as from a terminal.
    set -m
    coproc flight { exec "$demo"; }
    pid=$!
    read -r output <&"${flight[0]}"  # The first line says that all the roles are running.
    kill -INT -- "-$pid"
    status=0
    wait "$pid" || status=$?
    ((status == 130)) || fail "the exit status was $status"
    expect_roles_gone
    ;;
  FitsIn64Megabytes)
    # What a container gets by default.
    in_namespace=(unshare --map-root-user --mount)
    if ! "${in_namespace[@]}" mount -t tmpfs tmpfs "$LATCHBUS_DIR"; then
      echo "Skipped: this user may not mount a tmpfs in a namespace of its own."
      exit "$skipped"
    fi
    # shellcheck disable=SC2016  # The inner shell expands these.
    output=$("${in_namespace[@]}" sh -c 'mount -t tmpfs -o size=64m tmpfs "$LATCHBUS_DIR" && "$0"' "$demo")
    expect_whole_flight
    ;;
  *) fail "no such case: $2" ;;
esac
expect_no_files_left
