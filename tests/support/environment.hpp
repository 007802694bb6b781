// The surroundings that a program may find itself in: other users, containers, limits and filters.
//
// Whatever changes the calling process is meant for a child, and throws if the kernel refuses.
#pragma once

#include <linux/filter.h>
#include <sys/resource.h>
#include <sys/types.h>

#include <cstddef>
#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "support/child.hpp"
#include "support/scratch_bus.hpp"
#include "support/torture.hpp"

namespace latchbus::test {

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define LATCHBUS_SANITIZED 1
#else
#define LATCHBUS_SANITIZED 0
#endif
inline constexpr bool kSanitized = LATCHBUS_SANITIZED != 0;

/// Attaches in the child of a process that has a housekeeping thread.
inline Bus open_in_child(const ScratchBus& bus) {
  BusOptions options = bus.options();
  options.housekeeping_thread = kThreadsAfterFork;
  return Bus::open(ScratchBus::kName, options);
}

/// Throws with `errno` unless a system call succeeded.
void must(bool succeeded, const char* call);

/// Runs `body` in a child, and returns what `Child::wait` does.
int status_of(const std::function<void()>& body);
/// Whether `attempt` gets through without throwing, tried in a child.
bool permitted(const std::function<void()>& attempt);

/// Returns once the housekeeping has come round that many times.
void await_maintenance_passes(Bus& bus, int count);

/// A place for a bus named "test", for a test that does the opening itself. Like /dev/shm, it is
/// open to all users.
class Site {
 public:
  Site();

  [[nodiscard]] const std::filesystem::path& parent() const { return directory_.path(); }
  [[nodiscard]] std::filesystem::path path() const { return parent() / "latchbus.test"; }
  // NOLINTNEXTLINE(modernize-use-nodiscard): opening is often all that a test wants.
  Bus open(BusOptions options = {}) const;
  [[nodiscard]] bool remove() const;

 private:
  ScratchDirectory directory_;
};

std::set<std::string> names_in(const std::filesystem::path& directory);
/// The memory that the files in a directory really take.
std::size_t committed_bytes(const std::filesystem::path& directory);
/// A figure in kB from /proc/self/status, such as "VmSize", in bytes.
std::size_t own_memory(const std::string& field);

// Numbers that no account is likely to have. None is made for them.
inline constexpr uid_t kAlice = 61001;
inline constexpr uid_t kBob = 61002;
inline constexpr uid_t kStranger = 61003;
inline constexpr gid_t kTeam = 61100;

/// Takes that uid, the gid of the same number, and these further groups, for good.
void become(uid_t user, const std::vector<gid_t>& groups = {});
bool can_switch_users();

/// Gives this process mounts of its own, and among them a new tmpfs.
void mount_private_tmpfs(const std::filesystem::path& where, std::size_t bytes);

/// Sets the soft limit alone, so that it can be raised again. Returns what it was.
rlim_t set_limit(int resource, rlim_t limit);

/// For a tracer and its child. They take turns, which is faster on one core than across two.
void stay_on_this_core();

/// Puts the calling thread under a seccomp program.
void install_filter(std::vector<sock_filter> program);
bool can_filter_system_calls();

/// Publishes to a key that holds `size` bytes of 'o', and calls `interruption` when it has the
/// key's lock and has not yet committed.
void publish_with_interruption(Bus& bus, const std::string& key, std::size_t size,
                               const std::function<void()>& interruption);

}  // namespace latchbus::test
