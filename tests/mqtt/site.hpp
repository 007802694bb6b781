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
  /// For its next launch.
  void add_arguments(const Arguments& more) { arguments_ = arguments_ + more; }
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

/// A site whose bus has a store, and a stream "orders" that takes `orders/#`.
struct Shop : private ScratchDirectory, Site {
  Shop(std::string id, const std::string& url, const Arguments& arguments,
       StreamOptions options = {});

  /// Puts orders whose texts are the numbers up to `last`, from where the last call ended.
  void order_up_to(int last);
  /// The texts of all that the stream has.
  [[nodiscard]] std::vector<std::string> orders() const;
  /// Waits for the stream to have as many messages, which must then be these.
  [[nodiscard]] testing::AssertionResult gets_orders(const std::vector<std::string>& texts);
  /// Waits until a receiver of the stream is known.
  [[nodiscard]] bool comes_to_know(const std::string& receiver) const;
  /// Kills the bridge, and loses all that is not in the store.
  void reboot();

  Stream stream;

 private:
  int ordered_ = 0;
};

/// The numbers from `first` to `last`, as text.
std::vector<std::string> numbers(int first, int last);

struct Pose {
  double x;
  double y;
  char frame[8];
};
LATCHBUS_DESCRIBE(Pose, x, y, frame);

enum class Gear : std::uint8_t { low, high };
struct Drive {
  Gear gear;
  char names[3][8];
};
LATCHBUS_DESCRIBE(Drive, gear, names);

inline const std::string kNone = "(none)";
inline const Arguments kBoth = {"--both", "k/#"};
inline const Arguments kOut = {"--out", "k/#"};
inline const Arguments kSendOrders = {"--stream", "orders"};
inline const Arguments kTakeOrders = {"--in", "orders/#"};
inline const Arguments kIn = {"--in", "k/#"};

}  // namespace latchbus::test
