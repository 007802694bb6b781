// latchbus as a transport, in each way of publishing and of taking small values.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include <latchbus/latchbus.hpp>

#include "bench_timing/bus_ports.hpp"
#include "support/rows.hpp"

namespace bench {

inline constexpr std::size_t kBatchMessages = 64;

enum class Calls : std::uint8_t { publish_and_poll, publish_and_try_next, batch_and_poll };

template <std::size_t Bytes, Calls Used>
class PushPort {
 public:
  PushPort(Endpoint end, const latchbus::PublisherOptions& publishing,
           const latchbus::SubscriberOptions& subscribing)
      : publisher_(end.bus.publisher<Message>(end.own_key(), publishing)),
        subscriber_(end.bus.subscribe(end.other_keys(), subscribing)) {}

  /// In batches, a trial must be a whole number of them.
  void send(std::uint64_t number) {
    if constexpr (Used == Calls::batch_and_poll) {
      batch_[(number - 1) % kBatchMessages] = Message::of(number);
      if (number % kBatchMessages == 0) publisher_.publish_batch(std::span<const Message>(batch_));
    } else {
      publisher_.publish(Message::of(number));
    }
  }

  std::size_t poll(std::uint64_t first, std::size_t most) {
    // The bytes hold the number, so a loss or a repeat fails this too.
    const auto check = [&first](const auto& update) {
      check_payload(update.bytes().data(), Bytes, first++);
    };
    if constexpr (Used == Calls::publish_and_try_next) {
      const std::optional<latchbus::Update> update = subscriber_.try_next();
      if (update) check(*update);
      return update ? 1 : 0;
    } else {
      return subscriber_.poll(check, most);
    }
  }

 private:
  using Message = Payload<Bytes>;

  latchbus::Publisher<Message> publisher_;
  latchbus::Subscriber subscriber_;
  std::array<Message, kBatchMessages> batch_{};
};

template <std::size_t Bytes, Calls Used>
std::unique_ptr<Link> push_link(const Endpoint& end, const latchbus::PublisherOptions& publishing,
                                const latchbus::SubscriberOptions& subscribing = {}) {
  // The receiver of batches answers a whole trial with one message.
  if (Used == Calls::batch_and_poll && end.role == Role::echo) {
    return make_link<PushPort<Bytes, Calls::publish_and_poll>>(end, publishing, subscribing);
  }
  return make_link<PushPort<Bytes, Used>>(end, publishing, subscribing);
}

}  // namespace bench
