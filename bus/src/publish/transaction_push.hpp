// A committed transaction's part in its keys' channels. The caller has the keys' locks, except to
// `wake`.
//
// The frames are written after the commit, since a queue can stage only one, and so nobody can have
// joined unseen. They all have the transaction's time. Each queue holds them back until the last is
// written and every member that is parked has been rung. So a subscriber that may take one of them
// can find all the rest, and a writer that stops part-way shows it none.
#pragma once

#include "channel/appender.hpp"
#include "context/context.hpp"

namespace latchbus::detail {

class TransactionPush {
 public:
  /// The channels come from `outbox`, and are those of the thread that has `slot`.
  TransactionPush(Context& bus, WriterSlot& slot, Outbox& outbox, std::uint32_t thread,
                  bool defers_wakes) noexcept
      : channels_(bus.channels),
        slot_(slot),
        outbox_(outbox),
        thread_(thread),
        time_ns_(slot.last_time_ns.load(kRelaxed)),
        wakeups_(bus.channels.waker, defers_wakes) {}

  /// Writes the frames for the key's current version.
  void add(const Key& key) noexcept {
    if (key.cell().fan_out.load() != 0) push(key);  // [fan-out]
  }
  /// For a repair: takes on a channel in which the dead writer had begun to write them.
  void inherit(const ChannelView& channel) noexcept;
  /// Lets the subscribers have them.
  void release() noexcept {
    if (first_ != 0) release_all();
  }
  void wake() noexcept { wakeups_.make(); }

  /// Those of the last key that had subscribers.
  [[nodiscard]] const FanOutView& fan_out() const noexcept { return fan_out_; }
  [[nodiscard]] const ChannelView& channel() const noexcept { return channel_; }

 private:
  void push(const Key& key) noexcept;
  void find_channel(const Key& key) noexcept;
  void hold(const ChannelView& channel) noexcept;
  void add_to_list(const ChannelView& channel) noexcept;
  void append(Queue& queue, const Key& key) noexcept;
  void tell_of_loss(Member member) noexcept;
  void attend_all() noexcept;
  void release_all() noexcept;
  /// Calls `visit(channel, queue)` on each queue that is held.
  template <class Visit>
  void for_each_queue(Visit&& visit) const;

  Channels& channels_;
  WriterSlot& slot_;
  Outbox& outbox_;
  std::uint32_t thread_;
  std::uint64_t time_ns_;
  FanOutView fan_out_;  // Of the last key, since the next is often the same.
  ChannelView channel_;
  Ref first_ = 0;  // The channels that are held form a list, through `Queue::next_held`.
  bool has_several_ = false;
  Wakeups wakeups_;
};

}  // namespace latchbus::detail
