// Finds the other bridges that send keys, and keeps the latest root of each one's index.
//
// A bridge announces each new root in a control message. Those may be lost, so the roots are also
// fetched: on connecting, after a flood, and now and then. Where a wildcard fetches nothing, a
// shared *directory* names the bridges, and those that are running answer a `hello`.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <set>
#include <string>

#include "bridge/health.hpp"
#include "mqtt/client/fetcher.hpp"
#include "mqtt/keys/index.hpp"
#include "mqtt/peers.hpp"

namespace latchbus::mqtt {

struct PeerIndex {
  Root root;
  std::set<PageNumber> read;
  std::set<PageNumber> lost;  ///< The broker did not give these.
};

class Roots {
 public:
  Roots(const Options& options, Connection& connection, Fetcher& fetcher, Peers& peers,
        bridge::Health& health);

  /// Call once, when subscribed. Each needs the fetcher until it calls `then`.
  void start(const std::function<void()>& then);
  void refresh(const std::function<void()>& then);
  [[nodiscard]] bool needs_refresh() const;
  void count_packet() { ++packets_since_refresh_; }

  void receive_root(const std::string& bridge, const std::string& text);
  void receive_directory(const std::string& text);
  [[nodiscard]] const std::string& directory_topic() const { return directory_topic_; }

  /// Those that send keys which this bridge takes, by id.
  std::map<std::string, PeerIndex> indexes;

 private:
  void say_hello();
  void fetch(std::vector<std::string> filters, const std::function<void()>& then);
  void join_directory();

  const Options& options_;
  Connection& connection_;
  Fetcher& fetcher_;
  Peers& peers_;
  bridge::Health& health_;
  std::string directory_topic_;
  std::set<std::string> directory_;
  std::size_t packets_since_refresh_ = 0;
  Clock::time_point refreshed_at_;
};

}  // namespace latchbus::mqtt
