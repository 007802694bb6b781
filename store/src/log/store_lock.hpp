// Which bus a store directory belongs to.
//
// Its file `lock` names the bus, and each process that may write there shares a kernel lock on it.
// Another bus can take the directory only when that bus is gone and the lock is free.
#pragma once

#include <memory>

#include "base/lock_file.hpp"
#include "log/disk.hpp"
#include "segment/segment.hpp"

namespace latchbus::detail {

inline constexpr const char* kLockFile = "lock";

class StoreLock {
 public:
  /// Has the directory to itself, and makes it `bus`'s. With none, it is for repair or deletion.
  /// Throws `Errc::conflict` if another bus has it.
  static StoreLock take(const Disk& disk, const Segment* bus, Duration timeout);
  /// Shares it with the bus's other processes. Throws `Errc::conflict` if it is no longer the
  /// bus's.
  static StoreLock share(const Disk& disk, const Segment& bus, Duration timeout);

  /// The directory of the bus that took the store last. Empty if none is known.
  static std::filesystem::path last_owner(const Disk& disk);
  /// Whether there is a file of the lock's name that is surely not one.
  static bool is_foreign(const Disk& disk) noexcept;

  void release() const noexcept;
  /// For a lock that was taken.
  void delete_file(const Disk& disk) const;

 private:
  explicit StoreLock(const Disk& disk, int flags);

  std::unique_ptr<LockFile> file_;
};

}  // namespace latchbus::detail
