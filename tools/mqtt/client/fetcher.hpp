// Asks the broker for retained messages by subscribing, and works out when they have all come.
//
// MQTT marks no end, so each request also asks, last, for a retained *mark* of our own. A broker
// that answers in order has finished when the mark comes. Otherwise a round trip ends the request,
// and a mark that never came shows that the broker's queue overflowed.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "mqtt/client/connection.hpp"

namespace latchbus::mqtt {

struct Fetch {
  std::vector<Subscription> subscriptions;
  /// Topics that should come. It does not end early without them.
  std::unordered_set<std::string> expected{};
  bool awaits_retained = true;  ///< Otherwise it ends with the broker's answer.
};

struct Fetched {
  Refusal refusal;         ///< Of one of the filters.
  bool truncated = false;  ///< The broker dropped messages.
};

class Fetcher {
 public:
  Fetcher(Connection& connection, std::string mark_topic)
      : connection_(connection), mark_topic_(std::move(mark_topic)) {}

  /// Leaves the mark with the broker, and asks for it back, by name and by a wildcard. If the
  /// broker refuses the mark, `done` hears why, and requests do without.
  void place_mark(const Connection::Done& done);
  void remove_mark();
  /// False once the broker is known to send no retained messages for a filter with a wildcard.
  [[nodiscard]] bool wildcards_fetch() const { return wildcards_fetch_; }

  /// One at a time. The subscriptions stay until the caller ends them.
  void start(Fetch fetch, std::function<void(const Fetched&)> done);
  [[nodiscard]] bool is_busy() const { return request_.has_value(); }
  /// Whether the broker may have retained this packet from before, and sent it for the request.
  [[nodiscard]] bool is_replayed(const Packet& packet) const;

  /// Call for each packet, once it has been dealt with.
  void saw(const Packet& packet);
  void tick();

 private:
  struct Request {
    std::unordered_set<std::string> topics;
    std::vector<std::string> wildcards;
    std::unordered_set<std::string> expected;
    std::unordered_set<std::string> seen;
    std::size_t marks_due = 0;
    bool answered = false;
    Clock::time_point next_round_trip;
    Refusal refusal;
    std::function<void(const Fetched&)> done;
  };

  void finish_if_complete();
  void finish();

  Connection& connection_;
  std::string mark_topic_;
  bool mark_placed_ = false;
  bool mark_seen_ = false;  ///< Ever. A mark that we may not read proves nothing by its absence.
  bool wildcards_fetch_ = true;
  std::optional<Request> request_;
};

}  // namespace latchbus::mqtt
