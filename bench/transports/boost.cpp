// Boost.Interprocess's `message_queue`, one for each direction, with every message at one priority.
// It is read with `receive`, as in its manual, and also polled with `try_receive`.
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <boost/interprocess/ipc/message_queue.hpp>

#include "bench_timing/floor.hpp"
#include "support/scratch.hpp"
#include "transports/transports.hpp"

namespace bench {
namespace {

using MessageQueue = boost::interprocess::message_queue;

constexpr std::size_t kLargestQueued = kMiB;
// A poll takes the queue's mutex, so polling flat out sends the sender to sleep on it.
constexpr int kPausesAPoll = 16;

class QueuePort {
 public:
  QueuePort(MessageQueue& outgoing, MessageQueue& incoming, Shape shape, bool polled)
      : outgoing_(&outgoing),
        incoming_(&incoming),
        shape_(shape),
        polled_(polled),
        sent_(shape.bytes),
        received_(shape.bytes) {}

  void send(std::uint64_t number) {
    write_payload(sent_.data(), shape_.touched_bytes, number);
    outgoing_->send(sent_.data(), shape_.bytes, 0);
  }

  void receive(std::uint64_t number) {
    MessageQueue::size_type size = 0;
    unsigned priority = 0;
    if (polled_) {
      while (!incoming_->try_receive(received_.data(), shape_.bytes, size, priority)) {
        for (int pause = 0; pause < kPausesAPoll; ++pause) pause_processor();
      }
    } else {
      incoming_->receive(received_.data(), shape_.bytes, size, priority);
    }
    require(size == shape_.bytes, "the queue gave no whole message");
    check_payload(received_.data(), shape_.touched_bytes, number);
  }

 private:
  MessageQueue* outgoing_;
  MessageQueue* incoming_;
  Shape shape_;
  bool polled_;
  std::vector<std::byte> sent_;
  std::vector<std::byte> received_;
};

/// Children inherit its mapping, so its name can go at once.
std::shared_ptr<MessageQueue> make_queue(Shape shape, Traffic traffic) {
  const Scratch reservation;
  const std::string name = reservation.path().filename().string() + "-queue";
  // One way it is as deep as a subscriber's queue. A round trip is faster with a single slot.
  const std::size_t depth =
      traffic == Traffic::one_way ? latchbus::SubscriberOptions{}.queue_depth : 1;
  auto queue = std::make_shared<MessageQueue>(boost::interprocess::create_only, name.c_str(), depth,
                                              shape.bytes, boost::interprocess::permissions(0600));
  MessageQueue::remove(name.c_str());
  return queue;
}

Connect queue_pair(Shape shape, Traffic traffic, bool polled) {
  const auto pings = make_queue(shape, traffic);
  const auto echoes = make_queue(shape, traffic);
  return [=](Role role) {
    if (role == Role::ping) return make_link<QueuePort>(*pings, *echoes, shape, polled);
    return make_link<QueuePort>(*echoes, *pings, shape, polled);
  };
}

}  // namespace

std::vector<Entrant> boost_entrants(const Shapes& shapes, Traffic traffic) {
  const bool one_way = traffic == Traffic::one_way;
  std::vector<Entrant> entrants;
  for (const Shape shape : shapes) {
    if (shape.bytes > kLargestQueued) break;
    entrants.push_back({"Boost queue", "boost_polled", shape,
                        copied_trial(one_way ? 30'000 : 600, shape),
                        queue_pair(shape, traffic, true)});
    entrants.push_back({"Boost queue", "boost_blocking", shape,
                        copied_trial(one_way ? 30'000 : 60, shape),
                        queue_pair(shape, traffic, false)});
  }
  return entrants;
}

}  // namespace bench
