#include "log/retention.hpp"

#include <algorithm>
#include <ranges>

#include "log/ack_table.hpp"
#include "log/log_cursor.hpp"

namespace latchbus::detail {
namespace {

// Each gives the first record that its rule would keep.

Offset first_unacknowledged(const Log& log, const StoredLog& stored) {
  if (stored.durables.empty()) return log.first();
  const Disk& disk = log.files().disk();
  Offset floor = log.last();
  for (const StoredDurable& durable : stored.durables) {
    const AckTable acks(disk, stored.file_of(durable), *durable.options.max_pending);
    acks.raise_floor();
    floor = std::min(floor, acks.floor());
  }
  // Or after a power cut, a durable would count as lost what it had acknowledged.
  if (floor >= log.first()) log.flush_acks(stored);
  return floor + 1;
}

Offset first_young(const StoreControl& control, const Log& log, Duration max_age) {
  const std::uint64_t now = control.store_now();
  const auto is_young = [&](const Record& record) {
    return record.time_ns + static_cast<std::uint64_t>(max_age.count()) > now;
  };
  LogCursor cursor(log.files());
  const Offset first = log.first();
  const Offset last = log.last();
  if (first > last || cursor.first_where(first, first, is_young) == first) return first;
  return cursor.first_where(first + 1, last, is_young);
}

Offset first_within(const Log& log, std::size_t max_bytes) {
  const LogFiles& files = log.files();
  const Offset active = log.slot().segment.load();
  const std::vector<Offset> segments = files.segments();
  Offset first = active;
  std::size_t bytes = 0;
  for (const Offset segment : std::views::reverse(segments)) {
    bytes += files.disk().size_of(files.segment_name(segment));
    if (bytes > max_bytes) break;
    first = std::min(first, segment);
  }
  return first;
}

bool is_age_check_due(LogSlot& slot, Duration max_age) {
  const Duration gap = std::min<Duration>(max_age / 32, std::chrono::seconds(10));
  const std::uint64_t due = slot.age_check_ns.load();
  const std::uint64_t now = now_ns();
  return due <= now && replace_if(slot.age_check_ns, due, now + gap.count());
}

void drop(const Log& log, Offset first) {
  if (log.is_removed()) log.throw_removed();  // What was read from the slot may be another's.
  log.drop_before(std::max(first, log.first()));
}

}  // namespace

void apply_retention(Store& store, const Log& log, std::size_t headroom) {
  const std::shared_ptr<const Catalog> catalog = store.catalog();
  const StoredLog& stored = stored_form_of(log, *catalog);
  const std::size_t max_bytes = *stored.options.max_bytes;
  if (*stored.options.until_acknowledged) {
    const Offset first = first_unacknowledged(log, stored);
    // A durable that is being made or rewound may want what the others have done with.
    if (store.is_current(*catalog)) drop(log, first);
  } else if (max_bytes != 0) {
    drop(log, first_within(log, max_bytes - std::min(max_bytes, headroom)));
  }
}

void keep_within_limits(Store& store, const Log& log) {
  LogSlot& slot = log.slot();
  if (slot.has_retention.load() == 0) return;
  const std::shared_ptr<const Catalog> catalog = store.catalog();
  const StreamOptions& options = stored_form_of(log, *catalog).options;

  const Offset last = log.last();
  const bool moved = slot.trimmed_at.exchange(last) != last;
  if (moved || (*options.until_acknowledged && log.first() <= last)) {
    // With room to spare, so that a publisher seldom has to do this.
    apply_retention(store, log, *options.segment_bytes / 2);
  }
  keep_within_age(store, log);
}

void keep_within_age(Store& store, const Log& log) {
  const Duration max_age = *stored_form_of(log, *store.catalog()).options.max_age;
  if (max_age != Duration::zero() && is_age_check_due(log.slot(), max_age)) {
    drop(log, first_young(store.control(), log, max_age));
  }
}

}  // namespace latchbus::detail
