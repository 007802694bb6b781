#include "segment/bus_directory.hpp"

#include <fcntl.h>
#include <grp.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdlib>

#include "base/backoff.hpp"
#include "base/messages.hpp"

namespace latchbus::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "latchbus.";

fs::path parent_or_default(const fs::path& parent) {
  if (!parent.empty()) return parent;
  const char* chosen = secure_getenv("LATCHBUS_DIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/dev/shm";
}

bool is_valid_name(std::string_view name) {
  const auto allowed = [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
           (letter >= '0' && letter <= '9') || letter == '_' || letter == '-' || letter == '.';
  };
  return !name.empty() && name.size() <= kMaxBusNameBytes && name[0] != '.' &&
         std::ranges::all_of(name, allowed);
}

bool is_member_of(gid_t group) { return getegid() == group || group_member(group) != 0; }

/// Only a member can give a directory to a group, so one that is shared with ours is a colleague's.
void require_trusted(const BusAddress& address, const struct stat& found) {
  if ((found.st_mode & S_IWOTH) != 0) {
    fail(Errc::permission, "bus ", in_quotes(address.name), " is refused: anyone may write to ",
         address.path, ". Delete it, and share the bus through a group instead");
  }
  const bool shared_with_us = (found.st_mode & S_IRWXG) == S_IRWXG && is_member_of(found.st_gid);
  if (found.st_uid != geteuid() && !shared_with_us) {
    fail(Errc::permission, "bus ", in_quotes(address.name), " is refused: ", address.path,
         " belongs to uid ", found.st_uid, " and is not shared with a group of uid ", geteuid(),
         ". Use another name, or have it created with a group (init --group)");
  }
}

}  // namespace

BusAddress::BusAddress(std::string_view bus_name, const fs::path& parent)
    : name(bus_name),
      path(fs::absolute(parent_or_default(parent)) / (std::string(kPrefix) + name)) {
  validate_name("bus", name);
}

void validate_name(std::string_view what, std::string_view name) {
  if (is_valid_name(name)) return;
  fail(Errc::invalid_argument, what, " name ", in_quotes(name), " is not 1 to ", kMaxBusNameBytes,
       " letters, digits, '_', '-' and '.', with no '.' first");
}

void fail_damaged(const BusAddress& address, const std::string& fault) {
  fail(Errc::damaged, "bus ", in_quotes(address.name), " in ", address.path, " is damaged: ", fault,
       ". Remove it with `latchbus --bus ", address.name, " destroy`");
}

std::vector<std::string> bus_names(const fs::path& parent) {
  std::vector<std::string> names;
  std::error_code error;
  const fs::directory_iterator entries(parent_or_default(parent), error);
  if (error) fail_system(error.value(), join("list ", parent_or_default(parent)));
  for (const fs::directory_entry& entry : entries) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(kPrefix) || !fs::is_directory(entry.symlink_status(error))) continue;
    // Another user's directory cannot be looked into, but its name is taken all the same.
    const bool made = fs::exists(entry.path() / kSegmentFile, error) || error;
    if (made && is_valid_name(name.substr(kPrefix.size()))) {
      names.push_back(name.substr(kPrefix.size()));
    }
  }
  std::ranges::sort(names);
  return names;
}

std::optional<gid_t> find_group(const std::string& name) {
  if (name.empty()) return std::nullopt;
  group entry{};
  group* found = nullptr;
  std::vector<char> buffer(4096);
  while (getgrnam_r(name.c_str(), &entry, buffer.data(), buffer.size(), &found) == ERANGE) {
    buffer.resize(buffer.size() * 2);
  }
  gid_t number = entry.gr_gid;
  if (found == nullptr) {
    const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), number);
    if (error != std::errc{} || end != name.data() + name.size()) {
      fail(Errc::invalid_argument, "there is no group ", in_quotes(name));
    }
  }
  if (geteuid() != 0 && !is_member_of(number)) {
    fail(Errc::permission, "uid ", geteuid(), " is not a member of group ", in_quotes(name));
  }
  return number;
}

