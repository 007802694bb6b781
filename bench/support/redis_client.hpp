// A Redis server of our own, on a Unix socket and with no TCP port, and a way to talk to it.
#pragma once

#include <hiredis/hiredis.h>

#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "support/rows.hpp"
#include "support/server.hpp"

namespace bench {

/// With `append_only` it logs to `directory`, and syncs once a second.
inline Server start_redis_server(const std::filesystem::path& directory, bool append_only) {
  return {{"redis-server", "--port", "0", "--unixsocket", directory / "redis.socket",
           "--unixsocketperm", "600", "--save", "", "--appendonly", append_only ? "yes" : "no",
           "--auto-aof-rewrite-percentage", "0", "--dir", directory},
          directory / "redis.log",
          // Versions differ over the capital.
          "eady to accept connections"};
}

class RedisClient {
 public:
  using Reply = std::unique_ptr<redisReply, decltype(&freeReplyObject)>;

  explicit RedisClient(const std::filesystem::path& directory)
      : connection_(redisConnectUnix((directory / "redis.socket").c_str()), redisFree) {
    require(connection_ != nullptr && connection_->err == 0, "cannot connect to redis-server");
  }

  /// Queues a command.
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

  /// Sends what is queued, and waits for the next reply.
  Reply exchange() {
    void* received = nullptr;
    if (redisGetReply(connection_.get(), &received) != REDIS_OK) {
      throw std::runtime_error(std::string("Redis: ") + connection_->errstr);
    }
    Reply reply(static_cast<redisReply*>(received), freeReplyObject);
    if (reply->type == REDIS_REPLY_ERROR)
      throw std::runtime_error(std::string("Redis: ") + reply->str);
    return reply;
  }

  Reply call(const std::vector<std::string_view>& words) {
    encode(words);
    return exchange();
  }

 private:
  std::unique_ptr<redisContext, decltype(&redisFree)> connection_;
};

}  // namespace bench
