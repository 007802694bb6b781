#include "segment/residency.hpp"

#include <cerrno>
#include <numeric>

#include "base/messages.hpp"

namespace latchbus::detail {
namespace {

/// A maintenance pass has deaths to notice too.
constexpr std::size_t kMostBytesATurn = 8 * kHugePageBytes;

std::size_t total_of(const std::array<std::size_t, 3>& sizes) {
  return std::reduce(sizes.begin(), sizes.end());
}

std::string explain_huge_page_error(int error) {
  if (error == EINVAL) {
    return "the kernel gives this mapping no huge pages. They need Linux 6.1, a bus on tmpfs, "
           "transparent_hugepage/shmem_enabled other than 'deny', and no PR_SET_THP_DISABLE";
  }
  return join("the kernel had no huge page to give: ", std::generic_category().message(error),
              ". Free some memory, or preallocate sooner after boot");
}

}  // namespace

void ResidencyKeeper::ask_for_huge_pages(const Mapping& heap, std::size_t from,
                                         std::size_t to) noexcept {
  for (from = round_up(from, kHugePageBytes); from + kHugePageBytes <= to; from += kHugePageBytes) {
    const int error = heap.prefer_huge_pages(from, from + kHugePageBytes);
    if (error == 0) {
      huge_bytes_ += kHugePageBytes;
    } else {
      huge_page_error_ = error;
    }
  }
}

int ResidencyKeeper::extend(std::size_t most_bytes) noexcept {
  int lock_error = 0;
  const std::array<Segment::Extent, 3> extents = segment_.extents();
  for (std::size_t file = 0; file < extents.size(); ++file) {
    const Mapping& mapping = extents[file].mapping;
    const std::size_t from = mapped_[file];
    const std::size_t to = std::min(extents[file].bytes, from + most_bytes);
    if (from >= to) continue;
    // First, since making a page huge unmaps the small ones that it replaces.
    if (file == 0) ask_for_huge_pages(mapping, from, to);
    mapping.populate(from, to);
    mapped_[file] = to;
    if (!locks_) continue;
    if (const int error = mapping.lock(from, to)) {
      lock_error = error;
    } else {
      locked_bytes_ += to - from;
    }
  }
  return lock_error;
}

void ResidencyKeeper::establish(bool lock) {
  const std::lock_guard guard(mutex_);
  established_ = true;
  locks_ = lock;
  if (const int error = extend(kMaxCapacityBytes)) {
    fail(Errc::limit, "cannot lock ", in_units(total_of(mapped_)), " of bus ",
         in_quotes(segment_.name()), " in memory: ", std::generic_category().message(error),
         ". Raise the locked memory limit (ulimit -l, LimitMEMLOCK=), or preallocate less");
  }
}

bool ResidencyKeeper::keep_up() noexcept {
  const std::lock_guard guard(mutex_);
  const std::size_t before = total_of(mapped_);
  if (established_) extend(kMostBytesATurn);  // A refusal shows in the report.
  return total_of(mapped_) != before;
}

Residency ResidencyKeeper::report() const {
  const std::lock_guard guard(mutex_);
  return {total_of(mapped_), locked_bytes_, huge_bytes_,
          huge_page_error_ != 0 ? explain_huge_page_error(huge_page_error_) : ""};
}

}  // namespace latchbus::detail
