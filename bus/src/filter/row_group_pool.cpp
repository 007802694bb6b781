#include "filter/row_group_pool.hpp"

#include <sys/mman.h>

#include <cstring>
#include <new>

#include "base/messages.hpp"
#include "base/pages.hpp"

namespace latchbus::detail {
namespace {

std::size_t lines_for(std::size_t bytes) { return (bytes + kLineBytes - 1) / kLineBytes; }

}  // namespace

RowGroupPool::~RowGroupPool() {
  if (start_ != nullptr) munmap(start_, mapped_bytes_);
}

void RowGroupPool::reserve(std::size_t bytes) {
  bytes += kLineBytes;
  if (bytes <= mapped_bytes_) return;
  constexpr std::size_t kMostBytes = Link::kMaxLines * kLineBytes;
  if (bytes > kMostBytes) {
    fail(Errc::limit, "a filter index's trees cannot pass ", in_units(kMostBytes),
         ". Remove some filters, or use a second index");
  }
  const bool is_huge = huge_page_bytes() != 0 && bytes >= huge_page_bytes();
  const std::size_t unit = is_huge ? huge_page_bytes() : page_bytes();
  bytes = std::min((bytes + (bytes / 2) + unit - 1) / unit * unit, kMostBytes);
  void* const start = start_ == nullptr ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                                               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                                        : mremap(start_, mapped_bytes_, bytes, MREMAP_MAYMOVE);
  if (start == MAP_FAILED) throw std::bad_alloc();
  if (is_huge) madvise(start, bytes, MADV_HUGEPAGE);
  start_ = static_cast<std::byte*>(start);
  mapped_bytes_ = bytes;
}

Link RowGroupPool::add(const RowGroupDraft& draft) {
  const std::size_t lines = lines_for(draft.header.size());
  if (const Link reused = free_by_lines_[lines]; reused.is_group()) {
    free_by_lines_[lines] = (*this)[reused].next;
    return write(reused.line(), lines, draft);
  }
  reserve((used_lines_ + lines) * kLineBytes);
  used_lines_ += lines;
  return write(used_lines_ - lines, lines, draft);
}

Link RowGroupPool::replace(Link old, const RowGroupDraft& draft) {
  const std::size_t capacity_lines = (*this)[old].capacity_lines;
  if (lines_for(draft.header.size()) <= capacity_lines) {
    return write(old.line(), capacity_lines, draft);
  }
  const Link moved = add(draft);
  recycle(old);
  return moved;
}

void RowGroupPool::unlink(Link previous, Link link) noexcept {
  reinterpret_cast<RowGroup*>(start_ + (previous.line() * kLineBytes))->next = (*this)[link].next;
  recycle(link);
}

void RowGroupPool::recycle(Link link) noexcept {
  Link& spares = free_by_lines_[(*this)[link].capacity_lines];
  new (start_ + (link.line() * kLineBytes)) RowGroup{.next = spares};
  spares = link;
}

Link RowGroupPool::write(std::size_t line, std::size_t capacity_lines,
                         const RowGroupDraft& draft) noexcept {
  std::byte* const place = start_ + (line * kLineBytes);
  auto* const group = new (place) RowGroup(draft.header);
  group->capacity_lines = static_cast<std::uint8_t>(capacity_lines);
  std::memcpy(place + sizeof(RowGroup), draft.body.data(), group->size() - sizeof(RowGroup));
  return Link::to_group(line, lines_for(sizeof(RowGroup) + group->strips_size()));
}

}  // namespace latchbus::detail
