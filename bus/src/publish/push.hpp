// One commit's part in its key's channel. The caller has the key's lock, except to `wake`.
//
// A queue that has no room for a frame loses it, and its members are told to go to the key. Under
// back-pressure `reserve` refuses instead.
#pragma once

#include "channel/appender.hpp"
#include "publish/draft.hpp"

namespace latchbus::detail {

class Push {
 public:
  Push(Context& bus, Writer& writer, const Key& key, bool defers_wakes) noexcept
      : channels_(bus.channels),
        writer_(writer),
        key_(key),
        wakeups_(bus.channels.waker, defers_wakes) {}
  /// For a run that the fast path has published in the shared queue of that channel.
  Push(Context& bus, Writer& writer, const Key& key, bool defers_wakes, const FanOutView& fan_out,
       const ChannelView& channel) noexcept;

  /// Before the commit. If it fails, it has changed nothing that a subscriber can see.
  [[nodiscard]] Status reserve(const Version& version, const Run& run, std::uint64_t now) noexcept;
  /// Once the version has its time. `seq` and `last` are of the run's last value.
  void stage(Seq seq, const Version& last, const Run& run) const noexcept;
  /// Straight after the commit.
  void publish() const noexcept;
  /// After a `full_fence`: sees to the members that are parked or lapped, or have just joined.
  void follow_up(const Run& run) noexcept;

  /// For a version that goes through no channel: sends the key's subscribers to the key.
  void report_loss() noexcept;
  /// For whoever has the lock of a writer that died: gives the key's subscribers all that it
  /// committed.
  void repair() noexcept;

  [[nodiscard]] bool has_sleepers() const noexcept { return !wakeups_.empty(); }
  void wake() noexcept { wakeups_.make(); }

  [[nodiscard]] const FanOutView& fan_out() const noexcept { return fan_out_; }
  [[nodiscard]] const ChannelView& channel() const noexcept { return channel_; }

 private:
  /// What the subscriber of a filtered queue has for the key. Null unless it is listening.
  struct Filtered {
    const SubscriberSlot* slot = nullptr;
    ProgressDetail* progress = nullptr;
  };
  enum class Timing : std::uint8_t { before_commit, after_commit };

  [[nodiscard]] Appender appender_of(Queue& queue) const noexcept {
    return {channels_, channel_, queue};
  }
  [[nodiscard]] bool is_shared(const Queue& queue) const noexcept {
    return &queue == channel_.queues().data();
  }
  [[nodiscard]] Filtered filtered_of(const Queue& queue) const noexcept;
  /// Whether a filtered queue is to have the version.
  [[nodiscard]] bool passes(Queue& queue, const Version& version, const Run& run) const noexcept;

  /// Finds the key's fan-out, and a channel to it by `find_channel(plan)`.
  template <class FindChannel>
  void find_way(const Version& version, FindChannel&& find_channel) noexcept;
  [[nodiscard]] Status plan(const Version& version, const Run& run, std::uint64_t now,
                            Timing timing) const noexcept;
  void stage(Seq seq, const Version& last, const Run& run, Timing timing) const noexcept;
  void attend() noexcept;
  /// Pushes a run that is committed, to a fan-out that may have missed it.
  void push_late(const Run& run) noexcept;
  void tell_of_loss(Member member) noexcept;

  // The repair.

  /// Calls `visit(slot)` on each writer that died in the key. One that was repairing it is too.
  template <class Visit>
  void for_each_dead_writer(Visit&& visit) const;
  /// None unless that channel is the dead writer's, and is not closed.
  [[nodiscard]] ChannelView channel_of(const WriterSlot& dead, Ref ref) const noexcept;
  void finish_for(const WriterSlot& dead) noexcept;
  /// The values of the key's last commit.
  [[nodiscard]] Run last_run() const noexcept;
  /// For those who joined meanwhile, or whose frame was lost.
  void push_again(const Run& run) noexcept;

  Channels& channels_;
  Writer& writer_;
  const Key& key_;
  FanOutView fan_out_;
  ChannelView channel_;
  Wakeups wakeups_;
};

}  // namespace latchbus::detail
