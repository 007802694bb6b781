#include "synchroniser.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include <latchbus/topic.hpp>

#include "common/text.hpp"

namespace latchbus::mqtt {
namespace {

using namespace std::chrono_literals;

/// Half of the queue that a default Mosquitto allows a client.
constexpr std::size_t kKeysAFetch = 500;
constexpr std::size_t kPagesAFetch = 32;
/// What a filter adds to a SUBSCRIBE beside its text.
constexpr std::size_t kFilterOverhead = 3;

/// A root may be dropped like any message, so they are read again after a flood, and now and then.
constexpr std::size_t kFloodPackets = 100;
constexpr Duration kRootsAfterFlood = 1s;
constexpr Duration kRootsWhenQuiet = 60s;

constexpr Duration kFirstRetry = 1s;
constexpr Duration kLastRetry = 64s;

bool is_valid_key(const std::string& key) try {
  validate_key(key);
  return true;
} catch (const Error&) {
  return false;
}

/// Whether some topic matches both filters.
bool overlap(std::string_view left, std::string_view right) {
  const std::size_t left_end = left.find('/');
  const std::size_t right_end = right.find('/');
  const std::string_view mine = left.substr(0, left_end);
  const std::string_view theirs = right.substr(0, right_end);
  if (mine == "#" || theirs == "#") return true;
  if (mine != "+" && theirs != "+" && mine != theirs) return false;
  if (left_end == std::string_view::npos) {
    return right_end == std::string_view::npos || right.substr(right_end) == "/#";
  }
  if (right_end == std::string_view::npos) return left.substr(left_end) == "/#";
  return overlap(left.substr(left_end + 1), right.substr(right_end + 1));
}

}  // namespace

Synchroniser::Synchroniser(const Options& options, Connection& connection, Mirror& mirror,
                           Index& index, bridge::Health& health)
    : options_(options),
      connection_(connection),
      mirror_(mirror),
      index_(index),
      health_(health),
      fetcher_(connection, index.root_topic() + "/mark"),
      retry_time_(kFirstRetry) {
  if (options.in.empty() && options.out.empty()) {
    caught_up_ = true;
  } else if (!connection.limits().retains) {
    give_up_index("the broker retains no messages");
    resume_from("");
  } else {
    fetcher_.place_mark([this](const std::string& refusal) {
      writes_index_ = !options_.out.empty();
      if (refusal.empty()) return read_own_root();
      give_up_index(refusal);
      resume_from("");
    });
  }
}

void Synchroniser::give_up_index(const std::string& cause) {
  writes_index_ = false;
  health_.problem("cannot keep an index under " + tools::quote(index_.root_topic()) + ": " + cause +
                  ". What bridges miss while they are away may stay missed");
}

/// Even a bridge that has none asks, since that also shows whether the mark can be read.
void Synchroniser::read_own_root() {
  fetcher_.start({.filters = {index_.root_topic()}},
                 [this](const Fetched&) { resume_from(writes_index_ ? own_root_text_ : ""); });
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
    connection_.publish(index_packet(page_topic(index_.root_topic(), page), ""),
                        [](const std::string&) {});
  }
  const bool remembers = !root_text.empty() && root_text == index_.root_text();
  mirror_.reconnect(remembers);
  if (!remembers) {
    index_.reset(root);
    for (const PageNumber page : root.pages) {
      pages_to_read_.push_back({index_.root_topic(), root.epoch, page});
    }
  }
  read_pages([this] { subscribe(0); });
}

void Synchroniser::subscribe(std::size_t pattern) {
  if (pattern == options_.in.size()) return read_roots();
  const std::string filter = options_.topic_of(options_.in[pattern]);
  const auto next = [this, pattern, filter](const Fetched& fetched) {
    if (!fetched.refusal.empty()) {
      health_.problem("cannot subscribe to " + tools::quote(filter) + ": " + fetched.refusal);
    } else if (fetched.truncated) {
      health_.problem("the broker dropped some of the retained messages under " +
                      tools::quote(filter) +
                      ". Those of bridges will be fetched, but those of other clients cannot be: "
                      "raise its queue's limit (max_queued_messages), or use narrower patterns");
    }
    truncated_ |= fetched.truncated || !fetched.refusal.empty();
    subscribe(pattern + 1);
  };
  if (!connection_.limits().wildcards && filter.find_first_of("+#") != std::string::npos) {
    return next({.refusal = "the broker takes no wildcards"});
  }
  fetcher_.start({.filters = {filter}, .subscription = static_cast<std::uint32_t>(pattern + 1)},
                 next);
}

