// latchbus as a transport: a publisher, and a pattern subscriber to what the other side publishes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include <latchbus/latchbus.hpp>

#include "bench_timing/link.hpp"
#include "bench_timing/payload.hpp"
#include "bench_timing/require.hpp"

namespace latchbus::timing {

/// One side of a pair of keys. Pairs that share a bus differ in their prefix.
struct Endpoint {
  Role role;
  Bus bus;
  std::string prefix{};

  [[nodiscard]] std::string own_key() const { return prefix + name_of(role) + "/message"; }
  [[nodiscard]] std::string other_keys() const { return prefix + name_of(opposite(role)) + "/#"; }
};

inline void check_number(const Update& update, std::uint64_t number) {
  require(update.seq() == number && update.missed() == 0, "an update was missed");
}

class PolledInbox {
 public:
  explicit PolledInbox(const Endpoint& end) : subscriber_(end.bus.subscribe(end.other_keys())) {}

  std::optional<Update> take() { return subscriber_.try_next(); }

 private:
  Subscriber subscriber_;
};

void receive_from(auto& inbox, std::uint64_t number, const auto& check_contents) {
  for (;;) {
    const std::optional<Update> update = inbox.take();
    if (!update) continue;
    check_number(*update, number);
    check_contents(*update);
    return;
  }
}

template <std::size_t Bytes, class Inbox = PolledInbox>
class TypedPort {
 public:
  explicit TypedPort(Endpoint end, const PublisherOptions& options = {})
      : publisher_(end.bus.publisher<Payload<Bytes>>(end.own_key(), options)), inbox_(end) {}

  void send(std::uint64_t number) { publisher_.publish(Payload<Bytes>::of(number)); }

  void receive(std::uint64_t number) {
    receive_from(inbox_, number,
                 [number](const Update& update) { update.view<Payload<Bytes>>().check(number); });
  }

 private:
  Publisher<Payload<Bytes>> publisher_;
  Inbox inbox_;
};

class LoanPort {
 public:
  LoanPort(Endpoint end, std::size_t bytes, std::size_t touched_bytes)
      : publisher_(end.bus.publisher(end.own_key())),
        inbox_(end),
        bytes_(bytes),
        touched_bytes_(touched_bytes) {}

  void send(std::uint64_t number) {
    Loan loan = publisher_.loan(bytes_);
    write_payload(loan.bytes().data(), touched_bytes_, number);
    publisher_.publish(std::move(loan));
  }

  void receive(std::uint64_t number) {
    receive_from(inbox_, number, [this, number](const Update& update) {
      require(update.size() == bytes_, "a loan arrived with the wrong size");
      check_payload(update.bytes().data(), touched_bytes_, number);
    });
  }

 private:
  Publisher<> publisher_;
  PolledInbox inbox_;
  std::size_t bytes_;
  std::size_t touched_bytes_;
};

}  // namespace latchbus::timing
