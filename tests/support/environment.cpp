#include "support/environment.hpp"

#include <grp.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <system_error>

namespace latchbus::test {

namespace fs = std::filesystem;

void must(bool succeeded, const char* call) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), call);
}

int status_of(const std::function<void()>& body) {
  return Child([&](const Channel&) { body(); }).wait();
}

bool permitted(const std::function<void()>& attempt) {
  return status_of([&] {
           try {
             attempt();
           } catch (const std::system_error&) {
             _exit(1);
           }
           _exit(0);
         }) == 0;
}

void await_maintenance_passes(Bus& bus, int count) {
  // Only a maintenance pass erases a value that has expired, and it tells a subscriber that it did.
  bus.configure("timer", {.ttl = std::chrono::milliseconds(1)});
  Subscriber erases = bus.subscribe("timer", {.kinds = Kind::erased});
  for (int pass = 0; pass < count; ++pass) {
    bus.put("timer", "due");
    ASSERT_TRUE(erases.next(kLongWait)) << "no maintenance pass came";
  }
}

Site::Site() { fs::permissions(parent(), fs::perms::all | fs::perms::sticky_bit); }

Bus Site::open(BusOptions options) const {
  options.directory = parent();
  return Bus::open("test", options);
}

bool Site::remove() const { return Bus::remove("test", {.directory = parent()}); }

std::set<std::string> names_in(const fs::path& directory) {
  std::set<std::string> names;
  for (const auto& entry : fs::directory_iterator(directory)) names.insert(entry.path().filename());
  return names;
}

std::size_t committed_bytes(const fs::path& directory) {
  std::size_t bytes = 0;
  for (const auto& entry : fs::directory_iterator(directory)) {
    struct stat found{};
    must(stat(entry.path().c_str(), &found) == 0, "stat");
    bytes += static_cast<std::size_t>(found.st_blocks) * 512;
  }
  return bytes;
}

std::size_t own_memory(const std::string& field) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field + ":")) return std::stoull(line.substr(field.size() + 1)) * kKiB;
  }
  throw std::runtime_error("/proc/self/status has no " + field);
}

void become(uid_t user, const std::vector<gid_t>& groups) {
  must(setgroups(groups.size(), groups.data()) == 0, "setgroups");
  must(setresgid(user, user, user) == 0, "setresgid");
  must(setresuid(user, user, user) == 0, "setresuid");
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // A change of user clears it.
}

bool can_switch_users() {
  return permitted([] { become(kAlice, {kTeam}); });
}

void mount_private_tmpfs(const fs::path& where, std::size_t bytes) {
  must(unshare(CLONE_NEWNS) == 0, "unshare");
  must(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0, "make mounts private");
  const std::string size = "size=" + std::to_string(bytes);
  must(mount("tmpfs", where.c_str(), "tmpfs", 0, size.c_str()) == 0, "mount");
}

rlim_t set_limit(int resource, rlim_t limit) {
  rlimit limits{};
  must(getrlimit(resource, &limits) == 0, "getrlimit");
  const rlim_t before = std::exchange(limits.rlim_cur, std::min(limit, limits.rlim_max));
  must(setrlimit(resource, &limits) == 0, "setrlimit");
  return before;
}

void stay_on_this_core() {
  cpu_set_t here{};
  CPU_SET(sched_getcpu(), &here);
  must(sched_setaffinity(0, sizeof here, &here) == 0, "sched_setaffinity");
}

void install_filter(std::vector<sock_filter> program) {
  const sock_fprog whole{static_cast<unsigned short>(program.size()), program.data()};
  must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "no_new_privs");
  must(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &whole) == 0, "seccomp");
}

bool can_filter_system_calls() {
  return permitted([] { install_filter({BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}); });
}

// To skip an unchanged value, a publisher compares its loan with the key's value under the lock.
// So a page of the loan that cannot be read stops it just there.
void publish_with_interruption(Bus& bus, const std::string& key, std::size_t size,
                               const std::function<void()>& interruption) {
  static const auto page_bytes = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  static std::byte* page = nullptr;
  static const std::function<void()>* pending = nullptr;

  Publisher<> publisher = bus.publisher(key, {.skip_unchanged = true});
  Loan loan = publisher.loan(size);
  std::ranges::fill(loan.bytes(), std::byte{'o'});
  loan.bytes().back() = std::byte{'n'};
  page = &loan.bytes()[size / 2];
  page -= reinterpret_cast<std::uintptr_t>(page) % page_bytes;
  pending = &interruption;
  std::signal(SIGSEGV, [](int) {
    (*pending)();
    mprotect(page, page_bytes, PROT_READ | PROT_WRITE);
  });
  must(mprotect(page, page_bytes, PROT_NONE) == 0, "mprotect");
  publisher.publish(std::move(loan));
  std::signal(SIGSEGV, SIG_DFL);
}

}  // namespace latchbus::test
