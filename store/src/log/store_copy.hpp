// A store as it was at one instant, and writing that out as another store.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <vector>

#include "log/log.hpp"
#include "log/store_lock.hpp"

namespace latchbus::detail {

class LogSnapshot {
 public:
  /// Copies the durables' files into memory.
  LogSnapshot(std::shared_ptr<const Log> log, const StoredLog& stored);

  [[nodiscard]] const Log& log() const noexcept { return *log_; }
  /// Under the log's lock.
  void note_end() noexcept;
  /// False if one has been dropped since `note_end`, which must then be done again.
  [[nodiscard]] bool map_segments();

  /// Writes the log's files, syncs them, and reads every record back.
  void write_to(const Disk& disk, const Catalog& catalog) const;

 private:
  struct MappedFile {
    std::shared_ptr<const Mapping> mapping;
    std::size_t size;
  };

  std::shared_ptr<const Log> log_;
  std::map<StoreId, std::vector<std::uint64_t>> acks_;
  std::map<Offset, MappedFile> segments_;
  Offset first_ = 0;
  Offset last_ = 0;
  Offset active_ = 0;
  std::size_t active_bytes_ = 0;
};

struct StoreSnapshot {
  Catalog catalog;
  std::vector<LogSnapshot> logs;
};

/// It is built in a hidden directory beside its own, and renamed when it is whole. What a death
/// leaves there is deleted by the next copy to that name.
class StoreCopy {
 public:
  /// Throws `Errc::conflict` unless `directory` is absent or empty.
  StoreCopy(const Disk& source, const std::filesystem::path& directory);
  StoreCopy(const StoreCopy&) = delete;
  StoreCopy& operator=(const StoreCopy&) = delete;
  /// Deletes what is unfinished.
  ~StoreCopy();

  void write(const StoreSnapshot& snapshot);

 private:
  const Disk& source_;
  std::filesystem::path directory_;
  Disk draft_;
  StoreLock lock_;
  bool is_whole_ = false;
};

}  // namespace latchbus::detail
