// Publishes recorded values again, on any number of keys.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>

#include <latchbus/latchbus.hpp>

namespace latchbus::tools::cli {

class Republisher {
 public:
  /// With `backpressure` it waits for slow subscribers, for as long as `keep_waiting` says so.
  Republisher(Bus bus, bool backpressure, std::function<bool()> keep_waiting);

  /// These return false if they gave up waiting. The schema is null for bytes, and is known by its
  /// address from then on.
  bool put(const std::string& key, const Schema* schema, std::string_view bytes);
  bool erase(const std::string& key);

 private:
  struct Outlet {
    const Schema* schema;
    Publisher<> publisher;
  };

  bool reopen(const std::string& key, const Schema* schema);
  Publisher<> open(const std::string& key, const Schema* schema);
  bool patiently(const auto& write);

  Bus bus_;
  PublisherOptions options_;
  std::function<bool()> keep_waiting_;
  std::unordered_map<std::string, Outlet> outlets_;
};

}  // namespace latchbus::tools::cli
