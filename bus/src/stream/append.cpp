#include "stream/append.hpp"

#include "log/store.hpp"
#include "publish/retry.hpp"

namespace latchbus::detail {

Offset append_alone(Context& bus, const Log& log, Record record) {
  bus.require_usable();
  record.flags = 0;  // One that is copied from another log may have been part of a transaction.
  const Status appended = retry(
      bus, {log.name()}, [&] { return try_append(bus, log, record, Dated::now, RoomFor::value); });
  full_fence();  // [sleep]
  wake_listeners(bus.channels, log.slot(), log.number());
  return appended.seq;
}

}  // namespace latchbus::detail
