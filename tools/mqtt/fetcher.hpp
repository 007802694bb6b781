// Asks the broker for retained messages by subscribing, and works out when they have all come.
//
// MQTT marks no end, so each request also asks, last, for a retained *mark* of our own. A broker
// that answers in order has finished when the mark comes. Otherwise a round trip ends the request,
// and a mark that never came shows that the broker's queue overflowed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "connection.hpp"

namespace latchbus::mqtt {

struct Fetch {
  std::vector<std::string> filters;
  /// Topics that should come. It does not end early without them.
  std::unordered_set<std::string> expected{};
  std::uint32_t subscription = 0;
};

struct Fetched {
  std::string refusal;     ///< Why the broker refused one of the filters, if it did.
  bool truncated = false;  ///< It dropped messages.
};

class Fetcher {
 public:
  Fetcher(Connection& connection, std::string mark_topic)
      : connection_(connection), mark_topic_(std::move(mark_topic)) {}

  /// Leaves the mark with the broker. If that is refused, requests do without.
  void place_mark(const Connection::Done& done);
  void remove_mark();

  /// One at a time. The subscriptions stay until the caller ends them.
  void start(Fetch fetch, std::function<void(const Fetched&)> done);
  [[nodiscard]] bool is_busy() const { return request_.has_value(); }
  /// Whether the request in hand may have brought this topic.
  [[nodiscard]] bool asked_for(const std::string& topic) const;

  /// Call for each packet, once it has been dealt with.
  void saw(const Packet& packet);
  void tick();

 private:
  struct Request {
    std::unordered_set<std::string> topics;
    std::vector<std::string> wildcards;
    std::unordered_set<std::string> expected;
    std::size_t marks_due = 0;
    bool answered = false;
    Clock::time_point next_round_trip;
    std::string refusal;
    std::function<void(const Fetched&)> done;
  };

  void finish_if_complete();
  void finish();

  Connection& connection_;
  std::string mark_topic_;
  bool mark_placed_ = false;
  bool mark_seen_ = false;  ///< Ever. A mark that we may not read proves nothing by its absence.
  std::optional<Request> request_;
};

}  // namespace latchbus::mqtt
