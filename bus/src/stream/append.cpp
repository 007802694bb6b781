#include "stream/append.hpp"

#include "log/store.hpp"
#include "publish/retry.hpp"

namespace latchbus::detail {

Offset append_alone(Context& bus, const Log& log, Record record) {
  bus.require_usable();
  // One pointer's worth of captures, so that the `std::function` allocates nothing.
  struct {
    const StoreControl& control;
    Record& record;
    Offset offset;
  } job{bus.store.get().control(), record, 0};
  const std::function<void(LogWriter&)> append = [&job](LogWriter& writer) {
    writer.reserve(job.record.key.size(), job.record.bytes.size());
    job.record.time_ns = job.control.store_now();
    job.record.wall_ns = wall_now_ns();
    job.offset = writer.append(job.record);
  };
  retry(bus, {log.name()}, [&] { return with_log(bus, log, append); });
  full_fence();  // [sleep]
  wake_listeners(bus.channels, log.slot(), log.number());
  return job.offset;
}

}  // namespace latchbus::detail
