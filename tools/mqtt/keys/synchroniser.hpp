// Learns which keys this bus lacks, and gets them, for the life of one connection.
//
// First it reads this bridge's own index, which tells what the broker remembers. Then it
// subscribes. From then on it works in rounds: it reads the new pages of other bridges' indexes,
// and fetches each key that they show it to lack, a few hundred at a time so that no queue
// overflows. Whatever page or key the broker does not give, it asks the other bridges for.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <set>
#include <string>

#include "bridge/health.hpp"
#include "mqtt/client/connection.hpp"
#include "mqtt/client/fetcher.hpp"
#include "mqtt/keys/index.hpp"
#include "mqtt/keys/mirror.hpp"
#include "mqtt/keys/roots.hpp"
#include "mqtt/options.hpp"
#include "mqtt/peers.hpp"

namespace latchbus::mqtt {

class Synchroniser {
 public:
  Synchroniser(const Options& options, Connection& connection, Fetcher& fetcher, Peers& peers,
               Mirror& mirror, Index& index, bridge::Health& health);

  void start(bool has_own_index);
  void tick();

  /// For a packet under the index topic.
  void receive_index(const Packet& packet);
  Written receive_value(const std::string& key, const Packet& packet);
  void handle(const Control& control);

  /// Whether the first round is over. Until then, sending might replace something newer.
  [[nodiscard]] bool is_caught_up() const { return caught_up_; }
  /// Keys that an index lists, but that nobody gave or the bus did not take.
  [[nodiscard]] std::size_t missing() const { return missing_.size(); }
  /// Whether the broker held back messages that `missing` cannot count.
  [[nodiscard]] bool is_truncated() const;

 private:
  using Step = std::function<void()>;
  struct PageName {
    std::string bridge;
    std::uint64_t epoch;
    PageNumber page;
  };

  void resume_from(const std::string& root_text);
  void subscribe(std::size_t pattern);
  void start_round();
  void read_pages(const Step& then);
  void fetch_keys();
  void finish_round();
  void fetch_once(std::vector<std::string> topics, std::unordered_set<std::string> expected,
                  const std::function<void(const Fetched&)>& done);
  [[nodiscard]] std::uint32_t number_of(const std::string& filter) const;
  void ask_for(const std::vector<std::string>& topics);

  void receive_page(const PageName& name, const std::string& text);
  void want(const std::string& key, const Stamp& stamp);

  const Options& options_;
  Connection& connection_;
  Fetcher& fetcher_;
  Peers& peers_;
  Mirror& mirror_;
  Index& index_;
  bridge::Health& health_;
  Roots roots_;
  std::vector<std::string> filters_;  ///< Those of `--in`.

  bool caught_up_ = false;
  bool truncated_ = false;
  std::string own_root_text_;
  std::size_t batch_size_ = 500;  ///< Half of the queue that a default Mosquitto allows a client.
  std::deque<PageName> pages_to_read_;
  std::map<std::string, PageName> pages_in_hand_;  ///< By topic.
  std::map<std::string, Stamp> wanted_;            ///< By key, as are the next two.
  std::map<std::string, Stamp> keys_in_hand_;
  std::map<std::string, Stamp> missing_;
  std::size_t missing_reported_ = 0;

  bool round_is_due_ = false;
  Clock::time_point retried_at_ = Clock::now();
  Duration retry_time_;
};

}  // namespace latchbus::mqtt
