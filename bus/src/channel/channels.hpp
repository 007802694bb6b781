// The way from a bus's writers to its subscribers, as one attachment has it.
#pragma once

#include "channel/queue.hpp"
#include "channel/quota.hpp"
#include "channel/subscriber_table.hpp"
#include "channel/wake.hpp"
#include "channel/writers.hpp"

namespace latchbus::detail {

struct Channels {
  explicit Channels(const Cache& cache)
      : queues(cache.segment),
        subscribers(cache),
        quota(cache, header()),
        writers(cache, header()),
        waker(cache.segment, header()) {}

  [[nodiscard]] ChannelHeader& header() const noexcept { return subscribers.header(); }

  QueueSearch queues;
  SubscriberTable subscribers;
  Quota quota;
  Writers writers;
  Waker waker;
};

}  // namespace latchbus::detail
