// From the bus to iceoryx: each key that it sends has a publisher for as long as it has a value.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <set>
#include <stop_token>
#include <string>

#include <latchbus/bus.hpp>

#include "bridge/health.hpp"
#include "options.hpp"
#include "ports.hpp"

namespace latchbus::iceoryx {

class Outbound {
 public:
  /// What `self` wrote came from iceoryx, as did the present values of `published`, presumably.
  /// Neither goes back.
  Outbound(const Bus& bus, const Options& options, bridge::Health& health, WriterId self,
           const std::set<std::string>& published);

  void run(const std::stop_token& stop);
  /// Safe from any thread.
  [[nodiscard]] bool has_caught_up() const { return caught_up_; }

  std::atomic<std::uint64_t> sent = 0;
  std::atomic<std::uint64_t> conflated = 0;
  std::atomic<std::size_t> services = 0;

 private:
  void send(const Update& update);
  void start_again();

  Bus bus_;
  const Options& options_;
  bridge::Health& health_;
  WriterId self_;
  std::map<std::string, Seq> not_to_send_;
  Subscriber subscriber_;
  std::map<std::string, Sender> senders_;
  std::atomic<bool> caught_up_ = false;
};

}  // namespace latchbus::iceoryx
