#include "log/store_lock.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "base/backoff.hpp"
#include "base/messages.hpp"
#include "log/disk_format.hpp"

namespace latchbus::detail {
namespace {

constexpr std::uint32_t kLockedByte = 0;

/// The file's contents. It is rewritten in place, so that a store on a full disk can be opened.
struct Owner {
  [[nodiscard]] std::string path() const { return {bus.data(), strnlen(bus.data(), bus.size())}; }

  std::uint64_t identity = 0;
  std::array<char, kPageBytes - 3 * sizeof(std::uint64_t)> bus{};
  // Of the store's directory, so that a copy of the file claims nothing. Zeroes if unknown.
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
};
LATCHBUS_PIN_FORMAT(Owner, kPageBytes);

Owner owner_in(const LockFile& lock) {
  Owner owner;
  return pread(lock.file().descriptor(), &owner, sizeof owner, 0) == sizeof owner ? owner : Owner{};
}

void require_gone(const Owner& owner, const Disk& disk) {
  const struct stat here = disk.root().status();
  const bool is_copy =
      owner.inode != 0 && (owner.inode != here.st_ino || owner.device != here.st_dev);
  if (is_copy || !BusFiles::exists(owner.path(), owner.identity)) return;
  fail(Errc::conflict, "the store ", disk.path(), " belongs to the bus in ", owner.path(),
       ". Destroy that bus first, which leaves the stored data, or use another directory");
}

}  // namespace

StoreLock::StoreLock(const Disk& disk, int flags)
    : file_(std::make_unique<LockFile>(disk.root(), kLockFile, flags)) {
  if (!file_->file()) disk.fail_on(errno, "open", kLockFile);
}

StoreLock StoreLock::take(const Disk& disk, const Segment* bus, Duration timeout) {
  StoreLock lock(disk, O_CREAT);
  const File& file = lock.file_->file();
  const std::uint64_t identity = bus != nullptr ? bus->header().identity.random : 0;
  for (Backoff backoff(timeout);;) {
    const bool locked = lock.file_->try_lock(kLockedByte);
    const Owner owner = owner_in(*lock.file_);
    if (owner.identity != identity) require_gone(owner, disk);
    if (locked) break;
    // The processes of a bus that was removed let go when they notice.
    if (backoff.wait()) continue;
    fail(Errc::conflict, "the store ", disk.path(), " is in use by processes of the bus in ",
         owner.path(), ". Close or end them, or use another directory");
  }
  if (file.was_deleted()) return take(disk, bus, timeout);

  disk.admit(file);
  const struct stat here = disk.root().status();
  Owner owner{identity, {}, here.st_dev, here.st_ino};
  if (bus != nullptr) {
    bus->directory().address().path.native().copy(owner.bus.data(), owner.bus.size());
  }
  int error = file.grow(0, sizeof owner);
  if (error == 0 && pwrite(file.descriptor(), &owner, sizeof owner, 0) < 0) error = errno;
  if (error != 0) disk.fail_on(error, "write", kLockFile);
  return lock;
}

StoreLock StoreLock::share(const Disk& disk, const Segment& bus, Duration timeout) {
  StoreLock lock(disk, 0);
  Backoff backoff(timeout);
  bool locked = lock.file_->try_share(kLockedByte);
  while (!locked && backoff.wait()) locked = lock.file_->try_share(kLockedByte);
  if (owner_in(*lock.file_).identity != bus.header().identity.random) {
    fail(Errc::conflict, "the store ", disk.path(), " was taken from bus ", in_quotes(bus.name()),
         " while no process had it open. Destroy the bus, and open it again");
  }
  if (!locked) fail(Errc::busy, "the store ", disk.path(), " is still being opened by a process");
  return lock;
}

std::filesystem::path StoreLock::last_owner(const Disk& disk) {
  return owner_in(LockFile(disk.root(), kLockFile, 0)).path();
}

bool StoreLock::is_foreign(const Disk& disk) noexcept {
  const std::size_t size = disk.size_of(kLockFile);
  return size != 0 && size != sizeof(Owner);
}

void StoreLock::release() const noexcept { file_->unlock(kLockedByte); }

void StoreLock::delete_file(const Disk& disk) const { disk.remove(kLockFile); }

}  // namespace latchbus::detail
