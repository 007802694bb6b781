#include "stream/backup.hpp"

#include "base/messages.hpp"
#include "log/store_copy.hpp"
#include "publish/appending.hpp"
#include "publish/retry.hpp"
#include "stream/administration.hpp"
#include "stream/compaction.hpp"

namespace latchbus::detail {
namespace {

/// Longer than an append of a small value takes. A holder that is slower must not make us keep the
/// publishers of the other logs waiting.
constexpr int kTriesWithLocks = 1000;

/// Locks the logs in the order that publishers do, and notes their ends while it has all of them.
Status note_ends(Context& bus, std::span<LogSnapshot> logs) noexcept {
  if (logs.empty()) return Status::done;
  Status rest = Status::done;
  const std::function<void(LogWriter&)> note = [&](LogWriter&) {
    rest = note_ends(bus, logs.subspan(1));
    logs.front().note_end();
  };
  Status own = with_log(bus, logs.front().log(), note);
  for (int tries = 1; own.code == Status::log_locked && tries < kTriesWithLocks; ++tries) {
    relax_cpu();
    own = with_log(bus, logs.front().log(), note);
  }
  return own.ok() ? rest : own;
}

StoreSnapshot take_snapshot(Context& bus) {
  const Administration administration(bus);
  Store& store = administration.store();
  // Some stored keys' values may not be in the log yet.
  if (store.control().compaction_wanted.load() != 0) compact(bus);

  StoreSnapshot snapshot{administration.catalog(), {}};
  for (LogNumber number = 0; number < store.control().log_limit.load(); ++number) {
    // Acknowledgements are read before the ends, so the copy has all that was done before each.
    if (const std::shared_ptr<const Log> log = store.log_in(number)) {
      snapshot.logs.emplace_back(log, stored_form_of(*log, snapshot.catalog));
    }
  }
  for (Backoff backoff(bus.lock_timeout());;) {
    retry(bus, {"the backup"}, [&] { return note_ends(bus, snapshot.logs); });
    const auto dropped = std::ranges::find_if_not(snapshot.logs, &LogSnapshot::map_segments);
    if (dropped == snapshot.logs.end()) return snapshot;
    if (backoff.wait()) continue;
    fail(Errc::busy, "cannot back up ", dropped->log().describe(),
         ", which drops its files faster than they can be opened. Raise its max_bytes");
  }
}

}  // namespace

void back_up(Context& bus, const std::filesystem::path& directory) {
  const Disk& source = bus.store.get().disk();
  StoreCopy copy(source, directory);
  copy.write(take_snapshot(bus));
}

}  // namespace latchbus::detail
