#!/usr/bin/env bash
# The steps of docs/compatibility.md, from a bus that release 0.1 runs on ./store. $LATCHBUS_0_1
# names a folder with that release's programs.
set -euo pipefail
if [[ -z ${LATCHBUS_0_1-} ]]; then
  echo "Skipped: it needs \$LATCHBUS_0_1, which ./dev torture sets"
  exit 77
fi
export LATCHBUS_BUS=shop
trap 'echo "line $LINENO failed: $BASH_COMMAND" >&2' ERR

old() { "$LATCHBUS_0_1/latchbus" "$@"; }
new() { latchbus "$@"; }
# is_refused WORD COMMAND...: it fails, with a message that has the word.
is_refused() {
  local message
  ! message=$("${@:2}" 2>&1) && grep -q "$1" <<<"$message"
}
# The offset and the key of each message.
orders_by() { "$@" stream read orders --from oldest | cut -f 1,2; }

old init --store-dir store
old put config/mode off
old put pose '{"x":1}'
old put orders/7 tea
[[ $(old consume orders --durable billing --count 1 | cut -f 1) == 3 ]]
orders=$(orders_by old)

is_refused layout new get pose
[[ $(old get pose) == '{"x":1}' ]]

old export >shop.jsonl
old destroy
cp -a store store.old
new init --store-dir store
[[ $(new ls config/mode | cut -f 2,4) == $'3\toff' ]]
new import shop.jsonl --skip-streamed

new check
diff <(grep -v '^{"key":"orders/' shop.jsonl | cut -d '"' -f 4) <(new ls | cut -f 1)
[[ $(new get pose) == '{"x":1}' ]]
[[ $(new --json get prices/tea) == *'"value":{"cents":350,"currency":"EUR"}'* ]]
[[ $(orders_by new) == "$orders" ]]
[[ $(new consume orders --durable billing --count 4 | cut -f 1 | xargs) == '6 7 8 9' ]]

# The way back.
new destroy
is_refused format old init --store-dir store
rm -r store
mv store.old store
old init --store-dir store
[[ $(old get config/mode) == off && $(orders_by old) == "$orders" ]]
old destroy
