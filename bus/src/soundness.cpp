#include "soundness.hpp"

#include <bit>

#include "history.hpp"

namespace latchbus::detail {
namespace {

bool has_sound_block(const Store& store, const Version& shared) {
  Version version{};
  load_words(&version, &shared, sizeof version);
  return version.block() == 0 || (store.segment.contains(version.block(), sizeof(ValueHeader)) &&
                                  store.heap.locate(version.block()));
}

bool has_sound_versions(const Store& store, const Key& key) {
  const KeyCell& cell = key.cell();
  if (!has_sound_block(store, cell.versions[cell.seq.load() % 2])) return false;
  const Ref ref = cell.history.load();
  if (ref == 0) return true;
  if (!store.segment.contains(ref, sizeof(HistoryRing)) || !store.heap.locate(ref)) return false;
  HistoryRing& ring = *store.segment.at<HistoryRing>(ref);
  const std::uint64_t depth = ring.depth.load();
  if (depth > kMaxHistory ||
      !store.segment.contains(ref, sizeof ring + (depth + 1) * sizeof(HistoryEntry))) {
    return false;
  }
  // Not `entry_for`, which would read the depth again.
  for (const HistoryEntry& entry :
       std::span(reinterpret_cast<HistoryEntry*>(&ring + 1), depth + 1)) {
    if (entry.seq.load() != 0 && !has_sound_block(store, entry.version)) return false;
  }
  return true;
}

bool is_reachable(const Attachment& bus, const Interest& shared, const Writer& writer) {
  const Segment& segment = bus.store.segment;
  alignas(Interest) std::array<std::byte, sizeof(Interest)> copy;
  load_words(copy.data(), &shared, copy.size());
  const Interest& interest = *reinterpret_cast<const Interest*>(copy.data());
  if (interest.subscriber >= bus.subscribers.limit()) return false;
  const SubscriberSlot& slot = bus.subscribers.slot(interest.subscriber);
  if (!slot.is_open()) return true;

  const Ref body_ref = slot.body.load();
  if (!segment.contains(body_ref, sizeof(SubscriberBody))) return false;
  const SubscriberBody& body = *segment.at<SubscriberBody>(body_ref);
  if (interest.index >= InterestPage::first_index(kInterestPages)) return false;
  const std::uint32_t page = InterestPage::holding(interest.index);
  if (!segment.contains(body.pages[page].load(), InterestPage::bytes_for(page))) return false;

  if ((slot.flags.load() & SubscriberSlot::kQueues) == 0) return true;
  const LaneLink link = body.lane(writer.number);
  const std::uint32_t depth = link.depth(slot);
  return std::has_single_bit(depth) &&
         (link.bits == 0 ||
          segment.contains(link.ref(), link.ready() ? Lane::bytes_for(depth) : 1));
}

}  // namespace

bool is_safe_to_write(const Attachment& bus, const Key& key, const Writer& writer) noexcept {
  const Segment& segment = bus.store.segment;
  std::size_t hops = 0;
  for (Ref ref = key.cell().interests.load(); ref != 0;
       ref = segment.at<Interest>(ref)->next.load()) {
    if (!segment.contains(ref, sizeof(Interest)) || ++hops > kMaxSubscribers ||
        !is_reachable(bus, *segment.at<Interest>(ref), writer)) {
      return false;
    }
  }
  return has_sound_versions(bus.store, key);
}

}  // namespace latchbus::detail
