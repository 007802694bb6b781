#include "maintenance/collector.hpp"

#include "keys/stamps.hpp"

namespace latchbus::detail {
namespace {

/// What an erased key is reckoned to cost, against a subscriber's `queue_bytes`.
constexpr std::uint64_t kTombstoneBytes = 256;
constexpr std::uint64_t kQuietPassIntervalNs = 10'000'000'000;

}  // namespace

std::uint64_t Collector::churn() const noexcept {
  return bus_.header().birth_count.load(kRelaxed) + bus_.channels.header().erasures.load(kRelaxed);
}

// It grows with the bus, so that the passes cost each key a constant.
std::uint64_t Collector::churn_between_passes() const noexcept {
  return std::min<std::uint64_t>(32768, bus_.cache.segment.capacity() / 8192) +
         bus_.header().setup.key_count.load(kRelaxed) / 32;
}

bool Collector::is_due() const noexcept {
  return state_.cursor.load(kRelaxed) != 0 ||
         churn() - state_.churn_at_pass.load(kRelaxed) >= churn_between_passes();
}

bool Collector::is_overdue() const noexcept {
  return state_.cursor.load(kRelaxed) == 0 &&
         state_.spared.load(kRelaxed) >= churn_between_passes() &&
         now_ns() - state_.pass_time_ns.load(kRelaxed) >= kQuietPassIntervalNs;
}

void Collector::start_pass() noexcept {
  bus_.channels.subscribers.for_each_subscriber(
      [](std::uint32_t /*number*/, SubscriberSlot& slot) { slot.tombstones.store(0, kRelaxed); });
  state_.drop_before.store(state_.pass_epoch.load(kRelaxed), kRelaxed);
  state_.pass_epoch.store(begin_scan(bus_.header()), kRelaxed);
  state_.pass_time_ns.store(now_ns(), kRelaxed);
  state_.churn_at_pass.store(churn(), kRelaxed);
  state_.spared.store(0, kRelaxed);
  state_.cursor.store(kFirstChunk, kRelaxed);
}

bool Collector::step() noexcept {
  if (!is_due()) return false;
  if (state_.cursor.load(kRelaxed) == 0) start_pass();
  const Segment& segment = bus_.cache.segment;
  std::uint32_t chunk = state_.cursor.load(kRelaxed);
  while (chunk < segment.chunk_count() && !Key::is_page(segment, chunk)) ++chunk;
  if (chunk >= segment.chunk_count()) {
    bus_.cache.index.shrink_to_fit();
    state_.cursor.store(0, kRelaxed);
    return false;
  }
  collect_page(chunk);
  state_.cursor.store(chunk + 1, kRelaxed);
  return true;
}

void Collector::purge() noexcept {
  purging_ = true;
  // A second pass takes the keys that were waiting for a subscriber that the first one suspended.
  for (int pass = 0; pass < 2; ++pass) {
    start_pass();
    while (step()) {
    }
  }
}

void Collector::collect_page(std::uint32_t chunk) noexcept {
  const Segment& segment = bus_.cache.segment;
  bool any_left = false;
  for (std::uint32_t place = 0; place < kKeysPerPage; ++place) {
    if (Key::page_in(segment, chunk).present[place].load(kRelaxed)) {
      any_left = true;
      continue;
    }
    const Key key = Key::at(segment, key_number(chunk, place));
    if (!key) continue;
    const auto is_spent = [&] {
      return (purging_ || key.stamp().load(kRelaxed) < state_.drop_before.load(kRelaxed)) &&
             !bus_.cache.claims.is_claimed(key);
    };
    // Asked first without the lock, so that a key that stays is never locked at all.
    if (is_spent() &&
        bus_.cache.keys.drop_if(key, [&] { return is_spent() && subscribers_let_go(key); })) {
      continue;
    }
    any_left = true;
    state_.spared.store(state_.spared.load(kRelaxed) + 1, kRelaxed);
  }
  if (!any_left) bus_.cache.keys.free_page_if_empty(chunk);
}

bool Collector::subscribers_let_go(const Key& key) const noexcept {
  bool all = true;
  for (const std::atomic<Member>& each : FanOutView(key).members()) {
    const Member member = each.load(kRelaxed);
    SubscriberSlot* const slot = bus_.channels.subscribers.listening(member);
    if (slot == nullptr) continue;
    const SubscriberState state = slot->load_state();
    // [seen] Pairs with the releases in `Receiver`: it has finished with the key's name.
    const Progress& progress = *ProgressTable(bus_.cache, *slot).find(key.number());
    if (state.phase() != Phase::open || progress.last_seq.load(kAcquire) >= key.seq()) continue;

    const std::uint64_t allowed =
        purging_ ? bus_.cache.segment.capacity() / 128 : slot->queue_bytes.load(kRelaxed);
    if ((slot->tombstones.fetch_add(1) + 1) * kTombstoneBytes <= allowed) {
      all = false;
      continue;
    }
    SubscriberTable::advance(*slot, state, Phase::suspended);
    bus_.channels.waker.wake(member.subscriber);
  }
  return all;
}

}  // namespace latchbus::detail
