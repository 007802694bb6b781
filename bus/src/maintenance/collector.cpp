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
  return state_.cursor.load(kRelaxed) != 0 || bus_.cache.index.is_resizing() ||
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
  state_.place.store(0, kRelaxed);
  state_.cursor.store(kFirstChunk, kRelaxed);
}

bool Collector::step(Slice& slice) noexcept {
  if (!is_due()) return false;
  if (const NameIndex& index = bus_.cache.index; index.is_resizing()) {
    index.continue_resizing();
    return true;
  }
  if (state_.cursor.load(kRelaxed) == 0) start_pass();
  std::uint32_t chunk = state_.cursor.load(kRelaxed);
  std::uint32_t place = state_.place.load(kRelaxed);
  const bool has_more = advance(chunk, place, slice);
  state_.place.store(place, kRelaxed);
  state_.cursor.store(has_more ? chunk : 0, kRelaxed);
  return has_more || bus_.cache.index.is_resizing();
}

void Collector::purge(Duration timeout, Reason reason) noexcept {
  purging_ = true;
  is_full_ = reason == Reason::full;
  Word& purged_epoch = bus_.header().room.purged_epoch;
  since_epoch_ = purged_epoch.load();
  const std::uint64_t epoch = begin_scan(bus_.header());
  // A second pass takes the keys that were waiting for a subscriber that the first one suspended.
  int passes_left = 2;
  std::uint32_t chunk = 0;
  std::uint32_t place = 0;
  const bool is_whole = try_in_slices(bus_.cache, timeout, [&](Slice& slice) {
    while (passes_left != 0 && !slice.is_spent() && !slice.lacks_block()) {
      if (chunk == 0) {
        start_pass();
        chunk = state_.cursor.exchange(0);  // Nobody else is to take a step of this pass.
      }
      if (advance(chunk, place, slice)) continue;
      chunk = 0;
      --passes_left;
    }
    if (bus_.cache.index.is_resizing()) bus_.cache.index.continue_resizing();
    return passes_left == 0 && !bus_.cache.index.is_resizing();
  });
  if (is_whole) purged_epoch.store(epoch);
}

bool Collector::advance(std::uint32_t& chunk, std::uint32_t& place, Slice& slice) noexcept {
  const Segment& segment = bus_.cache.segment;
  const auto is_wanted = [&] {
    return page_changed_since(segment, chunk, since_epoch_) && Key::is_page(segment, chunk);
  };
  for (; chunk < segment.chunk_count() && !is_wanted(); ++chunk) place = 0;
  if (chunk >= segment.chunk_count()) {
    place = 0;
    bus_.cache.index.shrink_to_fit(slice);
    return slice.lacks_block();
  }
  bool has_values = false;
  for (slice.spend(); place < kKeysPerPage; ++place) {
    if (Key::page_in(segment, chunk).present[place].load(kRelaxed)) {
      has_values = true;
    } else if (slice.is_spent()) {
      return true;
    } else if (const Key key = Key::at(segment, key_number(chunk, place))) {
      collect(key, slice);
    }
  }
  if (!has_values) bus_.cache.keys.free_page_if_empty(chunk);
  place = 0;
  ++chunk;
  return true;
}

void Collector::collect(const Key& key, Slice& slice) noexcept {
  const auto is_spent = [&] {
    return (purging_ || key.stamp().load(kRelaxed) < state_.drop_before.load(kRelaxed)) &&
           !bus_.cache.claims.is_claimed(key);
  };
  const auto may_drop = [&] {
    slice.spend(1 + FanOutView(key).members().size());
    return is_spent() && subscribers_let_go(key);
  };
  slice.spend();
  // Asked first without the lock, so that a key that stays is never locked at all.
  if (is_spent() && bus_.cache.keys.drop_if(key, may_drop)) return;
  state_.spared.store(state_.spared.load(kRelaxed) + 1, kRelaxed);
  Word& page_stamp = bus_.cache.segment.chunk(chunk_of(key.number())).stamp;
  if (purging_) raise_to(page_stamp, current_epoch(bus_.header()));  // For the next purge.
}

bool Collector::subscribers_let_go(const Key& key) const noexcept {
  bool all = true;
  for (const std::atomic<Member>& each : FanOutView(key).members()) {
    const Member member = each.load(kRelaxed);
    SubscriberSlot* const slot = bus_.channels.subscribers.listening(member);
    if (slot == nullptr) continue;
    const SubscriberState state = slot->load_state();
    // [seen] Pairs with the releases in `Receiver`: it has finished with the key's name.
    const ProgressTable table(bus_.cache, *slot);
    if (state.phase() != Phase::open || (table.find(key.number()).last_seq(kAcquire) >= key.seq() &&
                                         !bus_.channels.announcer.has_news_of(key, table.body()))) {
      continue;
    }

    const std::uint64_t allowed =
        is_full_ ? bus_.cache.segment.capacity() / 128 : slot->queue_bytes.load(kRelaxed);
    if ((slot->tombstones.fetch_add(1) + 1) * kTombstoneBytes <= allowed) {
      all = false;
      continue;
    }
    SubscriberTable::advance(*slot, state, Phase::suspended);  // [suspended]
    bus_.channels.waker.wake(member.subscriber);
  }
  return all;
}

}  // namespace latchbus::detail
