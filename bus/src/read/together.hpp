// Reading several keys as they were at one instant, with no lock.
//
// Each key is read, and then all their numbers are looked at again. If none has moved, every value
// was current when that second pass began. Otherwise those that have moved are read anew. A
// transaction changes all its keys' numbers at once, so its writer can stop anywhere.
#pragma once

#include <span>
#include <string_view>

#include "context/context.hpp"

namespace latchbus::detail {

/// One of the keys, and what was last seen of it.
struct Sighting {
  static constexpr Seq kUnread = ~Seq{0};

  std::string_view name;
  Key key{};
  /// If there is no such key, the bus's `seq_floor`. That rises if one comes, is written and goes.
  Seq seq = kUnread;
  std::uint32_t changes = 0;
};

/// Has the writers of the keys that keep changing pause, for longer after more passes.
void ask_for_pause(Context& bus, std::span<const Sighting> keys, std::uint32_t passes) noexcept;
void end_pause(std::span<const Sighting> keys) noexcept;
inline constexpr std::uint32_t kPassesBetweenPauses = 8;

/// Calls `take(index, key, last)` on each key, perhaps many times, until the last calls are all of
/// one instant. `last` has no value if there is no key. `take` returns false to read again.
template <class Take>
void read_together(Context& bus, std::span<Sighting> keys, Take&& take) {
  const Word& floor = bus.header().setup.seq_floor;
  const auto read = [&](Sighting& each) {
    Snapshot last;
    while (!each.key || !each.key.read(last)) [[unlikely]] {
      last = {floor.load(), {}};
      each.key = bus.cache.index.find(each.name);
      if (!each.key) break;
    }
    each.seq = last.seq;
    if (!take(static_cast<std::size_t>(&each - keys.data()), each.key, last))
      each.seq = Sighting::kUnread;
  };
  const auto is_unchanged = [&](const Sighting& each) {
    return each.key ? each.key.is_current(each.seq)
                    : !bus.cache.index.find(each.name) && floor.load() == each.seq;
  };

  for (Sighting& each : keys) {
    each.changes = 0;
    read(each);
  }
  for (std::uint32_t passes = 1;; ++passes) {
    bool is_stable = true;
    for (Sighting& each : keys) {
      if (is_unchanged(each)) [[likely]]
        continue;
      is_stable = false;
      ++each.changes;
      read(each);
    }
    if (is_stable) [[likely]] {
      if (passes > kPassesBetweenPauses) end_pause(keys);
      return;
    }
    if (passes % kPassesBetweenPauses == 0) ask_for_pause(bus, keys, passes);
  }
}

}  // namespace latchbus::detail
