// The calls of `Bus` that concern its room.
#include "context/room.hpp"

#include <algorithm>

#include <latchbus/bus.hpp>

#include "base/messages.hpp"
#include "maintenance/collector.hpp"
#include "maintenance/defragmenter.hpp"
#include "maintenance/maintenance.hpp"

namespace latchbus {

std::size_t Bus::available_bytes() const {
  detail::Context& bus = detail::usable(attachment_);
  detail::maintain(bus, detail::Effort::thorough);
  const std::size_t limit = bus.cache.segment.chunk_limit() * detail::kChunkBytes;
  return limit - std::min(limit, detail::occupied_bytes(bus));
}

std::size_t Bus::trim() {
  detail::Context& bus = detail::usable(attachment_);
  detail::Writer* const writer = bus.channels.writers.mine();
  if (writer == nullptr) throw_status(bus, detail::Status::no_writer);
  const std::size_t before = bus.cache.segment.file_bytes();
  detail::maintain(bus, detail::Effort::thorough);
  detail::Collector(bus).purge(bus.lock_timeout(), detail::Collector::Reason::trim);
  detail::Defragmenter(bus, *writer, kForever).run();
  bus.cache.heap.tidy(detail::Heap::kAllPinned);
  bus.require_usable();
  if (const int error = bus.cache.heap.trim()) {
    detail::fail_system(error, "trim bus " + detail::in_quotes(bus.cache.segment.name()));
  }
  return before - std::min(before, bus.cache.segment.file_bytes());
}

}  // namespace latchbus
