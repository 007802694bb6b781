// The way from a bus's writers to its subscribers, as one attachment has it.
#pragma once

#include "channel/announcer.hpp"
#include "channel/biases.hpp"
#include "channel/quota.hpp"
#include "channel/subscriber_table.hpp"
#include "channel/wake.hpp"
#include "channel/writers.hpp"

namespace latchbus::detail {

struct Channels {
  explicit Channels(const Cache& values)
      : cache(values),
        subscribers(cache),
        queued_values(subscribers),
        quota(subscribers),
        biases(cache),
        writers(cache, header()),
        waker(subscribers),
        announcer(subscribers, waker) {}

  [[nodiscard]] ChannelHeader& header() const noexcept { return subscribers.header(); }

  const Cache& cache;
  SubscriberTable subscribers;
  QueuedValues queued_values;
  Quota quota;
  Biases biases;
  Writers writers;
  Waker waker;
  Announcer announcer;
};

}  // namespace latchbus::detail
