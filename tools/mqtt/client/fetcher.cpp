#include "mqtt/client/fetcher.hpp"

#include <chrono>
#include <utility>

#include <latchbus/topic.hpp>

namespace latchbus::mqtt {
namespace {

using namespace std::chrono_literals;

/// For brokers that look up retained messages after they have answered the subscription.
constexpr Duration kGrace = 200ms;
constexpr Duration kRoundTripRetry = 1s;

}  // namespace

void Fetcher::place_mark(const Connection::Done& done) {
  connection_.publish(index_packet(mark_topic_, "mark"), [this, done](const Refusal& refusal) {
    const Limits& limits = connection_.limits();
    mark_placed_ = !refusal && limits.retains;
    wildcards_fetch_ = limits.retains && limits.wildcards;
    if (!mark_placed_ || !limits.wildcards) return done(refusal);
    start({{{mark_topic_ + "/#"}}}, [this, done](const Fetched& fetched) {
      wildcards_fetch_ = !fetched.truncated;
      connection_.unsubscribe({mark_topic_ + "/#"});
      done({});
    });
  });
}

void Fetcher::remove_mark() {
  if (std::exchange(mark_placed_, false)) connection_.publish(index_packet(mark_topic_, ""));
}

void Fetcher::start(Fetch fetch, std::function<void(const Fetched&)> done) {
  request_ = Request{};
  Request& request = *request_;
  request.expected = std::move(fetch.expected);
  request.done = std::move(done);
  request.next_round_trip = Clock::now() + kRoundTripRetry;
  // With the same number it shares a SUBSCRIBE, so the broker's queue cannot drain in between.
  if (mark_placed_) fetch.subscriptions.push_back({mark_topic_, fetch.subscriptions.back().number});
  for (const auto& [filter, number] : fetch.subscriptions) {
    if (!tools::has_wildcard(filter)) {
      request.topics.insert(filter);
    } else if (wildcards_fetch_) {
      request.wildcards.push_back(filter);
    } else {
      continue;
    }
    if (mark_placed_ && matches(filter, mark_topic_)) ++request.marks_due;
  }
  connection_.subscribe(fetch.subscriptions,
                        [this, awaits = fetch.awaits_retained](const Refusal& refusal) {
                          if (!request_) return;
                          request_->answered = true;
                          request_->refusal = refusal;
                          request_->next_round_trip = Clock::now() + kGrace;
                          if (!awaits || !connection_.limits().retains) return finish();
                          finish_if_complete();
                        });
}

bool Fetcher::is_replayed(const Packet& packet) const {
  return packet.retain && request_ &&
         (request_->topics.contains(packet.topic) ||
          bridge::any_matches(request_->wildcards, packet.topic));
}

void Fetcher::saw(const Packet& packet) {
  if (!is_replayed(packet)) return;
  request_->expected.erase(packet.topic);
  request_->seen.insert(packet.topic);
  if (packet.topic == mark_topic_ && request_->marks_due > 0) {
    --request_->marks_due;
    mark_seen_ = true;
  }
  finish_if_complete();
}

void Fetcher::tick() {
  if (!request_ || Clock::now() < request_->next_round_trip) return;
  request_->next_round_trip = Clock::now() + kRoundTripRetry;
  // The answer overtakes messages that wait in the broker's queue, so it counts only after a lull.
  connection_.round_trip([this, seen = request_->seen.size()] {
    if (!request_) return;
    if (request_->seen.size() == seen) return finish();
    request_->next_round_trip = Clock::now() + kGrace;
  });
}

void Fetcher::finish_if_complete() {
  if (mark_placed_ && request_->answered && request_->marks_due == 0 &&
      request_->expected.empty()) {
    finish();
  }
}

void Fetcher::finish() {
  const Request request = *std::exchange(request_, std::nullopt);
  request.done({request.refusal, mark_seen_ && request.marks_due > 0 && !request.refusal});
}

}  // namespace latchbus::mqtt
