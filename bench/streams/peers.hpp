// Other logs, each in a directory on the same disk.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>

namespace bench {

struct Job {
  std::uint64_t number = 0;
  std::array<std::uint64_t, 7> padding{};
};
static_assert(sizeof(Job) == 64);

class PeerLog {
 public:
  PeerLog() = default;
  PeerLog(const PeerLog&) = delete;
  PeerLog& operator=(const PeerLog&) = delete;
  virtual ~PeerLog() = default;

  /// Returns once the job would survive the death of the calling process.
  virtual void append(const Job& job) = 0;
};

/// Takes and acknowledges jobs one at a time until there are none. Returns the sum of their
/// numbers.
using Worker = std::function<std::uint64_t()>;

class PeerQueue : public PeerLog {
 public:
  /// Appends the jobs numbered from 1, in the quickest way.
  virtual void fill(std::uint64_t count) = 0;
  /// For a forked child.
  virtual Worker connect_worker() = 0;
};

/// Each is defined only in a build that has its library.
std::unique_ptr<PeerLog> open_lmdb_log(const std::filesystem::path& directory);
std::unique_ptr<PeerQueue> start_redis_queue(const std::filesystem::path& directory);

}  // namespace bench
