// The channels that one thread has made, by fan-out. Any of them may have been closed and freed
// since, which the thread finds out only by looking.
#pragma once

#include <array>
#include <span>

#include "channel/channel.hpp"
#include "channel/fan_out.hpp"
#include "channel/subscriber_table.hpp"

namespace latchbus::detail {

/// What a new channel is for.
struct ChannelPlan {
  const Key& key;
  const FanOutView& fan_out;
  bool is_lossless;
  ParticipantId author;  ///< Whom its updates name as their writer.
  std::uint32_t thread;
};

/// Makes a channel, and names it in the slot. None if the bus has no room, or if the key no longer
/// has that fan-out. The caller has the key's lock.
ChannelView make_channel(const SubscriberTable& subscribers, WriterSlot& slot,
                         const ChannelPlan& plan) noexcept;

class Outbox {
 public:
  /// The same, but for the thread's open channel to that fan-out if it has one.
  ChannelView channel_for(const SubscriberTable& subscribers, WriterSlot& slot,
                          const ChannelPlan& plan) noexcept;
  /// For an attachment that is closing.
  void close_all(const Cache& cache) noexcept;

 private:
  struct Entry {
    [[nodiscard]] bool is_open(const Segment& segment) const noexcept {
      return tag != 0 && segment.at<Channel>(channel)->state.load() == id;  // [closing]
    }

    std::uint64_t tag;  // The fan-out's id, plus 1 if it is lossless.
    std::uint64_t id;
    Ref channel;
  };

  [[nodiscard]] std::span<Entry> entries(const Segment& segment) noexcept;
  static Entry& probe(std::span<Entry> entries, std::uint64_t tag) noexcept;
  [[nodiscard]] bool make_room(const Cache& cache) noexcept;

  // A hot call may not allocate, so a thread with more than a few has its table in the bus.
  std::array<Entry, 4> few_{};
  Ref table_ = 0;
  std::uint32_t size_ = 0;
  std::uint32_t used_ = 0;
  std::uint64_t refused_ns_ = 0;
};

}  // namespace latchbus::detail
