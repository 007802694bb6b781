// Learns what the broker has, for the life of one connection.
//
// First it reads this bridge's own index, which tells what the broker remembers. Then it
// subscribes. From then on it works in rounds: it reads the new pages of other bridges' indexes,
// and asks for each key that they show it to lack, a few hundred at a time so that no queue
// overflows. That repairs whatever the broker dropped, on subscribing or later.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_set>
#include <vector>

#include "bridge/health.hpp"
#include "connection.hpp"
#include "fetcher.hpp"
#include "index.hpp"
#include "mirror.hpp"
#include "options.hpp"

namespace latchbus::mqtt {

class Synchroniser {
 public:
  Synchroniser(const Options& options, Connection& connection, Mirror& mirror, Index& index,
               bridge::Health& health);

  void receive(const Packet& packet);
  void tick();
  /// Writes this bridge's index now, if it has changed.
  void flush_index();
  /// Tidies up before a planned disconnection.
  void leave() { fetcher_.remove_mark(); }

  /// Whether the first round is over. Until then, sending might replace something newer.
  [[nodiscard]] bool is_caught_up() const { return caught_up_; }
  /// Keys that an index lists, but that the broker did not give or the bus did not take.
  [[nodiscard]] std::size_t missing() const { return missing_.size(); }
  /// Whether the broker held back messages that `missing` cannot count.
  [[nodiscard]] bool is_truncated() const;
  /// Whether the broker has this bridge's index as it stands, or else keeps none.
  [[nodiscard]] bool is_index_written() const;

 private:
  using Step = std::function<void()>;
  struct Peer {
    Root root;
    std::set<PageNumber> read;
    std::set<PageNumber> lost;  ///< Asked for in vain.
  };
  struct PageName {
    std::string root_topic;
    std::uint64_t epoch;
    PageNumber page;
  };

  void read_own_root();
  void resume_from(const std::string& root_text);
  void subscribe(std::size_t pattern);
  void read_roots();
  void start_round();
  void read_pages(const Step& then);
  void fetch_keys();
  void finish_round();

  void receive_root(const Packet& packet);
  void receive_page(const PageName& name, const Packet& packet);
  void receive_value(const Packet& packet);
  void want(const std::string& key, const Stamp& stamp);
  [[nodiscard]] bool is_extra_copy(const std::string& key, const Packet& packet) const;
  [[nodiscard]] std::size_t batch_bytes() const;
  void give_up_index(const std::string& cause);

  const Options& options_;
  Connection& connection_;
  Mirror& mirror_;
  Index& index_;
  bridge::Health& health_;
  Fetcher fetcher_;

  bool writes_index_ = false;
  std::size_t index_packets_in_flight_ = 0;
  bool caught_up_ = false;
  bool truncated_ = false;
  std::string own_root_text_;
  std::map<std::string, Peer> peers_;  ///< By the topics of their roots.
  std::deque<PageName> pages_to_read_;
  std::map<std::string, PageName> pages_in_hand_;  ///< By topic.
  std::map<std::string, Stamp> wanted_;            ///< By key, as are the next two.
  std::map<std::string, Stamp> keys_in_hand_;
  std::map<std::string, Stamp> missing_;
  std::size_t missing_reported_ = 0;

  bool roots_changed_ = false;
  std::size_t packets_since_roots_ = 0;
  Clock::time_point roots_read_at_;
  Clock::time_point retried_at_ = Clock::now();
  Duration retry_time_;
  Clock::time_point flushed_at_;
};

}  // namespace latchbus::mqtt
