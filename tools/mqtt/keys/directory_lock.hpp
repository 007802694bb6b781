// A recursive lock between processes, which the kernel releases if its holder dies.
#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

namespace latchbus::mqtt {

/// For one thread. Whoever may read the directory may take it.
class DirectoryLock {
 public:
  explicit DirectoryLock(const std::filesystem::path& path)
      : descriptor_(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    if (descriptor_ < 0) {
      throw std::system_error(errno, std::generic_category(), "cannot open " + path.string());
    }
  }
  DirectoryLock(const DirectoryLock&) = delete;
  DirectoryLock& operator=(const DirectoryLock&) = delete;
  ~DirectoryLock() { close(descriptor_); }

  void lock() {
    while (depth_ == 0 && flock(descriptor_, LOCK_EX) != 0) {
      if (errno != EINTR) throw std::system_error(errno, std::generic_category(), "flock");
    }
    ++depth_;
  }

  void unlock() noexcept {
    if (--depth_ == 0) flock(descriptor_, LOCK_UN);
  }

 private:
  int descriptor_;
  int depth_ = 0;
};

}  // namespace latchbus::mqtt
