// The file whose kernel locks show who is alive.
//
// The locks belong to this open file description, so they go when its process does and at no other
// time. It is never mapped, closes on exec, and is closed in a forked child: each of those would
// otherwise keep a dead process's locks.
#pragma once

#include <cstdint>
#include <optional>

#include "base/file.hpp"
#include "base/process_list.hpp"

namespace latchbus::detail {

class LockFile {
 public:
  /// Leaves `errno` set, and the file closed, if it cannot be opened.
  LockFile(const File& directory, const char* name, int flags);
  LockFile(const LockFile&) = delete;
  LockFile& operator=(const LockFile&) = delete;
  ~LockFile();

  [[nodiscard]] const File& file() const noexcept { return file_; }

  // One byte for each participant.
  [[nodiscard]] bool try_lock(std::uint32_t byte) const;
  /// Like `try_lock`, but any number may share the byte.
  [[nodiscard]] bool try_share(std::uint32_t byte) const;
  void unlock(std::uint32_t byte) const noexcept;
  /// True only on the kernel's word. This description's own locks count as free.
  [[nodiscard]] bool is_free(std::uint32_t byte) const noexcept;

  /// The admin lock is held to set up or remove the bus. Returns the holder's pid if it is taken.
  [[nodiscard]] std::optional<int> try_lock_admin() const;

  void disarm_after_fork() noexcept { file_.close(); }

 private:
  ProcessList<LockFile>& list_;
  File file_;
};

}  // namespace latchbus::detail
