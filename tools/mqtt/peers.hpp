// Control messages, which bridges send to each other through the broker: small JSON objects under
// the index topic. They hold no values, and any of them may be lost. docs/mqtt-protocol.md lists
// them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/json.hpp"
#include "common/json_object.hpp"
#include "mqtt/client/connection.hpp"
#include "mqtt/options.hpp"

namespace latchbus::mqtt {

/// These stand in place of an id: all bridges that send, and all that take.
inline constexpr const char* kSenders = "@senders";
inline constexpr const char* kTakers = "@takers";

/// Its accessors throw `std::runtime_error` if a member is missing or malformed.
struct Control {
  std::string from;
  std::string kind;
  tools::Json body;

  [[nodiscard]] const tools::Json& member(std::string_view name) const;
  [[nodiscard]] const std::string& text(std::string_view name) const { return member(name).text; }
  [[nodiscard]] std::uint64_t number(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> texts(std::string_view name) const;
};

class Peers {
 public:
  Peers(const Options& options, Connection& connection)
      : options_(options), connection_(connection) {}

  /// The filters that bring this bridge its control messages.
  [[nodiscard]] std::vector<Subscription> subscriptions() const;
  /// Call once the broker has accepted those. Until then, `send` does nothing.
  void enable() { enabled_ = true; }
  [[nodiscard]] bool is_enabled() const { return enabled_; }

  void send(const std::string& to, std::string_view kind, tools::JsonObject body);
  /// Empty for a packet of another kind. Throws `std::runtime_error` if it is malformed.
  [[nodiscard]] std::optional<Control> read(const Packet& packet) const;

 private:
  const Options& options_;
  Connection& connection_;
  bool enabled_ = false;
};

/// Whether some topic matches a filter on each side.
bool overlap(const std::vector<std::string>& left, const std::vector<std::string>& right);

// For JSON from other bridges. These throw `std::runtime_error`.
const tools::Json& member_of(const tools::Json& object, std::string_view name);
std::uint64_t number_in(const tools::Json& json);
std::vector<std::string> texts_in(const tools::Json& array);

}  // namespace latchbus::mqtt
