// What every kind of append shares: finding a key's logs, locking them, and taking them over.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include <latchbus/topic.hpp>

#include "publish/appending.hpp"

namespace latchbus::detail {

inline Status lock_log(const Context& bus, LogSlot& slot) {
  // [log lock] Pairs with the release in `unlock_log`.
  if (ParticipantId holder = 0; !slot.holder.compare_exchange_strong(holder, bus.self())) {
    return {Status::log_locked, holder};
  }
  if (bus.header().status.load() == BusStatus::open) [[likely]]  // [withdraw]
    return Status::done;
  slot.holder.store(0);
  return Status::detached;
}

inline void unlock_log(LogSlot& slot) {
  // [noted] Pairs with the load in `take_over_noted_logs`. The key has the version before the note
  // goes.
  slot.noted_key.store(0, kRelease);
  slot.holder.store(0, kRelease);  // [log lock] The next holder sees all that we wrote.
}

/// The slot may be changing hands, which the caller finds out from the routing version.
[[gnu::noinline]] inline bool stream_takes(const LogSlot& slot, std::string_view key) {
  if (slot.id.load() == 0) return false;
  KeyName pattern;
  pattern.size = std::min<std::size_t>(slot.pattern_bytes.load(kRelaxed), kMaxKeyBytes);
  load_words(pattern.bytes.data(), slot.pattern.data(), pattern.size);
  return pattern.size != 0 && matches(pattern.view(), key);
}

/// Calls `visit(number, syncs_always)` on each of a key's logs in order, until one fails.
template <class Visit>
Status for_each_log_of(const StoreControl& control, Route route, std::string_view key,
                       Visit&& visit) {
  const auto visit_stream = [&](LogNumber number) {
    return visit(number, control.logs[number].syncs_always.load(kRelaxed) != 0);
  };
  Status status = route.is_stored() ? visit(kKeysLog, route.syncs_always()) : Status::done;
  if (route.stream() != Route::kSeveralStreams) {
    return status.ok() && route.stream() != 0 ? visit_stream(route.stream()) : status;
  }
  for (LogNumber number = 1; status.ok() && number < control.log_limit.load(); ++number) {
    if (stream_takes(control.logs[number], key)) status = visit_stream(number);
  }
  return status;
}

inline RecordKind kind_of_change(const Version& before, const Version& after) {
  if (!after.present()) return RecordKind::erased;
  return before.present() ? RecordKind::updated : RecordKind::created;
}

inline void count_stored_bytes(StoreControl& control, const Version& before, const Record& record) {
  const std::uint64_t added = stored_bytes(record.key.size(), record.bytes.size());
  const std::uint64_t replaced =
      before.present() ? stored_bytes(record.key.size(), before.size()) : 0;
  const std::uint64_t live =
      control.live_key_bytes.load(kRelaxed) + (record.kind != RecordKind::erased ? added : 0);
  control.live_key_bytes.store(live - std::min(live, replaced), kRelaxed);
  control.kept_key_bytes.store(control.kept_key_bytes.load(kRelaxed) + added, kRelaxed);
}

/// For a repair: takes the logs whose noted key `is_wanted` from the dead, and frees them once
/// `settle(numbers)` has returned. If that throws, they are left as the dead left them.
template <class IsWanted, class Settle>
Status take_over_noted_logs(Context& bus, ParticipantId dead, IsWanted&& is_wanted,
                            Settle&& settle) noexcept {
  StoreControl* const control = bus.store.control();
  if (control == nullptr) return Status::done;
  std::array<LogNumber, kMaxStreams + 1> found;
  std::size_t count = 0;
  for (LogNumber number = 0; number < control->log_limit.load(); ++number) {
    if (!is_wanted(control->logs[number].noted_key.load())) continue;  // [noted]
    control->logs[number].holder.store(bus.self());
    found[count++] = number;
  }
  if (count == 0) return Status::done;
  const std::span<const LogNumber> numbers(found.data(), count);
  try {
    bus.require_usable();  // [withdraw]
    settle(numbers);
  } catch (...) {
    for (const LogNumber number : numbers) control->logs[number].holder.store(dead);
    return status_of_exception();
  }
  for (const LogNumber number : numbers) unlock_log(control->logs[number]);
  full_fence();  // [sleep]
  for (const LogNumber number : numbers)
    wake_listeners(bus.channels, control->logs[number], number);
  return Status::done;
}

}  // namespace latchbus::detail