void Synchroniser::read_roots() {
  roots_read_at_ = Clock::now();
  packets_since_roots_ = 0;
  const Limits& limits = connection_.limits();
  if (options_.in.empty() || !limits.retains || !limits.wildcards) return start_round();
  fetcher_.start({.filters = {options_.index_topic + '+'}}, [this](const Fetched& fetched) {
    if (!caught_up_ && !fetched.refusal.empty()) {
      health_.problem("cannot read the indexes of other bridges: " + fetched.refusal);
    }
    if (fetched.truncated) packets_since_roots_ = kFloodPackets;
    start_round();
  });
}

void Synchroniser::start_round() {
  roots_changed_ = false;
  for (const auto& [topic, peer] : peers_) {
    for (const PageNumber page : peer.root.pages) {
      if (!peer.read.contains(page) && !peer.lost.contains(page)) {
        pages_to_read_.push_back({topic, peer.root.epoch, page});
      }
    }
  }
  read_pages([this] { fetch_keys(); });
}

/// How much of a SUBSCRIBE is left for filters, beside its header and the mark.
std::size_t Synchroniser::batch_bytes() const {
  const std::size_t limit = connection_.limits().packet_bytes;
  return limit - std::min(limit, index_.root_topic().size() + 32);
}

void Synchroniser::read_pages(const Step& then) {
  if (pages_to_read_.empty()) return then();
  Fetch fetch;
  for (std::size_t bytes = 0; !pages_to_read_.empty() && fetch.filters.size() < kPagesAFetch;) {
    const PageName& name = pages_to_read_.front();
    const std::string topic = page_topic(name.root_topic, name.page);
    bytes += topic.size() + kFilterOverhead;
    if (bytes > batch_bytes() && !fetch.filters.empty()) break;
    fetch.filters.push_back(topic);
    fetch.expected.insert(topic);
    pages_in_hand_.emplace(topic, name);
    pages_to_read_.pop_front();
  }
  fetcher_.start(fetch, [this, topics = fetch.filters, then](const Fetched&) {
    connection_.unsubscribe(topics);
    for (const auto& [topic, name] : std::exchange(pages_in_hand_, {})) {
      // If its root no longer names it, it was merged into a page that we will read.
      const auto peer = peers_.find(name.root_topic);
      if (peer != peers_.end() && peer->second.root.pages.contains(name.page)) {
        peer->second.lost.insert(name.page);
      }
    }
    read_pages(then);
  });
}

void Synchroniser::fetch_keys() {
  Fetch fetch;
  for (std::size_t bytes = 0; !wanted_.empty() && fetch.filters.size() < kKeysAFetch;) {
    const auto& [key, stamp] = *wanted_.begin();
    if (mirror_.compare(key, stamp)) {
      const std::string topic = options_.topic_of(key);
      bytes += topic.size() + kFilterOverhead;
      if (bytes > batch_bytes() && !fetch.filters.empty()) break;
      fetch.filters.push_back(topic);
      // An erased key is asked for too, in case a stock client has written it since.
      if (!stamp.is_erase()) fetch.expected.insert(topic);
      keys_in_hand_.emplace(key, stamp);
    } else {
      missing_.erase(key);
    }
    wanted_.erase(wanted_.begin());
  }
  if (fetch.filters.empty()) return finish_round();

  fetcher_.start(fetch, [this, topics = fetch.filters](const Fetched& fetched) mutable {
    // A pattern with no wildcard is the same subscription, and must stay.
    std::erase_if(topics, [this](const std::string& topic) {
      return std::ranges::count(options_.in, *options_.key_of(topic)) != 0;
    });
    connection_.unsubscribe(topics);
    for (const auto& [key, stamp] : std::exchange(keys_in_hand_, {})) {
      if (stamp.is_erase() && !fetched.truncated && mirror_.apply_tombstone(key, stamp)) {
        missing_.erase(key);
      } else {
        missing_[key] = stamp;
      }
    }
    fetch_keys();
  });
}

void Synchroniser::finish_round() {
  if (missing_.size() > missing_reported_) {
    health_.problem(
        "keys that a bridge has sent are missing here: " + std::to_string(missing_.size()) +
        ", such as " + tools::quote(missing_.begin()->first));
  }
  missing_reported_ = missing_.size();
  if (std::exchange(caught_up_, true)) return;
  mirror_.catch_up();
}

void Synchroniser::tick() {
  fetcher_.tick();
  if (!caught_up_) return;
  const Clock::time_point now = Clock::now();
  if (now - flushed_at_ >= options_.index_interval && index_packets_in_flight_ == 0) flush_index();
  if (fetcher_.is_busy() || options_.in.empty()) return;

  if (now - retried_at_ >= retry_time_) {
    retried_at_ = now;
    bool anything = !missing_.empty();
    for (auto& [topic, peer] : peers_) anything |= !std::exchange(peer.lost, {}).empty();
    for (const auto& [key, stamp] : missing_) want(key, stamp);
    retry_time_ = anything ? std::min(2 * retry_time_, kLastRetry) : kFirstRetry;
    roots_changed_ |= anything;
  }
  const bool flooded = packets_since_roots_ >= kFloodPackets;
  if (now - roots_read_at_ >= (flooded ? kRootsAfterFlood : kRootsWhenQuiet)) {
    read_roots();
  } else if (roots_changed_) {
    start_round();
  }
}

