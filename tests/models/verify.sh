#!/usr/bin/env bash
# verify.sh holds|fails MODEL BOUNDS [LARGER_BOUNDS]: searches all the states of a Spin model.
#
# Bounds are macro definitions, such as "WRITERS=2 WITHOUT_MERGING_AGAIN". LATCHBUS_TORTURE=1 picks
# the larger ones. `holds` needs a complete search with no error, and `fails` a counter-example.
set -euo pipefail

expected=$1
model=$(realpath "$2")
bounds=$3
optimisation=-O0  # A small search takes less time than optimising its verifier would.
if [[ ${LATCHBUS_TORTURE:-} == 1 && -n ${4:-} ]]; then
  bounds=$4
  optimisation=-O2
fi

# Spin runs gcc as its preprocessor.
for program in spin gcc; do
  if ! command -v "$program" > /dev/null; then
    echo "Skipped: $program is not installed"
    exit 77
  fi
done

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

give_up() {
  cat log
  echo "FAILED: $1"
  exit 1
}

read -ra definitions <<< "$bounds"
spin "${definitions[@]/#/-D}" -a "$model" > log 2>&1 || give_up "Spin rejects the model"
# No partial-order reduction, so that nothing rests on how it treats the `unless` of each crash.
gcc "$optimisation" -w -DSAFETY -DNOREDUCE -DNOFAIR -DMEMLIM=3072 -o pan pan.c > log 2>&1 ||
  give_up "the verifier does not compile"
# The verifier's status is 0 whatever it finds, so its report is what counts.
./pan -n -m200000 -w22 > log 2>&1 || give_up "the verifier crashed"

states=$(awk '/states, stored/ { printf "%d", $1 }' log)
echo "$(basename "$model") with $bounds: $states states"

if grep -Eq 'max search depth too small|out of memory|-DMEMLIM bound|VECTORSZ' log; then
  give_up "the search is incomplete"
fi
# An index out of range is reported as an assertion, but it is a fault in the model.
counter_example=$(grep -E '^pan:1: (assertion violated [^-]|invalid end state)' log || true)

case $expected in
  holds)
    if ! grep -q 'errors: 0$' log || grep -q 'Search not completed' log; then
      spin "${definitions[@]/#/-D}" -k "$(basename "$model").trail" -p "$model" >> log 2>&1 || true
      give_up "the model does not hold"
    fi
    ;;
  fails)
    [[ -n $counter_example ]] || give_up "no counter-example was found"
    echo "Counter-example, as required: ${counter_example#pan:1: }"
    ;;
  *) give_up "expected 'holds' or 'fails', not '$expected'" ;;
esac
