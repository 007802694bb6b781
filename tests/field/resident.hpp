// Gives a bus something of every kind, for a test to damage.
#pragma once

#include "support/environment.hpp"

namespace latchbus::test {

/// An idle process on a bus that has some of everything. It is killed rather than let to detach,
/// so it never sees the damage.
class Resident : public Child {
 public:
  static constexpr std::size_t kLongKeyBytes = 200;

  explicit Resident(const Site& site)
      : Child([&](const Channel& parent) {
          Bus bus = site.open({.preallocate_bytes = 3 * kMiB, .housekeeping_thread = false});
          bus.configure("versions", {.history = 4});
          bus.configure("small", {.ttl = std::chrono::hours(1)});
          const Subscriber every = bus.subscribe("#", {.queue_depth = 16});
          const Subscriber latest = bus.subscribe("many/+", {.delivery = Delivery::latest});
          bus.put("small", "value");
          bus.put("medium", patterned(64, 1));
          bus.put("large", patterned(200 * kKiB, 2));
          bus.put(std::string(kLongKeyBytes, 'k'), "value");
          bus.publisher<double>("typed").publish(1.5);
          for (int seq = 1; seq <= 6; ++seq) bus.put("versions", patterned(1300, seq));
          for (int key = 0; key < 40; ++key) bus.put("many/" + std::to_string(key), "value");
          bus.put("many/erased", "value");
          bus.erase("many/erased");
          const std::optional<Value> held = bus.get("large");
          const Loan loan = bus.publisher("large").loan(2000);
          report_and_hang(parent);
        }) {
    receive();
  }
};

}  // namespace latchbus::test
