// A Redis stream with one consumer group, logged to its append-only file.
#include <unistd.h>

#include <cstring>

#include "streams/peers.hpp"
#include "support/redis_client.hpp"

namespace bench {
namespace {

std::vector<std::string_view> xadd(const Job& job) {
  return {"XADD", "jobs", "*", "v", {reinterpret_cast<const char*>(&job), sizeof job}};
}

std::uint64_t work_off(RedisClient& client, const std::string& name) {
  for (std::uint64_t sum = 0;;) {
    const RedisClient::Reply reply =
        client.call({"XREADGROUP", "GROUP", "workers", name, "COUNT", "1", "STREAMS", "jobs", ">"});
    if (reply->type == REDIS_REPLY_NIL) return sum;
    const redisReply& entry = *reply->element[0]->element[1]->element[0];
    Job job;
    std::memcpy(&job, entry.element[1]->element[1]->str, sizeof job);
    sum += job.number;
    require(client.call({"XACK", "jobs", "workers", entry.element[0]->str})->integer == 1,
            "XACK acknowledged nothing");
  }
}

class RedisQueue final : public PeerQueue {
 public:
  explicit RedisQueue(const std::filesystem::path& directory)
      : directory_(directory), server_(start_redis_server(directory, true)), client_(directory) {
    client_.call({"XGROUP", "CREATE", "jobs", "workers", "$", "MKSTREAM"});
  }

  void append(const Job& job) override { client_.call(xadd(job)); }

  void fill(std::uint64_t count) override {
    for (Job job{1}; job.number <= count; ++job.number) client_.encode(xadd(job));
    for (std::uint64_t reply = 0; reply < count; ++reply) client_.exchange();
  }

  Worker connect_worker() override {
    return [client = std::make_shared<RedisClient>(directory_), name = std::to_string(getpid())] {
      return work_off(*client, name);
    };
  }

 private:
  std::filesystem::path directory_;
  Server server_;
  RedisClient client_;
};

}  // namespace

std::unique_ptr<PeerQueue> start_redis_queue(const std::filesystem::path& directory) {
  return std::make_unique<RedisQueue>(directory);
}

}  // namespace bench
