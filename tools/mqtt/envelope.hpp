// Values as MQTT messages, and back. docs/mqtt-protocol.md gives the encoding, which is a promise.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>

#include <latchbus/bus.hpp>

#include "common/schema_cache.hpp"
#include "common/text.hpp"
#include "mqtt/client/packet.hpp"
#include "mqtt/keys/stamp.hpp"
#include "mqtt/options.hpp"

namespace latchbus::mqtt {

inline constexpr const char* kOriginProperty = "latchbus-origin";
inline constexpr const char* kStampProperty = "latchbus-stamp";
inline constexpr const char* kResentProperty = "latchbus-resent";
inline constexpr const char* kEntryProperty = "latchbus-entry";
inline constexpr const char* kKindProperty = "latchbus-kind";
inline constexpr const char* kTypeProperty = "latchbus-type";
inline constexpr const char* kDetailsProperty = "latchbus-details";

/// What a key is to hold.
struct Content {
  std::string bytes;
  std::shared_ptr<const Schema> schema;  ///< Null for bytes.
  bool erase = false;

  [[nodiscard]] Hash hash() const { return erase ? 0 : hash_of(tools::bytes_of(bytes)); }
};

class Envelopes {
 public:
  Envelopes(const Bus& bus, const Options& options) : options_(options), schemas_(bus) {}

  /// A null `value` is an erase.
  Packet wrap(std::string_view key, const Value* value, bool retain);

  /// A message that no bridge sent takes the type that `--type` gives the key, or else the type of
  /// `current`. Throws `std::runtime_error` if it does not fit, or if its properties are malformed.
  Content unwrap(std::string_view key, const Packet& packet, const std::optional<Value>& current);

  /// Whether writing `content` would change neither bytes nor type.
  bool is_same(const Content& content, const std::optional<Value>& current);

  Content content_of(const Value& value);

 private:
  std::shared_ptr<const Schema> parse_type(const std::string& text);

  const Options& options_;
  tools::SchemaCache schemas_;
  /// Each schema as JSON, without its details and with them.
  std::unordered_map<std::uint64_t, std::pair<std::string, std::string>> texts_by_tag_;
  std::unordered_map<std::string, std::shared_ptr<const Schema>> schemas_by_text_;
};

/// Empty if the packet has none. Throws `std::runtime_error` if it is malformed.
std::optional<Stamp> stamp_of(const Packet& packet);

/// Names the place where a stock client's message came in: by this bridge, from this topic.
Hash entry_point(const std::string& bridge, const std::string& topic);
/// The one that another bridge has passed on with the packet, or 0.
Hash entry_point_of(const Packet& packet);

}  // namespace latchbus::mqtt
