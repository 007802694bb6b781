// One attachment's view of its bus's store directory. Threads may share it.
#pragma once

#include <array>
#include <memory>
#include <mutex>

#include <latchbus/describe.hpp>

#include "log/log_writer.hpp"
#include "log/page_queue.hpp"
#include "log/store_lock.hpp"

namespace latchbus::detail {

class Store {
 public:
  /// Stands for a log's lock while the files are written without one: the attachment keeps the
  /// directory meanwhile. Make it, and then check that the bus is usable. [withdraw]
  class UnlockedWrite {
   public:
    explicit UnlockedWrite(Store& store) noexcept : count_(store.unlocked_writes_) { ++count_; }
    UnlockedWrite(const UnlockedWrite&) = delete;
    UnlockedWrite& operator=(const UnlockedWrite&) = delete;
    ~UnlockedWrite() { --count_; }

   private:
    std::atomic<int>& count_;
  };

  /// `path` is where this process finds the directory. Throws if it is not the bus's own.
  Store(const Segment& segment, StoreControl& control, const std::filesystem::path& path,
        Duration lock_timeout, PageQueue& pages);

  [[nodiscard]] StoreControl& control() const noexcept { return control_; }
  [[nodiscard]] const Disk& disk() const noexcept { return disk_; }
  [[nodiscard]] const StoreLock& lock() const noexcept { return lock_; }
  [[nodiscard]] PageQueue& pages() const noexcept { return pages_; }

  /// As of some moment during the call.
  [[nodiscard]] std::shared_ptr<const Catalog> catalog();
  /// Whether it is still the latest, and no change to it is under way.
  [[nodiscard]] bool is_current(const Catalog& catalog);

  /// Whichever log is in that slot, or null.
  [[nodiscard]] std::shared_ptr<const Log> log_in(LogNumber number);
  /// Null unless that log is in use.
  [[nodiscard]] std::shared_ptr<const Log> find_log(StoreId id);

  /// Under that slot's lock. Null if the slot is free.
  [[nodiscard]] LogWriter* writer_for(LogNumber number) {
    LogWriter* const writer = writers_[number].get();
    return writer != nullptr && !writer->log().is_removed() ? writer : renew_writer(number);
  }

  /// For extents: the segment that was active at some moment during the call. It needs no lock.
  [[nodiscard]] std::shared_ptr<const LogSegment> active_segment(
      const std::shared_ptr<const Log>& log, std::size_t least_mapped_bytes);
  [[nodiscard]] bool has_unlocked_write() const noexcept { return unlocked_writes_.load() != 0; }

  /// Notes that this attachment appends to that slot's log, or settles its messages.
  void note_written(LogNumber number) noexcept { written_[number].store(true); }
  [[nodiscard]] bool has_written(LogNumber number) const noexcept {
    return written_[number].load();
  }

  /// For a writer, under its slot's lock.
  void note_open_segment(const Log& log, Offset segment) noexcept;
  /// Closes the writers whose segments are no longer active, or else an idle publisher would keep
  /// a deleted file on the disk. It takes their locks as `self`, but waits for none.
  void close_idle_writers(ParticipantId self) noexcept;

 private:
  struct OpenSegment {
    std::atomic<StoreId> log = 0;  // 0 if the writer has none open.
    std::atomic<Offset> first = 0;
  };

  struct SharedSegment {
    std::shared_ptr<const Log> log;  // The segment refers to its files.
    LogSegment segment;
  };

  LogWriter* renew_writer(LogNumber number);
  void close_idle_shared_segment(LogNumber number) noexcept;

  StoreControl& control_;
  Disk disk_;
  StoreLock lock_;
  PageQueue& pages_;

  std::mutex mutex_;  // For the next four.
  std::uint64_t catalog_version_ = 0;
  std::shared_ptr<const Catalog> catalog_;
  std::array<std::shared_ptr<const Log>, kMaxStreams + 1> logs_;
  std::array<std::shared_ptr<const SharedSegment>, kMaxStreams + 1> shared_segments_;

  std::array<std::unique_ptr<LogWriter>, kMaxStreams + 1> writers_;
  std::array<std::atomic<bool>, kMaxStreams + 1> written_{};
  std::array<OpenSegment, kMaxStreams + 1> open_segments_;
  std::atomic<int> unlocked_writes_ = 0;
};

/// The kernel's name for this boot. All zeroes if it cannot be read, or the bus is in memory and so
/// cannot outlast one: some containers have a name of their own.
BootId boot_id_for(const Segment& segment);

/// Throws `Errc::removed` if the catalog does not have it.
const StoredLog& stored_form_of(const Log& log, const Catalog& catalog);

}  // namespace latchbus::detail