void Synchroniser::flush_index() {
  if (!caught_up_ || !writes_index_ || index_.is_flushed()) return;
  flushed_at_ = Clock::now();
  for (const Packet& packet : index_.flush(connection_.limits().packet_bytes)) {
    ++index_packets_in_flight_;
    connection_.publish(packet, [this](const std::string& refusal) {
      --index_packets_in_flight_;
      if (refusal.empty() || !writes_index_) return;
      give_up_index(refusal);
      index_.reset({});  // So that the next connection trusts none of it.
    });
  }
}

bool Synchroniser::is_index_written() const {
  return !writes_index_ || (index_.is_flushed() && index_packets_in_flight_ == 0);
}

bool Synchroniser::is_truncated() const {
  return truncated_ ||
         std::ranges::any_of(peers_, [](const auto& peer) { return !peer.second.lost.empty(); });
}

void Synchroniser::receive(const Packet& packet) {
  ++packets_since_roots_;
  if (!packet.topic.starts_with(options_.index_topic)) {
    if (packet.property(kIndexProperty) == nullptr) receive_value(packet);
  } else if (packet.topic == index_.root_topic()) {
    own_root_text_ = packet.payload;
  } else if (packet.topic.find('/', options_.index_topic.size()) == std::string::npos) {
    --packets_since_roots_;
    receive_root(packet);
  } else if (!packet.payload.empty()) {
    if (auto page = pages_in_hand_.extract(packet.topic)) receive_page(page.mapped(), packet);
  }
  fetcher_.saw(packet);
}

void Synchroniser::receive_root(const Packet& packet) {
  Root root;
  try {
    if (!packet.payload.empty()) root = parse_root(packet.payload);
  } catch (const std::runtime_error& error) {
    health_.problem("cannot read the index " + tools::quote(packet.topic) + ": " + error.what());
  }
  const bool relevant = std::ranges::any_of(root.filters, [&](const std::string& filter) {
    return std::ranges::any_of(options_.in, [&](const std::string& pattern) {
      return overlap(filter, options_.topic_of(pattern));
    });
  });
  if (!relevant) {
    peers_.erase(packet.topic);
    return;
  }
  Peer& peer = peers_[packet.topic];
  if (peer.root.epoch != root.epoch) peer = {};
  const auto is_gone = [&](PageNumber page) { return !root.pages.contains(page); };
  std::erase_if(peer.read, is_gone);
  std::erase_if(peer.lost, is_gone);
  peer.root = std::move(root);
  roots_changed_ = true;
}

void Synchroniser::receive_page(const PageName& name, const Packet& packet) {
  std::vector<Listed> entries;
  try {
    entries = parse_page(packet.payload);
  } catch (const std::runtime_error& error) {
    health_.problem("cannot read the index " + tools::quote(packet.topic) + ": " + error.what());
  }
  const bool own = name.root_topic == index_.root_topic();
  for (const Listed& listed : entries) {
    const std::optional<std::string> key = options_.key_of(listed.topic);
    if (!key || !is_valid_key(*key)) continue;
    if (own ? mirror_.load_own_entry(*key, name.page, listed)
            : mirror_.compare(*key, listed.stamp)) {
      want(*key, listed.stamp);
    }
  }
  const auto peer = peers_.find(name.root_topic);
  if (peer != peers_.end() && peer->second.root.epoch == name.epoch) {
    peer->second.read.insert(name.page);
  }
}

void Synchroniser::want(const std::string& key, const Stamp& stamp) {
  Stamp& wanted = wanted_[key];
  wanted = std::max(wanted, stamp);
}

void Synchroniser::receive_value(const Packet& packet) {
  const std::optional<std::string> key = options_.key_of(packet.topic);
  if (!key || !mirror_.takes(*key) || is_extra_copy(*key, packet)) return;
  if (!mirror_.receive(*key, packet, packet.retain && fetcher_.asked_for(packet.topic))) return;
  keys_in_hand_.erase(*key);
  missing_.erase(*key);
}

/// A broker may send a message once for each subscription that it matches. The first one counts.
bool Synchroniser::is_extra_copy(const std::string& key, const Packet& packet) const {
  if (packet.subscriptions.empty() || (packet.retain && fetcher_.asked_for(packet.topic))) {
    return false;
  }
  const auto first = std::ranges::find_if(
      options_.in, [&](const std::string& pattern) { return matches(pattern, key); });
  const auto number = static_cast<std::uint32_t>(first - options_.in.begin() + 1);
  return std::ranges::count(packet.subscriptions, number) == 0;
}

}  // namespace latchbus::mqtt
