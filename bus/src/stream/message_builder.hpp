// Turns a log's record into a `Message`.
#pragma once

#include <latchbus/message.hpp>

#include "log/log_cursor.hpp"
#include "log/store.hpp"
#include "read/content.hpp"
#include "read/value_builder.hpp"

namespace latchbus::detail {

class MessageBuilder {
 public:
  /// `record` is the cursor's latest.
  static void build(Context& bus, const Log& log, const LogCursor& cursor, const Record& record,
                    Offset offset, std::uint64_t missed, Message& into) {
    remember_stored_type(bus, record.type);
    const ValueBuilder builder(bus, into);
    builder.start(record.seq, bus.store.get().control().bus_time(record.time_ns), record.type,
                  log.writer_of(record, offset));
    builder.copy_name(record.key);
    if (record.kind != RecordKind::erased) builder.share_bytes(record.bytes, cursor.mapping());
    ValueBuilder::finish(into, kind_of(record.kind), missed);
    if ((record.flags & kMoreFollows) != 0) ValueBuilder::mark_as_continued(into);
    into.offset_ = offset;
    into.wall_time_ = WallClock::time_point(Duration(record.wall_ns));
  }

  static void lease(Message& message, std::shared_ptr<Lease> lease,
                    std::uint32_t deliveries) noexcept {
    message.lease_ = std::move(lease);
    message.deliveries_ = deliveries;
  }

 private:
  static Kind kind_of(RecordKind kind) noexcept {
    if (kind == RecordKind::erased) return Kind::erased;
    return kind == RecordKind::updated ? Kind::updated : Kind::created;
  }
};

}  // namespace latchbus::detail
