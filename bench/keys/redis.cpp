// A Redis server of our own, on a Unix socket, with no TCP port and no persistence.
#include <hiredis/hiredis.h>

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "keys/peer.hpp"
#include "keys/population.hpp"
#include "support/process.hpp"
#include "support/rows.hpp"
#include "support/statistics.hpp"

namespace bench {
namespace {

using Reply = std::unique_ptr<redisReply, decltype(&freeReplyObject)>;

constexpr std::size_t kKeysALoad = 10'000;

class Redis final : public Peer {
 public:
  explicit Redis(const std::filesystem::path& directory)
      : server_({"redis-server", "--port", "0", "--unixsocket", directory / "redis.socket",
                 "--unixsocketperm", "600", "--save", "", "--appendonly", "no", "--dir", directory},
                directory / "redis.log",
                // Versions differ over the capital.
                "eady to accept connections"),
        connection_(redisConnectUnix((directory / "redis.socket").c_str()), redisFree) {
    require(connection_ != nullptr && connection_->err == 0, "cannot connect to redis-server");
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
    encode(words);
    Reply reply(nullptr, freeReplyObject);
    const double elapsed_ns = time_ns([&] { reply = exchange(); });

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
    encode(words);
    require(exchange()->type == REDIS_REPLY_STATUS, "MSET failed");
  }

  void encode(const std::vector<std::string_view>& words) {
    std::vector<const char*> starts;
    std::vector<std::size_t> sizes;
    for (const std::string_view word : words) {
      starts.push_back(word.data());
      sizes.push_back(word.size());
    }
    const int status = redisAppendCommandArgv(connection_.get(), static_cast<int>(words.size()),
                                              starts.data(), sizes.data());
    require(status == REDIS_OK, "cannot encode a Redis command");
  }

  Reply exchange() {
    void* reply = nullptr;
    if (redisGetReply(connection_.get(), &reply) != REDIS_OK) {
      throw std::runtime_error(std::string("Redis: ") + connection_->errstr);
    }
    return {static_cast<redisReply*>(reply), freeReplyObject};
  }

  Server server_;
  std::unique_ptr<redisContext, decltype(&redisFree)> connection_;
};

}  // namespace

std::unique_ptr<Peer> start_redis(const std::filesystem::path& directory) {
  return std::make_unique<Redis>(directory);
}

}  // namespace bench
