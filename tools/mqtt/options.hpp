// What latchbus-mqtt was asked to do, and how its keys and topics correspond.
#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <latchbus/types.hpp>

#include "bridge/options.hpp"

namespace latchbus::mqtt {

struct Broker {
  std::string url;
  std::string host;
  int port = 0;
  bool tls = false;
};

struct Options : bridge::CommonOptions {
  std::vector<Broker> brokers;  ///< Of one cluster, in the order in which they are tried.
  std::string prefix;           ///< Empty, or ending in `/`, as does `index_topic`.
  std::string index_topic = "latchbus/index/";
  std::vector<std::string> streams;
  bridge::Types types;
  bool json = false;

  std::string username;
  std::string password_file;
  std::string ca_file;
  std::string certificate_file;
  std::string key_file;
  bool insecure = false;

  std::chrono::seconds keep_alive{30};
  std::chrono::seconds session_expiry = std::chrono::days(7);
  Duration index_interval = std::chrono::seconds(2);
  std::size_t tombstones = 100'000;

  [[nodiscard]] std::string topic_of(std::string_view key) const {
    return prefix + std::string(key);
  }
  [[nodiscard]] std::vector<std::string> topics_of(std::vector<std::string> patterns) const {
    for (std::string& pattern : patterns) pattern.insert(0, prefix);
    return patterns;
  }
  /// A bridge that takes nothing has no use for a session.
  [[nodiscard]] bool keeps_session() const { return !in.empty() && session_expiry.count() != 0; }
  /// Empty for a topic outside the prefix. The result may not be a valid key.
  [[nodiscard]] std::optional<std::string> key_of(std::string_view topic) const {
    if (!topic.starts_with(prefix)) return std::nullopt;
    return std::string(topic.substr(prefix.size()));
  }
  /// Read afresh for each connection, so that a password can be changed under a running bridge.
  [[nodiscard]] std::optional<std::string> password() const;
};

/// Empty if it printed the help or the version. Throws `bridge::UsageError`.
std::optional<Options> parse_options(std::span<char*> words);

}  // namespace latchbus::mqtt
