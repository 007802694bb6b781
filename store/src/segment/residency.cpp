#include "segment/residency.hpp"

#include <cerrno>
#include <numeric>

#include "base/messages.hpp"
#include "base/pages.hpp"
#include "segment/growth.hpp"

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

void ResidencyKeeper::ask_for_huge_pages(const Mapping& heap, std::size_t from,
                                         std::size_t to) noexcept {
  const std::size_t huge_page = huge_page_bytes();
  const PageRange pages = whole_pages({from, to}, huge_page);
  for (std::size_t at = pages.from; at < pages.to; at += huge_page) {
    const int error = heap.prefer_huge_pages(at, at + huge_page);
    if (error == 0) {
      huge_bytes_ += huge_page;
    } else {
      huge_page_error_ = error;
    }
  }
}

int ResidencyKeeper::map(const Mapping& mapping, bool is_heap, std::size_t from,
                         std::size_t to) noexcept {
  if (from == to) return 0;
  // First, since making a page huge unmaps the small ones that it replaces.
  if (is_heap) ask_for_huge_pages(mapping, from, to);
  mapping.populate(from, to);
  const int error = locks_ ? mapping.lock(from, to) : 0;
  if (locks_ && error == 0) locked_bytes_ += to - from;
  return error;
}

int ResidencyKeeper::extend(Reach reach) noexcept {
  int lock_error = 0;
  const std::array<Segment::Extent, 3> extents = segment_.extents();
  for (std::size_t file = 0; file < extents.size(); ++file) {
    const Mapping& mapping = extents[file].mapping;
    const std::size_t from = mapped_[file];
    std::size_t to = extents[file].bytes;
    if (reach == Reach::one_turn) to = std::min(to, end_of_mapping_turn(from, huge_page_bytes()));
    if (from >= to) continue;
    mapped_[file] = to;
    // Mapping a trimmed chunk would take its memory again.
    const auto is_backed = [&](std::size_t at) {
      return file != 0 ||
             !segment_.chunk(static_cast<std::uint32_t>(at / kChunkBytes)).is_trimmed();
    };
    for (std::size_t start = from; start < to;) {
      std::size_t end = start;
      while (end < to && is_backed(end)) end = std::min(end + kChunkBytes, to);
      if (const int error = map(mapping, file == 0, start, end)) lock_error = error;
      start = end + kChunkBytes;
    }
  }
  return lock_error;
}

void ResidencyKeeper::establish(bool lock) {
  const std::lock_guard guard(mutex_);
  established_ = true;
  locks_ = lock;
  if (const int error = extend(Reach::all)) {
    fail(Errc::limit, "cannot lock ", in_units(total_of(mapped_)), " of bus ",
         in_quotes(segment_.name()), " in memory: ", std::generic_category().message(error),
         ". Raise the locked memory limit (ulimit -l, LimitMEMLOCK=), or preallocate less");
  }
}

bool ResidencyKeeper::keep_up() noexcept {
  const std::lock_guard guard(mutex_);
  const std::size_t before = total_of(mapped_);
  if (established_) extend(Reach::one_turn);  // A refusal shows in the report.
  return total_of(mapped_) != before;
}

std::string ResidencyKeeper::huge_page_refusal() const {
  if (huge_page_error_ != 0) return explain_huge_page_error(huge_page_error_);
  if (!established_ || huge_bytes_ != 0) return "";
  if (huge_page_bytes() == 0) {
    return "the kernel reports no huge pages. They need CONFIG_TRANSPARENT_HUGEPAGE, and /sys "
           "mounted when the program starts";
  }
  return join("the bus has no huge pages, since one takes ", in_units(huge_page_bytes()),
              " on this kernel. Preallocate a multiple of that");
}

Residency ResidencyKeeper::report() const {
  const std::lock_guard guard(mutex_);
  return {total_of(mapped_), locked_bytes_, huge_bytes_, huge_page_refusal()};
}

}  // namespace latchbus::detail
