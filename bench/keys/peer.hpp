// Other stores, each holding the first million keys.
#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include "keys/population.hpp"

namespace bench {

class Peer {
 public:
  Peer() = default;
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  virtual ~Peer() = default;

  /// Fetches the keys' values in the store's fastest way, checks them, and returns the time taken.
  virtual double time_fetch_ns(std::span<const Key> keys) = 0;
};

/// Each is defined only in a build that has its library.
std::unique_ptr<Peer> start_redis(const std::filesystem::path& directory);
std::unique_ptr<Peer> open_lmdb(const std::filesystem::path& directory);

}  // namespace bench
