#include "mqtt/keys/synchroniser.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include <latchbus/topic.hpp>

#include "common/text.hpp"

namespace latchbus::mqtt {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kSmallestBatch = 8;
constexpr std::size_t kPagesAFetch = 32;

constexpr Duration kFirstRetry = 1s;
constexpr Duration kLastRetry = 64s;

bool is_valid_key(const std::string& key) try {
  validate_key(key);
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace

Synchroniser::Synchroniser(const Options& options, Connection& connection, Fetcher& fetcher,
                           Peers& peers, Mirror& mirror, Index& index, bridge::Health& health)
    : options_(options),
      connection_(connection),
      fetcher_(fetcher),
      peers_(peers),
      mirror_(mirror),
      index_(index),
      health_(health),
      roots_(options, connection, fetcher, peers, health),
      filters_(options.topics_of(options.in)),
      retry_time_(kFirstRetry) {}

void Synchroniser::start(bool has_own_index) {
  mirror_.list_all(!fetcher_.wildcards_fetch());
  if (!has_own_index) return resume_from("");
  fetch_once({index_.root_topic()}, {}, [this](const Fetched&) { resume_from(own_root_text_); });
}

void Synchroniser::resume_from(const std::string& root_text) {
  Root root;
  try {
    if (!root_text.empty()) root = parse_root(root_text);
  } catch (const std::runtime_error& error) {
    health_.problem(std::string("this bridge's index will be written anew: ") + error.what());
  }
  // The connection that wrote that root may have ended before these went.
  for (const PageNumber page : root.retired) {
    connection_.publish(index_packet(page_topic(index_.root_topic(), page), ""));
  }
  const bool remembers = !root_text.empty() && root_text == index_.root_text();
  mirror_.reconnect(remembers);
  if (!remembers) {
    index_.reset(root);
    for (const PageNumber page : root.pages)
      pages_to_read_.push_back({options_.id, root.epoch, page});
  }
  read_pages([this] { subscribe(0); });
}

/// Each pattern has its own number, so that copies of one message can be told from repeats.
std::uint32_t Synchroniser::number_of(const std::string& filter) const {
  return static_cast<std::uint32_t>(std::ranges::find(filters_, filter) - filters_.begin() + 1);
}

void Synchroniser::subscribe(std::size_t pattern) {
  if (pattern == filters_.size()) return roots_.start([this] { start_round(); });
  const std::string& filter = filters_[pattern];
  const auto next = [this, pattern, &filter](const Fetched& fetched) {
    if (fetched.refusal.may_pass) throw LinkError("cannot subscribe: " + fetched.refusal.cause);
    if (fetched.refusal) {
      health_.limit("cannot subscribe to " + tools::quote(filter) + ": " + fetched.refusal.cause);
    } else if (fetched.truncated) {
      health_.problem("the broker dropped some of the retained messages under " +
                      tools::quote(filter) +
                      ". Those of bridges will be fetched, but those of other clients cannot be: "
                      "raise its queue's limit (max_queued_messages), or use narrower patterns");
    }
    truncated_ |= fetched.truncated || static_cast<bool>(fetched.refusal) ||
                  (tools::has_wildcard(filter) && !fetcher_.wildcards_fetch());
    subscribe(pattern + 1);
  };
  if (!connection_.limits().wildcards && tools::has_wildcard(filter)) {
    return next({.refusal = {"the broker takes no wildcards"}});
  }
  fetcher_.start({{{filter, number_of(filter)}}}, next);
}

/// Subscribes to topics for just as long as their retained messages take to come.
void Synchroniser::fetch_once(std::vector<std::string> topics,
                              std::unordered_set<std::string> expected,
                              const std::function<void(const Fetched&)>& done) {
  if (!connection_.limits().retains) return done({});
  Fetch fetch{.subscriptions = {}, .expected = std::move(expected)};
  for (const std::string& topic : topics) fetch.subscriptions.push_back({topic, number_of(topic)});
  // A pattern with no wildcard is the same subscription, and must stay.
  std::erase_if(topics,
                [&](const auto& topic) { return std::ranges::count(filters_, topic) != 0; });
  fetcher_.start(std::move(fetch), [this, topics, done](const Fetched& fetched) {
    connection_.unsubscribe(topics);
    // A broker may limit a client's subscriptions, and does not say to how many.
    if (fetched.refusal) batch_size_ = std::max(batch_size_ / 4, kSmallestBatch);
    done(fetched);
  });
}

void Synchroniser::start_round() {
  round_is_due_ = false;
  for (const auto& [bridge, index] : roots_.indexes) {
    mirror_.add_neighbour(bridge);
    for (const PageNumber page : index.root.pages) {
      if (!index.read.contains(page) && !index.lost.contains(page)) {
        pages_to_read_.push_back({bridge, index.root.epoch, page});
      }
    }
  }
  read_pages([this] { fetch_keys(); });
}

void Synchroniser::read_pages(const Step& then) {
  if (pages_to_read_.empty()) return then();
  std::vector<std::string> topics;
  while (!pages_to_read_.empty() && topics.size() < std::min(kPagesAFetch, batch_size_)) {
    const PageName& name = pages_to_read_.front();
    topics.push_back(page_topic(options_.index_topic + name.bridge, name.page));
    pages_in_hand_.emplace(topics.back(), name);
    pages_to_read_.pop_front();
  }
  fetch_once(topics, {topics.begin(), topics.end()}, [this, then](const Fetched&) {
    for (const auto& [topic, name] : std::exchange(pages_in_hand_, {})) {
      // If its root no longer names it, it was merged into a page that we will read.
      const auto index = roots_.indexes.find(name.bridge);
      if (index == roots_.indexes.end() || !index->second.root.pages.contains(name.page)) continue;
      index->second.lost.insert(name.page);
      peers_.send(name.bridge, "ask-page", tools::JsonObject().number("page", name.page));
    }
    read_pages(then);
  });
}

void Synchroniser::fetch_keys() {
  std::vector<std::string> topics;
  std::unordered_set<std::string> expected;
  for (; !wanted_.empty() && topics.size() < batch_size_; wanted_.erase(wanted_.begin())) {
    const auto& [key, stamp] = *wanted_.begin();
    if (mirror_.compare(key, stamp)) {
      topics.push_back(options_.topic_of(key));
      // An erased key is asked for too, in case a stock client has written it since.
      if (!stamp.is_erase()) expected.insert(topics.back());
      keys_in_hand_.emplace(key, stamp);
    } else {
      missing_.erase(key);
    }
  }
  if (topics.empty()) return finish_round();

  fetch_once(topics, std::move(expected), [this](const Fetched& fetched) {
    std::vector<std::string> not_given;
    for (const auto& [key, stamp] : std::exchange(keys_in_hand_, {})) {
      if (stamp.is_erase() && !fetched.truncated && mirror_.apply_tombstone(key, stamp)) {
        missing_.erase(key);
        continue;
      }
      missing_[key] = stamp;
      if (!stamp.is_erase()) not_given.push_back(options_.topic_of(key));
    }
    ask_for(not_given);
    fetch_keys();
  });
}

/// The values come by their own topics, so the broker's access list applies to them.
void Synchroniser::ask_for(const std::vector<std::string>& topics) {
  const std::size_t limit = page_bytes(index_.root_topic(), connection_.limits().packet_bytes);
  for (auto next = topics.begin(); next != topics.end();) {
    std::vector<std::string> some;
    std::size_t bytes = 0;
    do {
      bytes += entry_bytes(some.emplace_back(*next));
    } while (++next != topics.end() && bytes + entry_bytes(*next) <= limit);
    peers_.send(kSenders, "ask-keys",
                tools::JsonObject().json("topics", tools::json_strings(some)));
  }
}

void Synchroniser::finish_round() {
  if (missing_.size() > missing_reported_) {
    health_.problem(
        "keys that a bridge has sent are missing here: " + std::to_string(missing_.size()) +
        ", such as " + tools::quote(missing_.begin()->first));
  }
  missing_reported_ = missing_.size();
  if (!std::exchange(caught_up_, true)) mirror_.catch_up();
}

void Synchroniser::tick() {
  if (!caught_up_ || fetcher_.is_busy() || options_.in.empty()) return;
  if (Clock::now() - retried_at_ >= retry_time_) {
    retried_at_ = Clock::now();
    bool anything = !missing_.empty();
    for (auto& [bridge, index] : roots_.indexes) anything |= !std::exchange(index.lost, {}).empty();
    for (const auto& [key, stamp] : missing_) want(key, stamp);
    retry_time_ = anything ? std::min(2 * retry_time_, kLastRetry) : kFirstRetry;
    round_is_due_ |= anything;
  }
  if (roots_.needs_refresh()) {
    roots_.refresh([this] { start_round(); });
  } else if (round_is_due_) {
    start_round();
  }
}

bool Synchroniser::is_truncated() const {
  return truncated_ || std::ranges::any_of(roots_.indexes, [](const auto& index) {
           return !index.second.lost.empty();
         });
}

void Synchroniser::receive_index(const Packet& packet) {
  const std::string name = packet.topic.substr(options_.index_topic.size());
  if (name == options_.id) {
    own_root_text_ = packet.payload;
  } else if (packet.topic == roots_.directory_topic()) {
    roots_.receive_directory(packet.payload);
  } else if (name.find('/') == std::string::npos) {
    roots_.receive_root(name, packet.payload);
    round_is_due_ = true;
  } else if (!packet.payload.empty()) {
    if (auto page = pages_in_hand_.extract(packet.topic))
      receive_page(page.mapped(), packet.payload);
  }
}

void Synchroniser::handle(const Control& control) {
  if (control.kind == "root") {
    roots_.receive_root(control.from, control.member("root").dump());
    round_is_due_ = true;
  } else if (control.kind == "page" && roots_.indexes.contains(control.from)) {
    receive_page({control.from, roots_.indexes.at(control.from).root.epoch, control.number("page")},
                 control.member("entries").dump());
    round_is_due_ = true;
  } else if (control.kind == "ask-keys") {
    for (const std::string& topic : control.texts("topics")) {
      if (const std::optional<std::string> key = options_.key_of(topic)) mirror_.resend(*key);
    }
  }
}

void Synchroniser::receive_page(const PageName& name, const std::string& text) {
  const auto index = roots_.indexes.find(name.bridge);
  if (index != roots_.indexes.end() && index->second.root.epoch == name.epoch) {
    index->second.read.insert(name.page);
    index->second.lost.erase(name.page);
  }
  const bool own = name.bridge == options_.id;
  for (Listed& listed : parse_page(text)) {
    if (own && listed.stamp != listed.stamp.redacted()) index_.replace_page(name.page);
    listed.stamp = listed.stamp.redacted();
    const std::optional<std::string> key = options_.key_of(listed.topic);
    if (!key || !is_valid_key(*key)) continue;
    if (own ? mirror_.load_own_entry(*key, name.page, listed)
            : mirror_.compare(*key, listed.stamp)) {
      want(*key, listed.stamp);
    }
  }
}

void Synchroniser::want(const std::string& key, const Stamp& stamp) {
  Stamp& wanted = wanted_[key];
  wanted = std::max(wanted, stamp);
}

Written Synchroniser::receive_value(const std::string& key, const Packet& packet) {
  roots_.count_packet();
  const std::optional<Stamp> stamp = stamp_of(packet);
  const auto is_older_than = [&](const std::map<std::string, Stamp>& keys) {
    const auto listed = keys.find(key);
    return stamp && listed != keys.end() && stamp->redacted() < listed->second;
  };
  // One node of a cluster may retain a version that was replaced through another.
  const bool replayed = fetcher_.is_replayed(packet);
  if (replayed && is_older_than(keys_in_hand_)) return Written::done;

  const Written written = mirror_.receive(key, packet, replayed);
  if (written == Written::no_room) return written;
  if (!is_older_than(keys_in_hand_)) keys_in_hand_.erase(key);
  if (written == Written::not_yet && stamp) {
    missing_[key] = stamp->redacted();
    return Written::done;
  }
  if (!is_older_than(missing_)) missing_.erase(key);
  return written;
}

}  // namespace latchbus::mqtt
