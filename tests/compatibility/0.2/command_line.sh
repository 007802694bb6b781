#!/usr/bin/env bash
# A script written against what release 0.2 added to the command line. It works on ./store. It allows
# for what later releases may add: columns at the end of a line, and members of a JSON object.
#
# The two exports are of config/# in that store. So is the recording, with `--image config/mask`,
# and it goes on through the two writes that are marked below.
set -uo pipefail
export LATCHBUS_BUS=rover
here=$(dirname "$0")

# expect STATUS PATTERN ARGUMENTS...: the command's whole output matches the glob.
expect() {
  local output status
  output=$(latchbus "${@:3}")
  status=$?
  # shellcheck disable=SC2053
  [[ $status == "$1" && $output == $2 ]] && return
  printf 'latchbus %s\ngave %s and: %s\nwanted %s and: %s\n' "${*:3}" "$status" "$output" "$1" "$2" >&2
  exit 1
}
# expect_value JSON KEY
expect_value() { expect 0 "{*\"value\":${1//[/\\[}*}" --json get "$2"; }
# expect_same BUS PATTERN: that bus has the same keys there as this one, with their bytes and types.
expect_same() {
  latchbus export "$2" >wanted && latchbus --bus "$1" export "$2" | diff wanted - || exit 1
}

expect 0 '*' init --store-dir store
expect_value '{"mode":"moving","joints":["elbow","wrist"],"period":20}' config/arm
expect_value '{"header":{"frame":7,"sensor":"front"},"items":[{"x":1,"y":2},' config/scan
expect_value '{"floor":2,"label":"lab"}' config/goal

# What release 0.2 exported and recorded comes back with the same bytes and types.
expect 0 '9' --bus lines import "$here/export.jsonl"
expect_same lines 'config/#'
expect 0 '9' --bus table import "$here/export.csv"
expect_same table 'config/#'
expect 0 '2' put config/arm --set mode=idle # Recorded.
expect 0 '' del config/settings             # Recorded.
expect 0 '11' --bus played play "$here/recording.mcap" --flat-out
expect_same played 'config/#'
expect 0 '1' --bus played play "$here/recording.mcap" --keys config/note --prefix old/ --speed 1000
expect 0 '=1+1' --bus played get old/config/note

# So does what this release writes.
latchbus export 'config/#' --format csv >now.csv
expect 0 '8' --bus table-now import now.csv
expect_same table-now 'config/#'
expect 0 '*' record 'config/#' -o now.mcap --count 8 --compression lz4
expect 0 '*' stream export trips -o trips.mcap
expect 0 '17' --bus played-now play now.mcap trips.mcap --flat-out
expect_same played-now '#'
expect 0 '*' backup copy
expect 0 '*' --bus copy init --store-dir copy
expect_same copy '#'

expect 0 '8' incr trip/legs 5
expect 0 $'cash\t*\nposition\t*' commit <<'END'
{"key":"cash","value":"90","if_seq":0}
{"key":"position","value":1,"type":"i64"}
END
expect 1 '' commit <<<'{"key":"cash","erase":true,"if_seq":0}'
expect 1 $'trip/to\t1\tlab*\ncash\t*\t90*\nabsent\t0*' get trip/to cash absent

expect 0 '[0-9]*' put mask '{"dtype":"uint8","data":[[0,1],[1,0]]}' --type tensor
expect 0 '[0-9]*' put mask --set 'data[0][0]=9'
expect_value '{"dtype":"uint8","shape":[2,2],"data":[[9,1],[1,0]]}' mask
expect 0 '[0-9]*' put goal '{"floor":3,"label":"roof"}' --like config/goal
expect 0 $'\x08\x03\x12\x04roof' get goal

expect 0 $'time,key,seq,frame,count*\n*,config/scan,1,7,3*' sub config/scan --fields frame,count --csv --count 1
expect 0 $'trip/to\t1\tstale*' sub trip/to --kinds stale --deadline 1ms --count 1 --timeout 60
expect 0 '{*"ends_transaction":false*}' --json stream read trips --count 1
# shellcheck disable=SC2016
expect 0 '3 trip/legs' consume trips --durable planner --count 1 --exec sh -c 'echo "$LATCHBUS_OFFSET $LATCHBUS_KEY"'
expect 1 '' call plan '{}' --timeout 0.01
expect 1 '' wait imu --timeout 0.01
expect 0 '' wait imu --exit --timeout 60
expect 0 '{*"nodes":*}' graph --json
expect 0 '*latchbus_store_remembered{bus="rover"} 1*' info --prometheus
expect 0 '[0-9]*' trim
expect 0 '*' check
