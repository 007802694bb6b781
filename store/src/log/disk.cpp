#include "log/disk.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "base/messages.hpp"

namespace latchbus::detail {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_at(int error_number, std::string_view action, const fs::path& path) {
  const std::string cause =
      join("cannot ", action, ' ', path, ": ", std::generic_category().message(error_number));
  switch (error_number) {
    case ENOSPC:
    case EDQUOT:
      fail(Errc::full, cause, ". Free some room on that disk, or limit what its streams keep");
    case EIO:
    case EROFS:
      fail(Errc::io, cause, ". Check the device and the kernel's log");
    case EACCES:
      fail(Errc::permission, cause, ". Each user of a bus must be able to write in its store ",
           "directory. For a bus with a group, give the directory that group and the mode 2770");
    default:
      fail_system(error_number, join(action, ' ', path));
  }
}

File open_directory(int parent, const char* name) {
  return File(openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

bool give_to(const File& file, std::optional<gid_t> group, mode_t private_mode, mode_t group_mode) {
  if (file.status().st_uid != geteuid()) return true;  // Its owner has done so.
  return (!group || fchown(file.descriptor(), static_cast<uid_t>(-1), *group) == 0) &&
         fchmod(file.descriptor(), group ? group_mode : private_mode) == 0;
}

bool admit_directory(int parent, const char* name, std::optional<gid_t> group) {
  const File directory = open_directory(parent, name);
  return directory && give_to(directory, group, 0700, 02770);
}

/// Whatever the cause, the kernel may have dropped the pages, so no second try can be trusted.
[[noreturn]] void fail_sync(int error_number, const fs::path& path) {
  fail(Errc::io, "cannot sync ", path, ": ", std::generic_category().message(error_number),
       ". Check the device and the kernel's log");
}

template <class Call>
int despite_signals(Call&& call) {
  int result = 0;
  do {
    result = call();
  } while (result != 0 && errno == EINTR);
  return result;
}

void sync_directory_at(int parent, const char* name, const fs::path& path) {
  const File directory = open_directory(parent, name);
  if (!directory) fail_at(errno, "open", path);
  if (despite_signals([&] { return fsync(directory.descriptor()); }) != 0) fail_sync(errno, path);
}

/// False if it was there already.
bool make_one_directory(const fs::path& path, mode_t mode) {
  if (mkdir(path.c_str(), mode) != 0) {
    if (errno != EEXIST) fail_at(errno, "create the store directory", path);
    return false;
  }
  sync_directory_at(AT_FDCWD, path.parent_path().c_str(), path.parent_path());
  return true;
}

/// Whatever the umask, the group can pass through those that it makes.
void make_parents(const fs::path& path, std::optional<gid_t> group) {
  const fs::path parent = path.parent_path();
  std::error_code ignored;
  if (parent == path || fs::exists(parent, ignored)) return;
  make_parents(parent, group);
  if (!make_one_directory(parent, 0777) || !group) return;
  const File made = open_directory(AT_FDCWD, parent.c_str());
  if (!made || !give_to(made, group, 0, made.status().st_mode | S_IRGRP | S_IXGRP)) {
    fail_at(errno, "set the permissions of", parent);
  }
}

/// As one is that a service manager has made ready. Opening it to the group gives nothing away.
bool is_empty_and_closed_to(const fs::path& path, gid_t group) {
  const File directory = open_directory(AT_FDCWD, path.c_str());
  std::vector<std::string> names;
  if (!directory || directory.list(names) != 0 || !names.empty()) return false;
  const struct stat found = directory.status();
  return (found.st_mode & (found.st_gid == group ? S_IWGRP : S_IWOTH)) == 0;
}

}  // namespace

Disk::Disk(const fs::path& path, std::optional<gid_t> group)
    : path_(path), group_(group), root_(open_directory(AT_FDCWD, path.c_str())) {
  if (root_) return;
  if (errno == ENOENT) fail(Errc::not_found, "there is no store directory ", path);
  if (errno == ENOTDIR) fail(Errc::invalid_argument, "the store ", path, " is not a directory");
  fail_at(errno, "open the store directory", path);
}

Disk Disk::as_found(const fs::path& path) {
  Disk disk(path, std::nullopt);
  const struct stat found = open_directory(disk.root_.descriptor(), kStreamsDirectory).status();
  if ((found.st_mode & S_IWGRP) != 0) disk.group_ = found.st_gid;
  return disk;
}

void Disk::make(const fs::path& path, std::optional<gid_t> group) {
  if (!path.has_filename() && path.has_relative_path()) return make(path.parent_path(), group);
  std::error_code ignored;
  const bool was_there = fs::exists(path, ignored);
  if (!was_there) make_parents(path, group);
  const bool is_new =
      was_there ? group && is_empty_and_closed_to(path, *group) : make_one_directory(path, 0700);
  if (is_new && !admit_directory(AT_FDCWD, path.c_str(), group)) {
    fail_at(errno, "set the permissions of", path);
  }
}

void Disk::require_writable(const fs::path& path) {
  fs::path nearest = path;
  std::error_code ignored;
  while (nearest.has_relative_path() && !fs::exists(nearest, ignored))
    nearest = nearest.parent_path();
  if (nearest == path) static_cast<void>(Disk(path, std::nullopt));
  if (faccessat(AT_FDCWD, (nearest / ".").c_str(), W_OK | X_OK, AT_EACCESS) != 0) {
    fail_at(errno, nearest == path ? "write in the store directory" : "create the store directory",
            path);
  }
}

File Disk::open(const std::string& name) const {
  if (!root_.is_ours()) fail_on(EBADF, "open", name);
  File file(openat(root_.descriptor(), name.c_str(), O_RDWR | O_NOFOLLOW | O_CLOEXEC));
  if (!file && errno != ENOENT) fail_on(errno, "open", name);
  return file;
}

std::optional<std::string> Disk::read(const std::string& name) const {
  const File file = open(name);
  if (!file) return std::nullopt;
  std::string bytes(file.size(), '\0');
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t count = ::read(file.descriptor(), &bytes[done], bytes.size() - done);
    if (count <= 0) fail_on(count < 0 ? errno : EIO, "read", name);
    done += static_cast<std::size_t>(count);
  }
  return bytes;
}

std::vector<std::string> Disk::list(const std::string& directory) const {
  File opened = open_directory(root_.descriptor(), directory.c_str());
  if (!opened && errno != ENOENT) fail_on(errno, "list", directory);
  std::vector<std::string> names;
  if (const int error = opened ? opened.list(names) : 0; error != 0 && error != ENOENT) {
    fail_on(error, "list", directory);
  }
  return names;
}

std::size_t Disk::size_of(const std::string& name) const noexcept {
  struct stat found{};
  fstatat(root_.descriptor(), name.c_str(), &found, AT_SYMLINK_NOFOLLOW);
  return static_cast<std::size_t>(found.st_size);
}

File Disk::create(const std::string& name, std::span<const std::byte> start,
                  std::size_t size) const {
  remove(name);
  File file(openat(root_.descriptor(), name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file) fail_on(errno, "create", name);
  admit(file);
  int error = file.grow(0, size);
  while (error == 0 && !start.empty()) {
    const ssize_t count = write(file.descriptor(), start.data(), start.size());
    if (count < 0) error = errno;
    if (count > 0) start = start.subspan(static_cast<std::size_t>(count));
  }
  if (error == 0) return file;
  remove(name);
  fail_on(error, "write", name);
}

void Disk::replace(const std::string& name, const std::string& draft,
                   std::string_view bytes) const {
  sync(create(draft, std::as_bytes(std::span(bytes)), bytes.size()), draft);
  rename(draft, name);
  sync_directory(fs::path(name).parent_path());
}

void Disk::make_directory(const std::string& name) const {
  if ((mkdirat(root_.descriptor(), name.c_str(), 0700) != 0 && errno != EEXIST) ||
      !admit_directory(root_.descriptor(), name.c_str(), group_)) {
    fail_on(errno, "create", name);
  }
}

File Disk::create_unnamed(const std::string& directory) const {
  if (!root_.is_ours()) fail_on(EBADF, "create a file in", directory);
  File file(openat(root_.descriptor(), directory.c_str(), O_RDWR | O_TMPFILE | O_CLOEXEC, 0600));
  if (!file) fail_on(errno, "create a file in", directory);
  admit(file);
  return file;
}

void Disk::link(const File& unnamed, const std::string& name) const {
  const int root = root_.descriptor();
  if (linkat(unnamed.descriptor(), "", root, name.c_str(), AT_EMPTY_PATH) == 0) return;
  // Before Linux 6.10 that takes a privilege, and this does not.
  const std::string path = "/proc/self/fd/" + std::to_string(unnamed.descriptor());
  if (linkat(AT_FDCWD, path.c_str(), root, name.c_str(), AT_SYMLINK_FOLLOW) != 0) {
    fail_on(errno, "create", name);
  }
}

void Disk::rename(const std::string& from, const std::string& to) const {
  if (renameat(root_.descriptor(), from.c_str(), root_.descriptor(), to.c_str()) != 0) {
    fail_on(errno, "create", to);
  }
}

void Disk::rename_if_there(const std::string& from, const std::string& to) const {
  const int root = root_.descriptor();
  if (renameat(root, from.c_str(), root, to.c_str()) != 0 && errno != ENOENT) {
    fail_on(errno, "create", to);
  }
}

void Disk::remove(const std::string& name) const {
  if (!root_.is_ours()) fail_on(EBADF, "delete", name);
  if (unlinkat(root_.descriptor(), name.c_str(), 0) == 0 || errno == ENOENT) return;
  if (errno != EISDIR) fail_on(errno, "delete", name);
  // One whose maker died before admitting the group is empty, but cannot be listed. And a large
  // value's writer may name a file in it meanwhile.
  while (unlinkat(root_.descriptor(), name.c_str(), AT_REMOVEDIR) != 0 && errno != ENOENT) {
    if (errno != ENOTEMPTY) fail_on(errno, "delete", name);
    for (const std::string& entry : list(name)) remove(join(name, '/', entry));
  }
}

void Disk::admit(const File& file) const {
  if (!give_to(file, group_, 0600, 0660)) fail_on(errno, "set the permissions of a file in", "");
}

void Disk::sync(const File& file, const std::string& name) const {
  if (!file) fail_sync(ENOENT, path_ / name);
  if (despite_signals([&] { return fdatasync(file.descriptor()); }) != 0) {
    const int error_number = errno;
    fail_sync(error_number, path_ / name);
  }
}

void Disk::sync_directory(const std::string& name) const {
  sync_directory_at(root_.descriptor(), name.empty() ? "." : name.c_str(), path_ / name);
}

void Disk::fail_on(int error_number, std::string_view action, const std::string& name) const {
  fail_at(error_number, action, path_ / name);
}

void Disk::fail_damaged(const std::string& name, const std::string& fault) const {
  fail(Errc::damaged, path_ / name, " is damaged: ", fault,
       ". To keep all that can be read, destroy the bus and run `latchbus salvage ", path_.string(),
       "`");
}

}  // namespace latchbus::detail
