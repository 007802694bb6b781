#include "faults/interposition.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <ctime>
#include <filesystem>

namespace latchbus::test {
namespace {

constinit std::atomic<const FileHook::Before*> current_hook = nullptr;
constinit thread_local bool is_in_hook = false;
constinit std::atomic<std::time_t> wall_error = 0;
constinit std::atomic<std::time_t> monotonic_error = 0;
constinit std::atomic<std::time_t> boot_error = 0;

/// If not, `errno` says why.
bool may_go_ahead(const FileCall& call) {
  const FileHook::Before* const before = current_hook;
  if (before == nullptr || is_in_hook) return true;
  is_in_hook = true;
  const int error = (*before)(call);
  is_in_hook = false;
  errno = error;
  return error == 0;
}

/// The C library's function of that name.
template <auto& ours>
auto* original(const char* name) {
  static auto* const found = reinterpret_cast<decltype(&ours)>(dlsym(RTLD_NEXT, name));
  return found;
}

template <auto& ours>
auto pass_on(const char* name, const FileCall& call, auto... arguments) {
  return may_go_ahead(call) ? original<ours>(name)(arguments...) : -1;
}

}  // namespace

std::string FileCall::synced_path() const {
  if (synced_descriptor < 0) return "";
  return std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(synced_descriptor));
}

ino_t FileCall::synced_inode() const {
  struct stat found{};
  fstat(synced_descriptor, &found);
  return found.st_ino;
}

FileHook::FileHook(Before before)
    : before_(std::move(before)), outer_(current_hook.exchange(&before_)) {}
FileHook::~FileHook() { current_hook = outer_; }

void set_clock_errors(ClockErrors errors) {
  wall_error = errors.wall.count();
  monotonic_error = errors.monotonic.count();
  boot_error = (errors.monotonic + errors.suspended).count();
}

}  // namespace latchbus::test

using namespace latchbus::test;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved.
extern "C" {

int fsync(int file) { return pass_on<fsync>("fsync", {file}, file); }
int fdatasync(int file) { return pass_on<fdatasync>("fdatasync", {file}, file); }

ssize_t write(int file, const void* bytes, std::size_t size) {
  return pass_on<write>("write", {}, file, bytes, size);
}
ssize_t pwrite(int file, const void* bytes, std::size_t size, off_t at) {
  return pass_on<pwrite>("pwrite", {}, file, bytes, size, at);
}
int fallocate(int file, int mode, off_t at, off_t size) {
  return pass_on<fallocate>("fallocate", {}, file, mode, at, size);
}
int ftruncate(int file, off_t size) noexcept {
  return pass_on<ftruncate>("ftruncate", {}, file, size);
}

int openat(int directory, const char* name, int flags, ...) {
  const bool creates = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
  if (!creates) return original<openat>("openat")(directory, name, flags);
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = va_arg(rest, mode_t);
  va_end(rest);
  return pass_on<openat>("openat", {}, directory, name, flags, mode);
}
int mkdir(const char* path, mode_t mode) noexcept {
  return pass_on<mkdir>("mkdir", {}, path, mode);
}
int mkdirat(int directory, const char* name, mode_t mode) noexcept {
  return pass_on<mkdirat>("mkdirat", {}, directory, name, mode);
}
int linkat(int directory, const char* name, int new_directory, const char* new_name,
           int flags) noexcept {
  return pass_on<linkat>("linkat", {}, directory, name, new_directory, new_name, flags);
}
int renameat(int directory, const char* name, int new_directory, const char* new_name) noexcept {
  return pass_on<renameat>("renameat", {}, directory, name, new_directory, new_name);
}
int unlinkat(int directory, const char* name, int flags) noexcept {
  return pass_on<unlinkat>("unlinkat", {}, directory, name, flags);
}

int clock_gettime(clockid_t clock, timespec* now) noexcept {
  const int result = original<clock_gettime>("clock_gettime")(clock, now);
  if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE) now->tv_sec += wall_error;
  if (clock == CLOCK_MONOTONIC) now->tv_sec += monotonic_error;
  if (clock == CLOCK_BOOTTIME) now->tv_sec += boot_error;
  return result;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
