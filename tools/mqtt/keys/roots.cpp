#include "mqtt/keys/roots.hpp"

#include <chrono>

#include "common/text.hpp"

namespace latchbus::mqtt {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kFloodPackets = 100;
constexpr Duration kRefreshAfterFlood = 1s;
constexpr Duration kRefreshWhenQuiet = 60s;
/// A cluster loses control messages whenever one of its nodes dies, and tells nobody.
constexpr Duration kHelloWhenQuiet = 10s;
constexpr std::size_t kRootsAFetch = 32;

}  // namespace

Roots::Roots(const Options& options, Connection& connection, Fetcher& fetcher, Peers& peers,
             bridge::Health& health)
    : options_(options),
      connection_(connection),
      fetcher_(fetcher),
      peers_(peers),
      health_(health),
      directory_topic_(options.index_topic + "@all/directory") {}

void Roots::start(const std::function<void()>& then) {
  const auto greet = [this, then] {
    refresh(then);
    if (fetcher_.wildcards_fetch()) say_hello();
  };
  if (fetcher_.wildcards_fetch() || !connection_.limits().retains) return greet();
  fetcher_.start({{{directory_topic_}}}, [this, greet](const Fetched&) {
    std::vector<std::string> topics;
    for (const std::string& id : directory_) {
      if (id != options_.id && !options_.in.empty()) topics.push_back(options_.index_topic + id);
    }
    join_directory();
    fetch(topics, greet);
  });
}

void Roots::refresh(const std::function<void()>& then) {
  refreshed_at_ = Clock::now();
  packets_since_refresh_ = 0;
  if (options_.in.empty()) return then();
  if (fetcher_.wildcards_fetch()) return fetch({options_.index_topic + '+'}, then);
  say_hello();
  then();
}

void Roots::say_hello() {
  if (options_.in.empty()) return;
  const std::string filters = tools::json_strings(options_.topics_of(options_.in));
  peers_.send(kSenders, "hello", tools::JsonObject().json("filters", filters));
}

bool Roots::needs_refresh() const {
  const Duration quiet = fetcher_.wildcards_fetch() ? kRefreshWhenQuiet : kHelloWhenQuiet;
  return Clock::now() - refreshed_at_ >=
         (packets_since_refresh_ >= kFloodPackets ? kRefreshAfterFlood : quiet);
}

/// It does not stay subscribed, since roots would then fill the session while the bridge is away.
void Roots::fetch(std::vector<std::string> filters, const std::function<void()>& then) {
  if (filters.empty()) return then();
  Fetch request;
  std::vector<std::string> batch;
  for (; !filters.empty() && batch.size() < kRootsAFetch; filters.pop_back()) {
    batch.push_back(filters.back());
    request.subscriptions.push_back({filters.back()});
  }
  fetcher_.start(request, [this, batch, filters, then](const Fetched& fetched) {
    connection_.unsubscribe(batch);
    if (fetched.refusal) {
      health_.limit("cannot read the indexes of other bridges: " + fetched.refusal.cause);
    }
    if (fetched.truncated) packets_since_refresh_ = kFloodPackets;
    fetch(filters, then);
  });
}

void Roots::receive_root(const std::string& bridge, const std::string& text) {
  const Root root = text.empty() ? Root{} : parse_root(text);
  if (!overlap(root.filters, options_.topics_of(options_.in))) {
    indexes.erase(bridge);
    return;
  }
  PeerIndex& index = indexes[bridge];
  if (index.root.epoch != root.epoch) index = {};
  const auto is_gone = [&](PageNumber page) { return !root.pages.contains(page); };
  std::erase_if(index.read, is_gone);
  std::erase_if(index.lost, is_gone);
  index.root = root;
}

void Roots::receive_directory(const std::string& text) {
  if (text.empty()) return;
  const std::vector<std::string> ids = texts_in(tools::parse_json(text));
  for (const std::string& id : ids) bridge::validate_id(id);
  // Two bridges may join at once. Whoever is then left out joins again.
  directory_ = {ids.begin(), ids.end()};
  if (!fetcher_.wildcards_fetch()) join_directory();
}

void Roots::join_directory() {
  if (options_.out.empty() || !directory_.insert(options_.id).second) return;
  const std::string ids = tools::json_strings({directory_.begin(), directory_.end()});
  connection_.publish(index_packet(directory_topic_, ids), [this](const Refusal& refusal) {
    if (refusal)
      health_.limit("cannot write " + tools::quote(directory_topic_) + ": " + refusal.cause);
  });
}

}  // namespace latchbus::mqtt
