#include "residency.hpp"

#include <cerrno>
#include <numeric>

#include "messages.hpp"

namespace latchbus::detail {
namespace {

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

int ResidencyKeeper::extend() noexcept {
  int lock_error = 0;
  std::size_t file = 0;
  for (const auto& [mapping, bytes] : segment_.extents()) {
    const std::size_t from = mapped_[file];
    if (from < bytes) {
      // First, since making a page huge unmaps the small ones that it replaces.
      for (std::size_t page = round_up(from, kHugePageBytes);
           file == 0 && page + kHugePageBytes <= bytes; page += kHugePageBytes) {
        const int error = mapping.prefer_huge_pages(page, page + kHugePageBytes);
        if (error == 0) huge_bytes_ += kHugePageBytes;
        if (error != 0) huge_page_error_ = error;
      }
      mapping.populate(from, bytes);
      mapped_[file] = bytes;
      const int error = locks_ ? mapping.lock(bytes) : 0;
      if (locks_ && error == 0) locked_[file] = bytes;
      if (error != 0) lock_error = error;
    }
    ++file;
  }
  return lock_error;
}

void ResidencyKeeper::establish(bool lock) {
  const std::lock_guard guard(mutex_);
  established_ = true;
  locks_ = lock;
  if (const int error = extend()) {
    fail(Errc::limit, "cannot lock ", in_units(total_of(mapped_)), " of bus ",
         in_quotes(segment_.name()), " in memory: ", std::generic_category().message(error),
         ". Raise the locked memory limit (ulimit -l, LimitMEMLOCK=), or preallocate less");
  }
}

void ResidencyKeeper::keep_up() noexcept {
  const std::lock_guard guard(mutex_);
  if (established_) extend();  // A refusal shows in the report.
}

Residency ResidencyKeeper::report() const {
  const std::lock_guard guard(mutex_);
  return {total_of(mapped_), total_of(locked_), huge_bytes_,
          huge_page_error_ != 0 ? explain_huge_page_error(huge_page_error_) : ""};
}

}  // namespace latchbus::detail
