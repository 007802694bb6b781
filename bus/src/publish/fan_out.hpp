// Telling a key's subscribers of a change. The caller has the key's lock, except to `wake`.
#pragma once

#include <array>
#include <cstdint>

#include "channel/interests.hpp"
#include "publish/draft.hpp"

namespace latchbus::detail {

class FanOut {
 public:
  FanOut(Context& bus, const Writer& writer, const Key& key) noexcept
      : bus_(bus), writer_(writer), key_(key) {}

  /// Under back-pressure, before the commit: `queue_full` unless every queue can take the draft.
  [[nodiscard]] Status find_room(const Draft& draft) const noexcept {
    Status status = Status::done;
    for_each_listener([&](const Interest& interest, SubscriberSlot& slot) {
      if (!status.ok() || !queues(slot)) return;
      if (is_filtered(slot) && judge(interest, slot, draft, key_.current()).withheld) return;
      const LaneWriter lane = lane_to(interest, slot, draft);
      if (!lane) {
        status = Status::no_room;
      } else if (!lane.has_room() || !can_afford(lane, interest, slot, draft)) {
        status = {Status::queue_full, slot.load_state().owner()};
      }
    });
    return status;
  }

  /// Straight after the commit: the hand-off, to each queue that can take it.
  void push(Seq seq, const Draft& draft) const noexcept {
    for_each_listener([&](Interest& interest, SubscriberSlot& slot) {
      if (is_filtered(slot) && withhold(interest, slot, seq, draft)) [[unlikely]]
        return;
      // A fast path leaves the number stale, so it may happen to be this very one.
      if (!try_push(interest, slot, seq, draft)) interest.note_passed_on(seq, false);
    });
  }

  /// After a `full_fence`: sees to whoever `push` passed over or has joined since, and notes who
  /// sleeps. With no draft, it marks the key dirty for all.
  void follow_up(Seq seq, const Draft* draft) noexcept {
    for_each_listener([&](Interest& interest, SubscriberSlot& slot) {
      if (draft == nullptr || interest.queued_seq != static_cast<std::uint32_t>(seq)) [[unlikely]] {
        catch_straggler(interest, slot, seq, draft);
      } else if (interest.withheld) [[unlikely]] {
        return;
      }
      if (bus_.channels.waker.is_needed(interest.subscriber)) {
        sleepers_[sleeper_count_++] = interest.subscriber;
      }
    });
  }

  /// After unlocking, so that a subscriber that wakes to write the key finds it free. If the writer
  /// dies first, its reaper wakes everyone.
  void wake(bool deferred = false) const noexcept {
    for (std::size_t index = 0; index < sleeper_count_; ++index) {
      bus_.channels.waker.wake(sleepers_[index], deferred);
    }
  }

 private:
  static bool queues(const SubscriberSlot& slot) noexcept {
    return (slot.flags.load(kRelaxed) & SubscriberSlot::kQueues) != 0;
  }
  static bool is_filtered(const SubscriberSlot& slot) noexcept {
    return (slot.flags.load(kRelaxed) & SubscriberSlot::kFiltered) != 0;
  }
  static bool wants_bytes(const SubscriberSlot& slot) noexcept {
    return (slot.flags.load(kRelaxed) & SubscriberSlot::kKeysOnly) == 0;
  }

  template <class Visit>
  void for_each_listener(Visit&& visit) const {
    for_each_interest(bus_.cache.segment, key_.cell(), [&](Interest& interest) {
      SubscriberSlot& slot = bus_.channels.subscribers.slot(interest.subscriber);
      if (slot.is_open()) [[likely]]
        visit(interest, slot);
    });
  }

  /// This writer's lane to a subscriber, made if need be and if it can be.
  [[nodiscard]] LaneWriter lane_to(const Interest& interest, SubscriberSlot& slot,
                                   const Draft& draft) const noexcept {
    const Segment& segment = bus_.cache.segment;
    const auto& body = *segment.at<SubscriberBody>(slot.body.load(kRelaxed));
    LaneLink link = body.lane(writer_.number);
    if (!link.ready()) [[unlikely]] {
      if (!add_lane(interest, slot, draft)) return {};
      link = body.lane(writer_.number);
    }
    return {*segment.at<Lane>(link.ref()), link.depth(slot), bus_.self()};
  }

  [[nodiscard]] bool can_afford(LaneWriter lane, const Interest& interest, SubscriberSlot& slot,
                                const Draft& draft) const noexcept {
    return draft.version.form != Form::held || !wants_bytes(slot) ||
           !bus_.channels.quota.must_be_asked(slot, lane.queued_bytes(),
                                              draft.version.footprint()) ||
           quota_allows(lane, interest, slot, draft);
  }

  bool try_push(Interest& interest, SubscriberSlot& slot, Seq seq,
                const Draft& draft) const noexcept {
    if (!queues(slot)) return false;
    const LaneWriter lane = lane_to(interest, slot, draft);
    if (!lane || !lane.has_room()) [[unlikely]]
      return false;
    // Under back-pressure `find_room` has agreed, and the quota may have moved since.
    if (!draft.backpressure && !can_afford(lane, interest, slot, draft)) return false;
    interest.note_passed_on(seq);
    if (draft.version.form >= Form::copied && !wants_bytes(slot)) [[unlikely]] {
      Version bare = draft.version;
      bare.form = Form::embedded;
      bare.small_size = 0;
      lane.push(interest.index, seq, bare, draft.bytes.data());
      return true;
    }
    if (draft.version.form == Form::held) {
      bus_.cache.segment.at<ValueHeader>(draft.version.block())
          ->note_queued_for(interest.subscriber);
    }
    lane.push(interest.index, seq, draft.version, draft.bytes.data());
    // For vetting the last block. Any later, it would take the line just as the subscriber needs
    // it.
    if (draft.version.form == Form::held) lane.catch_up();
    if (draft.hint != nullptr) *draft.hint = lane.hint();
    return true;
  }

  struct Verdict {
    bool failed;
    bool withheld;
  };
  /// `previous` is the version that the draft replaces.
  [[nodiscard]] Verdict judge(const Interest& interest, SubscriberSlot& slot, const Draft& draft,
                              const Version& previous) const noexcept;
  /// Whether the subscriber's screen keeps the version from it.
  [[nodiscard]] bool withhold(Interest& interest, SubscriberSlot& slot, Seq seq,
                              const Draft& draft) const noexcept;

  [[nodiscard]] bool is_conflating(const Interest& interest, SubscriberSlot& slot,
                                   const Draft& draft) const noexcept;
  [[nodiscard]] bool add_lane(const Interest& interest, SubscriberSlot& slot,
                              const Draft& draft) const noexcept;
  [[nodiscard]] bool quota_allows(LaneWriter lane, const Interest& interest, SubscriberSlot& slot,
                                  const Draft& draft) const noexcept;
  void catch_straggler(Interest& interest, SubscriberSlot& slot, Seq seq,
                       const Draft* draft) const noexcept;

  Context& bus_;
  const Writer& writer_;
  const Key& key_;
  std::size_t sleeper_count_ = 0;
  std::array<std::uint16_t, kMaxSubscribers> sleepers_;
};

}  // namespace latchbus::detail
