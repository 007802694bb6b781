#include "base/lock_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "base/messages.hpp"

namespace latchbus::detail {
namespace {

[[maybe_unused]] const auto& early_lock_files = ProcessList<LockFile>::instance();

/// The kernel does not say who holds a description's lock. So the admin lock is a range that starts
/// here, past every participant's byte, and whose length is its holder's pid.
constexpr off_t kAdminLockStart = off_t{1} << 32;

struct flock range(short type, off_t start, off_t length) {
  struct flock lock{};
  lock.l_type = type;
  lock.l_whence = SEEK_SET;
  lock.l_start = start;
  lock.l_len = length;
  return lock;
}

bool try_lock_range(const File& file, off_t start, off_t length, short type = F_WRLCK) {
  const struct flock lock = range(type, start, length);
  if (fcntl(file.descriptor(), F_OFD_SETLK, &lock) == 0) return true;
  if (errno != EAGAIN && errno != EACCES) fail_system(errno, "lock the bus's lock file");
  return false;
}

void unlock_range(const File& file, off_t start, off_t length) {
  const struct flock lock = range(F_UNLCK, start, length);
  fcntl(file.descriptor(), F_OFD_SETLK, &lock);
}

}  // namespace

LockFile::LockFile(const File& directory, const char* name, int flags)
    : list_(ProcessList<LockFile>::instance()) {
  // Opened under the list's lock, so that no fork falls between opening and enrolling.
  const auto no_forks = list_.lock();
  list_.members().push_back(this);
  file_ = File(openat(directory.descriptor(), name, flags | O_RDWR | O_CLOEXEC | O_NOFOLLOW, 0600));
}

LockFile::~LockFile() {
  const auto no_forks = list_.lock();
  std::erase(list_.members(), this);
  file_.close();
}

bool LockFile::try_lock(std::uint32_t byte) const { return try_lock_range(file_, byte, 1); }

bool LockFile::try_share(std::uint32_t byte) const {
  return try_lock_range(file_, byte, 1, F_RDLCK);
}

void LockFile::unlock(std::uint32_t byte) const noexcept { unlock_range(file_, byte, 1); }

bool LockFile::is_free(std::uint32_t byte) const noexcept {
  struct flock lock = range(F_WRLCK, byte, 1);
  return fcntl(file_.descriptor(), F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK &&
         file_.is_ours();
}

std::optional<int> LockFile::try_lock_admin() const {
  while (!try_lock_range(file_, kAdminLockStart, getpid())) {
    struct flock lock = range(F_WRLCK, kAdminLockStart, 1);
    if (fcntl(file_.descriptor(), F_OFD_GETLK, &lock) != 0) fail_system(errno, "test a file lock");
    if (lock.l_type != F_UNLCK) return static_cast<int>(lock.l_len);
  }
  return std::nullopt;
}

}  // namespace latchbus::detail
