// One machine: a bus, and a latchbus-mqtt that can be killed and started again.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "mqtt/broker.hpp"

namespace latchbus::test {

class Site {
 public:
  /// Nothing runs until `start`.
  Site(std::string id, const std::string& url, const Arguments& arguments,
       const BusOptions& options = {});

  /// Starts the bridge, with these variables set.
  Service& launch(const Arguments& environment = {});
  /// Launches it and waits until it has settled.
  void start();
  void kill() { bridge_->child().kill(); }

  /// Waits for one report in its health key to have all these members.
  [[nodiscard]] testing::AssertionResult reports(const Properties& members);
  /// The same, and it must be connected, with everything sent and indexed.
  [[nodiscard]] testing::AssertionResult settles(const Properties& members = {});
  [[nodiscard]] std::string health(const std::string& member);

  [[nodiscard]] testing::AssertionResult gets(const std::string& key, const std::string& text) {
    return comes_to_hold(*bus, key, text);
  }
  [[nodiscard]] Seq seq(const std::string& key) { return bus->get(key).value().seq(); }

  Bus* operator->() { return &*bus; }
  Service& bridge() { return *bridge_; }

  ScratchBus bus;

 private:
  [[nodiscard]] std::string health_key() const { return "latchbus/mqtt/" + id_; }

  std::string id_;
  Arguments arguments_;
  std::optional<Service> bridge_;
};

struct Pose {
  double x;
  double y;
  char frame[8];
};
LATCHBUS_DESCRIBE(Pose, x, y, frame);

inline const std::string kNone = "(none)";
inline const Arguments kBoth = {"--both", "k/#"};
inline const Arguments kOut = {"--out", "k/#"};
inline const Arguments kIn = {"--in", "k/#"};

}  // namespace latchbus::test