std::optional<BusDirectory> BusDirectory::open(const BusAddress& address) {
  File directory(::open(address.path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  if (!directory && errno == ENOENT) return std::nullopt;
  if (!directory) fail_system(errno, join("open ", address.path));
  const struct stat found = directory.status();
  if (!S_ISDIR(found.st_mode)) {
    fail(Errc::permission, "bus ", in_quotes(address.name), " is refused: ", address.path, " is a ",
         S_ISLNK(found.st_mode) ? "symbolic link" : "file",
         ", not a directory. Delete it, or use another name");
  }
  require_trusted(address, found);
  return BusDirectory(address, std::move(directory));
}

void BusDirectory::make(const BusAddress& address) {
  if (mkdir(address.path.c_str(), 0700) != 0 && errno != EEXIST) {
    fail_system(errno, join("create ", address.path));
  }
}

std::optional<gid_t> BusDirectory::group() const noexcept {
  const struct stat found = directory_.status();
  return (found.st_mode & S_IWGRP) != 0 ? std::optional(found.st_gid) : std::nullopt;
}

void BusDirectory::fail_on(const char* action, const char* name) const {
  const int error_number = errno;
  fail_system(error_number, join(action, ' ', address_.path / name));
}

File BusDirectory::open_file(const char* name) const {
  File file(openat(directory_.descriptor(), name, O_RDWR | O_NOFOLLOW | O_CLOEXEC));
  if (!file && errno != ENOENT) fail_on("open", name);
  return file;
}

File BusDirectory::create_file(const char* name) const {
  unlinkat(directory_.descriptor(), name, 0);
  File file(openat(directory_.descriptor(), name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file && errno != ENOENT) fail_on("create", name);
  return file;
}

void BusDirectory::remove_file(const char* name) const {
  if (unlinkat(directory_.descriptor(), name, 0) != 0 && errno != ENOENT) fail_on("delete", name);
}

void BusDirectory::admit(const File& file) const {
  if (file.status().st_uid != geteuid()) return;  // Its owner has done so.
  const std::optional<gid_t> shared = group();
  if ((shared && fchown(file.descriptor(), static_cast<uid_t>(-1), *shared) != 0) ||
      fchmod(file.descriptor(), shared ? 0660 : 0600) != 0) {
    fail_on("set the permissions of a file in", "");
  }
}

void BusDirectory::share_with(std::optional<gid_t> group) const {
  const int here = directory_.descriptor();
  if ((group && fchownat(here, ".", static_cast<uid_t>(-1), *group, 0) != 0) ||
      fchmodat(here, ".", group ? 02770 : 0700, 0) != 0) {
    fail_on("set the permissions of", "");
  }
}

std::unique_ptr<LockFile> BusDirectory::enter(Duration timeout) const {
  auto locks = std::make_unique<LockFile>(directory_, kLocksFile, O_CREAT);
  if (!locks->file()) {
    if (errno == ENOENT) return nullptr;
    fail_on("open", kLocksFile);
  }
  Backoff backoff(timeout);
  while (const std::optional<int> holder = locks->try_lock_admin()) {
    if (backoff.wait()) continue;
    fail(Errc::busy, "bus ", in_quotes(address_.name), " is being set up or removed by pid ",
         *holder, ", which has not finished. Resume or end that process");
  }
  return locks->file().was_deleted() ? nullptr : std::move(locks);
}

void BusDirectory::erase() const {
  const int here = directory_.descriptor();
  remove_file(kSegmentFile);
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(address_.path, ignored)) {
    const fs::path name = entry.path().filename();
    // A program may keep a directory of its own here, to last as long as the bus.
    if (name != kLocksFile && unlinkat(here, name.c_str(), 0) != 0 && errno == EISDIR) {
      fs::remove_all(entry.path(), ignored);
    }
  }
  // Once this goes the admin lock is free, and a new bus may move in. Then rmdir fails, as it
  // should.
  unlinkat(here, kLocksFile, 0);
  rmdir(address_.path.c_str());
}

}  // namespace latchbus::detail
