#include "publish/fast_path.hpp"

#include "keys/history.hpp"
#include "publish/fan_out.hpp"

namespace latchbus::detail {

void FastPath::on_commit(Writer& writer, const Key& key, bool key_is_plain) noexcept {
  thread_ = &kNoThread;
  if (!key_is_plain) return;
  key_ = key;
  // Read before all that depends on them, so that a change in between shows next time.
  settings_ = settings_of(key);
  const KeyCell& cell = key.cell();
  if (HistoryWriter::applies_to(cell)) return;

  outlet_count_ = 0;
  bool is_simple = true;
  const Segment& segment = bus_.cache.segment;
  for_each_interest(segment, cell, [&](Interest& interest) {
    SubscriberSlot& slot = bus_.channels.subscribers.slot(interest.subscriber);
    const SubscriberState state = slot.load_state();
    const std::uint32_t flags = slot.flags.load(kRelaxed);
    is_simple = is_simple && outlet_count_ < kMaxOutlets && state.phase() == Phase::open &&
                (flags & ~SubscriberSlot::kQueues) == 0;
    if (!is_simple) return;
    LaneWriter lane;
    if (flags == SubscriberSlot::kQueues) {
      const LaneLink link = Interests(segment, slot).body().lane(writer.number);
      is_simple = link.ready();
      if (is_simple) lane = {*segment.at<Lane>(link.ref()), link.depth(slot), bus_.self()};
    }
    outlets_[outlet_count_++] = {&slot, state.bits(),   &interest,          lane,
                                 flags, interest.index, interest.subscriber};
  });
  // The list's first interest must be an outlet's, or its place could pass to another unnoticed.
  if (!is_simple || has_newcomer(key)) return;
  self_ = bus_.self();
  type_ = cell.type.load(kRelaxed);
  writer_ = &writer;
  stamp_ = &key.stamp();
  thread_ = writer.thread;
}

void FastPath::follow_up(const std::byte* first, std::size_t stride, std::size_t count,
                         std::uint32_t passed_over) noexcept {
  Draft draft;
  draft.version = key_.current();
  draft.backpressure = backpressure_;
  const std::uint64_t last_time = draft.version.time_ns;
  // One that has just joined may have read the key before the commit, and is owed all of the run.
  for (std::size_t left = has_newcomer(key_) ? count : 1; left-- > 0;) {
    const Seq seq = last_seq_ - left;
    draft.bytes = {first + (count - 1 - left) * stride, draft.version.size()};
    draft.version.time_ns = last_time - left;
    if (draft.version.form == Form::embedded) draft.version.embed(draft.bytes.data(), stride);
    for (std::size_t place = 0; place < outlet_count_; ++place) {
      outlets_[place].interest->note_passed_on(seq, (passed_over & bit(place)) == 0);
    }
    FanOut fan_out(bus_, *writer_, key_);
    fan_out.follow_up(seq, &draft);
    if (left != 0) continue;
    key_.unlock();
    fan_out.wake(defers_wakes_);
  }
}

}  // namespace latchbus::detail
