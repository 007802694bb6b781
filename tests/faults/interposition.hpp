// This program has its own file calls and `clock_gettime`, which stand in front of the C library's.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <string>

namespace latchbus::test {

/// A call that changes a file or a directory, or syncs one.
struct FileCall {
  // What it syncs. Empty and 0 if it is no sync.
  [[nodiscard]] std::string synced_path() const;
  [[nodiscard]] ino_t synced_inode() const;

  int synced_descriptor = -1;
};

/// While it lives, `before` comes ahead of each such call on any thread, except those that it makes
/// itself. It returns 0 to let the call go ahead, or an `errno` for it to fail with.
class FileHook {
 public:
  using Before = std::function<int(const FileCall&)>;

  explicit FileHook(Before before);
  FileHook(const FileHook&) = delete;
  FileHook& operator=(const FileHook&) = delete;
  ~FileHook();

 private:
  Before before_;
  const Before* outer_;
};

/// What this process's clocks read, less the truth.
struct ClockErrors {
  std::chrono::seconds wall{};
  std::chrono::seconds monotonic{};
  std::chrono::seconds suspended{};  ///< `CLOCK_BOOTTIME` has this and the monotonic error.
};
void set_clock_errors(ClockErrors errors);

}  // namespace latchbus::test
