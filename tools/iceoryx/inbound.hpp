// From iceoryx to the bus: subscribes to each service whose key it takes, and writes every sample.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <set>
#include <stop_token>
#include <string>

#include <latchbus/bus.hpp>

#include "bridge/health.hpp"
#include "common/schema_cache.hpp"
#include "options.hpp"
#include "ports.hpp"

namespace latchbus::iceoryx {

class Inbound {
 public:
  Inbound(const Bus& bus, const Options& options, bridge::Health& health);

  /// The keys that it takes and that iceoryx had a publisher for at the start.
  [[nodiscard]] const std::set<std::string>& published_at_start() const { return published_; }
  void run(const std::stop_token& stop);

  std::atomic<std::uint64_t> received = 0;
  std::atomic<std::uint64_t> overflows = 0;
  std::atomic<std::size_t> services = 0;

 private:
  struct Route {
    std::string key;
    const Schema* schema = nullptr;  ///< From `--type`.
    bool standing = false;           ///< It was named outright, and is never given up.
    bool may_be_old = false;         ///< Its next sample may be one that the bus had already.
  };

  void discover(bool at_start);
  void add(const Service& service, Route route);
  void write(Route& route, const Chunk& chunk);

  Bus bus_;
  Bus last_samples_;  ///< For each key, the hash of the last sample that was written to it.
  const Options& options_;
  bridge::Health& health_;
  tools::SchemaCache schemas_;
  std::set<std::string> published_;
  std::map<Service, Route> routes_;
  Receiver receiver_;
};

}  // namespace latchbus::iceoryx
