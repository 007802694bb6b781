// Redis with no persistence.
#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "bench_timing/statistics.hpp"
#include "keys/peer.hpp"
#include "keys/population.hpp"
#include "support/redis_client.hpp"
#include "support/rows.hpp"

namespace bench {
namespace {

constexpr std::size_t kKeysALoad = 10'000;

class Redis final : public Peer {
 public:
  explicit Redis(const std::filesystem::path& directory)
      : server_(start_redis_server(directory, false)), client_(directory) {
    for (std::size_t first = 0; first < kMillion; first += kKeysALoad) {
      load(keys_from(first, kKeysALoad));
    }
    // Each lookup also moves a step of any rehash that the loading left unfinished.
    for (std::size_t first = 0; first < kMillion; first += kKeysALoad) {
      time_fetch_ns(keys_from(first, kKeysALoad));
    }
  }

  /// One MGET. Encoding the request and checking and freeing the reply are not charged to Redis.
  double time_fetch_ns(std::span<const Key> keys) override {
    std::vector<std::string_view> words = {"MGET"};
    for (const Key& key : keys) words.push_back(key.name());
    client_.encode(words);
    RedisClient::Reply reply(nullptr, freeReplyObject);
    const double elapsed_ns = time_ns([&] { reply = client_.exchange(); });

    require(reply->type == REDIS_REPLY_ARRAY && reply->elements == keys.size(),
            "MGET gave the wrong number of values");
    for (std::size_t position = 0; position < keys.size(); ++position) {
      const redisReply& value = *reply->element[position];
      check_value(keys[position], std::as_bytes(std::span(value.str, value.len)));
    }
    return elapsed_ns;
  }

 private:
  void load(const std::vector<Key>& keys) {
    std::vector<Reading> readings;
    readings.reserve(keys.size());  // So that the views below stay good.
    std::vector<std::string_view> words = {"MSET"};
    for (const Key& key : keys) {
      readings.push_back({.index = key.index()});
      words.push_back(key.name());
      words.emplace_back(reinterpret_cast<const char*>(&readings.back()), sizeof(Reading));
    }
    require(client_.call(words)->type == REDIS_REPLY_STATUS, "MSET failed");
  }

  Server server_;
  RedisClient client_;
};

}  // namespace

std::unique_ptr<Peer> start_redis(const std::filesystem::path& directory) {
  return std::make_unique<Redis>(directory);
}

}  // namespace bench
