// The paths taken when a subscriber is new, slow, conflating or filtering.
#include "publish/fan_out.hpp"

#include "channel/publisher_filter.hpp"

namespace latchbus::detail {

FanOut::Verdict FanOut::judge(const Interest& interest, SubscriberSlot& slot, const Draft& draft,
                              const Version& previous) const noexcept {
  const Segment& segment = bus_.cache.segment;
  const bool failed =
      draft.version.present() && fails_publisher_filter(segment, Interests(segment, slot).body(),
                                                        draft.version.type, draft.bytes);
  const bool ends_a_match = (slot.flags.load(kRelaxed) & SubscriberSlot::kReportsUnmatched) != 0 &&
                            previous.present() && !interest.failed_filter;
  return {failed, failed && !ends_a_match};
}

bool FanOut::withhold(Interest& interest, SubscriberSlot& slot, Seq seq,
                      const Draft& draft) const noexcept {
  const Verdict result = judge(interest, slot, draft, key_.cell().versions[(seq - 1) % 2]);
  if (result.withheld) {
    interest.note_passed_on(seq);
    if (!interest.withheld) {
      Diversions::update(Interests(bus_.cache.segment, slot).progress(interest.index).diversions,
                         [](Diversions& diversions) { diversions.any_withheld = 1; });
    }
  }
  interest.failed_filter = result.failed;
  interest.withheld = result.withheld;
  return result.withheld;
}

// A key that is already dirty will be delivered anyway, so a stopped subscriber costs its
// publishers no slow checks.
bool FanOut::is_conflating(const Interest& interest, SubscriberSlot& slot,
                           const Draft& draft) const noexcept {
  return !draft.backpressure && Interests(bus_.cache.segment, slot).is_dirty(interest.index);
}

bool FanOut::add_lane(const Interest& interest, SubscriberSlot& slot,
                      const Draft& draft) const noexcept {
  if (is_conflating(interest, slot, draft)) return false;
  const std::uint64_t own = bus_.channels.quota.use_of(slot).lane_bytes;
  const auto make = [&](bool full_depth) {
    return make_lane(bus_.cache.segment, bus_.cache.heap, slot, interest.subscriber, writer_.number,
                     full_depth);
  };
  const std::size_t full_bytes = Heap::capacity_for(Lane::bytes_for(slot.depth.load(kRelaxed)));
  if (bus_.channels.quota.admits(own, full_bytes) && make(true)) return true;
  // A short lane does for a subscriber that keeps up. Under back-pressure a refusal would be a wait
  // with no end.
  return (draft.backpressure ||
          bus_.channels.quota.admits(0, Lane::bytes_for(LaneLink::kShortDepth))) &&
         make(false);
}

bool FanOut::quota_allows(LaneWriter lane, const Interest& interest, SubscriberSlot& slot,
                          const Draft& draft) const noexcept {
  const std::size_t size = draft.version.footprint();
  lane.catch_up();
  if (!bus_.channels.quota.must_be_asked(slot, lane.queued_bytes(), size)) return true;
  // Otherwise a value larger than the quota would wait for ever.
  if (draft.backpressure && lane.queued_bytes() == 0) return true;
  if (is_conflating(interest, slot, draft)) return false;
  const std::uint64_t queued = bus_.channels.quota.use_of(slot).value_bytes;
  return (queued == 0 || queued + size <= slot.queue_bytes.load(kRelaxed)) &&
         bus_.channels.quota.admits(queued, size);
}

void FanOut::catch_straggler(Interest& interest, SubscriberSlot& slot, Seq seq,
                             const Draft* draft) const noexcept {
  if (draft != nullptr && try_push(interest, slot, seq, *draft)) {
    full_fence();  // [sleep]
  } else {
    // Kept up to date, or the key's number would one day come round to it.
    interest.note_passed_on(seq);
    const Interests interests(bus_.cache.segment, slot);
    if (is_filtered(slot)) {
      // This version was not screened, so the subscriber may take it for a match.
      if (draft == nullptr) interest.failed_filter = false;
      Diversions::update(interests.progress(interest.index).diversions,
                         [&](Diversions& diversions) {
                           if (diversions.latest_seq != static_cast<std::uint32_t>(seq))
                             ++diversions.count;
                           diversions.latest_seq = static_cast<std::uint32_t>(seq);
                         });
    }
    interests.mark_dirty(interest.index);  // [dirty] [sleep]
  }
}

}  // namespace latchbus::detail
