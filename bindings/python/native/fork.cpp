#include "fork.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <unordered_set>
#include <utility>
#include <vector>

namespace latchbus::python {
namespace {

/// Whole pages of a bus.
struct Run {
  std::uintptr_t start = 0;
  std::uintptr_t end = 0;
  void* copy = nullptr;

  [[nodiscard]] void* address() const noexcept { return reinterpret_cast<void*>(start); }
  [[nodiscard]] std::size_t size() const noexcept { return end - start; }
};

/// Never destroyed, since values may outlive the statics of a program that embeds Python.
std::unordered_set<const CopiedOnFork*>& members() {
  static auto* const set = new std::unordered_set<const CopiedOnFork*>;
  return *set;
}

std::uint64_t generation = 0;
/// For each thread, since another's fork may come between this one's hooks.
thread_local std::vector<Run> copies;

/// Small values share pages, and each page is given once.
std::vector<Run> runs_in_use() {
  const auto page = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
  std::vector<Run> pieces;
  pieces.reserve(members().size());
  for (const CopiedOnFork* member : members()) {
    const auto start = reinterpret_cast<std::uintptr_t>(member->bytes().data());
    pieces.push_back(
        {start / page * page, (start + member->bytes().size() + page - 1) / page * page});
  }
  std::ranges::sort(pieces, {}, &Run::start);

  std::vector<Run> runs;
  for (const Run& piece : pieces) {
    if (runs.empty() || piece.start > runs.back().end) runs.push_back(piece);
    runs.back().end = std::max(runs.back().end, piece.end);
  }
  return runs;
}

[[noreturn]] void throw_uncopied() {
  throw std::system_error(errno, std::generic_category(),
                          "cannot give a forked child its own copy of values and loans, so it must "
                          "not use those that it inherits");
}

}  // namespace

CopiedOnFork::CopiedOnFork(std::span<const std::byte> bytes) : bytes_(bytes) {
  if (!bytes_.empty()) members().insert(this);
}

CopiedOnFork::~CopiedOnFork() {
  if (!bytes_.empty()) members().erase(this);
}

std::uint64_t fork_generation() noexcept { return generation; }

void before_fork() {
  for (Run run : runs_in_use()) {
    run.copy = mmap(nullptr, run.size(), PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (run.copy == MAP_FAILED) throw_uncopied();
    std::memcpy(run.copy, run.address(), run.size());
    copies.push_back(run);
  }
}

void after_fork_in_parent() noexcept {
  for (const Run& run : std::exchange(copies, {})) munmap(run.copy, run.size());
}

void after_fork_in_child() {
  ++generation;
  for (const Run& run : std::exchange(copies, {})) {
    if (mremap(run.copy, run.size(), run.size(), MREMAP_MAYMOVE | MREMAP_FIXED, run.address()) ==
        MAP_FAILED) {
      throw_uncopied();
    }
  }
  members().clear();  // They are private memory now, which further forks copy by themselves.
}

}  // namespace latchbus::python
