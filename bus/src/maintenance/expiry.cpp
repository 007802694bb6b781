// Writers do nothing for expiry. Each page has a time before which none of its keys can expire,
// whatever is published meanwhile, and a maintenance pass looks only at the pages whose time has
// come.
#include "maintenance/expiry.hpp"

#include <algorithm>

#include "channel/validation.hpp"
#include "publish/commit.hpp"

namespace latchbus::detail {
namespace {

constexpr std::uint64_t kNever = ~std::uint64_t{0};

/// Erases the key's value if it is due. Returns the earliest that one of its values can next be.
std::uint64_t expire_key(Context& bus, const Key& key, std::uint64_t now) {
  const std::uint64_t ttl_ns = key.cell().ttl_ms.load(kRelaxed) * std::uint64_t{1'000'000};
  Snapshot last{};
  if (ttl_ns == 0 || !key.read(last)) return kNever;
  if (!last.version.present()) return key.holder() != 0 ? now : now + ttl_ns;
  if (last.version.time_ns + ttl_ns > now) return last.version.time_ns + ttl_ns;

  Draft erase;
  erase.version.writer = bus.self();
  erase.expected = last.seq;
  erase.holds_claim = true;
  erase.awaits_sync = false;
  Writer* const writer = bus.channels.writers.mine();
  if (writer == nullptr || !is_safe_to_write(bus.channels.subscribers, key)) return now;
  return commit(bus, *writer, key, erase).ok() ? now + ttl_ns : now;
}

}  // namespace

void expire_values(Context& bus) noexcept {
  const Segment& segment = bus.cache.segment;
  bus.cache.heap.chunks().for_each_offering(kOffersExpiry, [&](std::uint32_t chunk) {
    Word& expiry = segment.chunk(chunk).expiry_ns;
    const std::uint64_t due = expiry.load();
    const std::uint64_t now = now_ns();
    if (due > now) return;
    std::uint64_t next = kNever;
    for_each_key_in(segment, chunk,
                    [&](const Key& key) { next = std::min(next, expire_key(bus, key, now)); });
    replace_if(expiry, due, next);
  });
}

}  // namespace latchbus::detail
