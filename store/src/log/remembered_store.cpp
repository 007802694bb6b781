#include "log/remembered_store.hpp"

#include <pwd.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>

#include "base/hash.hpp"
#include "base/messages.hpp"
#include "log/catalog.hpp"
#include "log/store_lock.hpp"

namespace latchbus::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kRememberedMagic = "latchbus-store-1";
constexpr std::int64_t kNoGroup = -1;

bool is_own(const fs::path& path) {
  struct stat found{};
  return stat(path.c_str(), &found) == 0 && found.st_uid == geteuid();
}

/// A service may have no `$HOME`, and under `sudo` it may be another user's.
fs::path home_directory() {
  if (const char* home = secure_getenv("HOME"); home != nullptr && is_own(home)) return home;
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> buffer(16384);
  getpwuid_r(geteuid(), &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr && is_own(found->pw_dir) ? found->pw_dir : "";
}

/// One spelling for each place, whether or not it exists.
fs::path resolved(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(path / "", error);
  return ((error ? path : real) / "").lexically_normal().parent_path();
}

/// Empty if this user has no home.
fs::path state_file_of(const BusAddress& bus) {
  const char* const chosen = secure_getenv("XDG_STATE_HOME");
  // The XDG specification says to ignore a relative path.
  const fs::path state =
      chosen != nullptr && *chosen == '/' ? chosen : home_directory() / ".local/state";
  if (!state.is_absolute()) return {};
  const Hash place = hash_of_text(resolved(bus.path).native());
  return state / "latchbus" / join(bus.name, '.', std::hex, place, ".store");
}

dev_t device_of(const fs::path& path) {
  struct stat found{};
  return stat(path.c_str(), &found) == 0 ? found.st_dev : 0;
}

bool is_mount_point(const fs::path& path) {
  const dev_t device = device_of(path);
  return !path.has_relative_path() || (device != 0 && device != device_of(path.parent_path()));
}

fs::path mount_point_of(const fs::path& path) {
  return is_mount_point(path) ? path : mount_point_of(path.parent_path());
}

bool holds_a_store(const fs::path& path) {
  std::error_code error;
  // If we may not look, opening the store gives the better message.
  return fs::exists(path / kStreamsDirectory, error) || error;
}

[[noreturn]] void refuse_remembered(const BusAddress& bus, const fs::path& store,
                                    const std::string& cause_and_remedy) {
  fail(Errc::conflict, "bus ", in_quotes(bus.name), " has its store in ", store, ", but ",
       cause_and_remedy, ". To make the bus forget that store, run `latchbus --bus ", bus.name,
       " destroy`");
}

}  // namespace

std::optional<RememberedStore> RememberedStore::of(const BusAddress& bus) {
  const fs::path name = state_file_of(bus);
  if (!is_own(name)) return std::nullopt;  // Another user must not choose where we write.
  std::ifstream file(name);
  if (!file) fail_system(errno, join("read ", name));
  file.imbue(std::locale::classic());
  RememberedStore store;
  std::string magic;
  fs::path bus_path;
  std::int64_t group = kNoGroup;
  file >> magic >> bus_path >> store.path >> store.mount_point >> group;
  if (!file || magic != kRememberedMagic || !store.path.is_absolute()) {
    fail(Errc::damaged, name, " should say where bus ", in_quotes(bus.name),
         " has its store, but is damaged. Open the bus with its store_dir, which writes it again");
  }
  if (group != kNoGroup) store.group = static_cast<gid_t>(group);
  return store;
}

bool RememberedStore::save(const BusDirectory& bus, const fs::path& store_dir) {
  const fs::path file = state_file_of(bus.address());
  if (file.empty()) return false;
  const std::optional<gid_t> group = bus.group();
  const std::string text =
      join(kRememberedMagic, '\n', resolved(bus.address().path), '\n', store_dir, '\n',
           mount_point_of(resolved(store_dir)), '\n', group ? *group : kNoGroup, '\n');
  // Each writer has its own draft, since several may open the bus at once.
  const std::string draft = join(file.filename().native(), '.', random_identity(), ".new");
  try {
    Disk::make(file.parent_path(), std::nullopt);
    const Disk state(file.parent_path(), std::nullopt);
    if (state.read(file.filename()) != text) state.replace(file.filename(), draft, text);
    return true;
  } catch (const Error&) {
    std::error_code ignored;
    fs::remove(file.parent_path() / draft, ignored);
    return false;
  }
}

bool RememberedStore::forget(const BusAddress& bus) {
  const fs::path file = state_file_of(bus);
  if (!is_own(file)) return false;
  const Disk state(file.parent_path(), std::nullopt);
  state.remove(file.filename());
  state.sync_directory("");
  return true;
}

void RememberedStore::require_mounted(const BusAddress& bus) const {
  if (holds_a_store(path) || is_mount_point(mount_point)) return;
  refuse_remembered(bus, path, join("nothing is mounted at ", mount_point, ". Mount that first"));
}

void RememberedStore::require_available(const BusAddress& bus) const {
  require_mounted(bus);
  if (!holds_a_store(path)) {
    refuse_remembered(bus, path, "that is gone. Restore it, or open the bus with a store_dir");
  }
  const fs::path owner = StoreLock::last_owner(Disk(path, std::nullopt));
  if (!owner.empty() && resolved(owner) != resolved(bus.path)) {
    refuse_remembered(
        bus, path,
        join("the bus in ", owner, " has had it since. To take it back, give it as store_dir"));
  }
}

}  // namespace latchbus::detail
