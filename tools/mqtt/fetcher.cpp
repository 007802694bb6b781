#include "fetcher.hpp"

#include <chrono>
#include <utility>

#include <latchbus/topic.hpp>

#include "index.hpp"

namespace latchbus::mqtt {
namespace {

using namespace std::chrono_literals;

/// For brokers that look up retained messages after they have answered the subscription.
constexpr Duration kGrace = 200ms;
constexpr Duration kRoundTripRetry = 1s;

}  // namespace

void Fetcher::place_mark(const Connection::Done& done) {
  connection_.publish(index_packet(mark_topic_, "mark"), [this, done](const std::string& refusal) {
    mark_placed_ = refusal.empty();
    done(refusal);
  });
}

void Fetcher::remove_mark() {
  if (!std::exchange(mark_placed_, false)) return;
  connection_.publish(index_packet(mark_topic_, ""), [](const std::string&) {});
}

void Fetcher::start(Fetch fetch, std::function<void(const Fetched&)> done) {
  request_ = Request{};
  Request& request = *request_;
  request.expected = std::move(fetch.expected);
  request.done = std::move(done);
  request.next_round_trip = Clock::now() + kRoundTripRetry;
  if (mark_placed_) fetch.filters.push_back(mark_topic_);
  for (const std::string& filter : fetch.filters) {
    if (filter.find_first_of("+#") == std::string::npos) {
      request.topics.insert(filter);
    } else {
      request.wildcards.push_back(filter);
    }
    if (mark_placed_ && matches(filter, mark_topic_)) ++request.marks_due;
  }
  connection_.subscribe(fetch.filters, fetch.subscription, [this](const std::string& refusal) {
    if (!request_) return;
    request_->answered = true;
    request_->refusal = refusal;
    request_->next_round_trip = Clock::now() + kGrace;
    finish_if_complete();
  });
}

bool Fetcher::asked_for(const std::string& topic) const {
  return request_ &&
         (request_->topics.contains(topic) || bridge::any_matches(request_->wildcards, topic));
}

void Fetcher::saw(const Packet& packet) {
  if (!request_) return;
  request_->expected.erase(packet.topic);
  if (packet.topic == mark_topic_ && request_->marks_due > 0) {
    --request_->marks_due;
    mark_seen_ = true;
  }
  finish_if_complete();
}

void Fetcher::tick() {
  if (!request_ || Clock::now() < request_->next_round_trip) return;
  request_->next_round_trip = Clock::now() + kRoundTripRetry;
  connection_.round_trip([this] {
    if (request_) finish();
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
  const bool truncated = mark_seen_ && request.marks_due > 0 && request.refusal.empty();
  request.done({request.refusal, truncated});
}

}  // namespace latchbus::mqtt
