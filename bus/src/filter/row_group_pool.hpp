// A forest's row groups, in one mapping. Each event reads hundreds of them from all over it, so a
// large one asks for huge pages.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "filter/row_group.hpp"

namespace latchbus::detail {

class RowGroupPool {
 public:
  RowGroupPool() = default;
  RowGroupPool(const RowGroupPool&) = delete;
  RowGroupPool& operator=(const RowGroupPool&) = delete;
  ~RowGroupPool();

  /// This and `add` may move every group.
  void reserve(std::size_t bytes);
  Link add(const RowGroupDraft& draft);
  /// In place if it fits.
  [[nodiscard]] Link replace(Link old, const RowGroupDraft& draft);
  /// Always in place, so the link stays good.
  void shrink(Link link, const RowGroupDraft& draft) noexcept {
    write(link.line(), (*this)[link].capacity_lines, draft);
  }
  /// Takes a group out of its chain, in which it follows `previous`.
  void unlink(Link previous, Link link) noexcept;

  const RowGroup& operator[](Link link) const noexcept {
    return *reinterpret_cast<const RowGroup*>(start_ + (link.line() * kLineBytes));
  }
  [[nodiscard]] std::uint32_t offset_of(const void* inside) const noexcept {
    return static_cast<std::uint32_t>(static_cast<const std::byte*>(inside) - start_);
  }
  [[nodiscard]] FilterId id_at(std::uint32_t offset) const noexcept {
    FilterId id = 0;
    std::memcpy(&id, start_ + offset, sizeof id);
    return id;
  }

  /// Starts to fetch the group's strips. Unless it is inlined, g++ takes it to do nothing.
  [[gnu::always_inline]] void prefetch(Link link) const noexcept {
    const std::byte* const group = start_ + (link.line() * kLineBytes);
    for (std::size_t line = 0; line < link.strip_lines(); ++line) {
      // Into the second level, which can wait for more lines at once than the first.
      __builtin_prefetch(group + (line * kLineBytes), 0, 2);
    }
  }
  [[nodiscard]] std::size_t bytes() const noexcept { return used_lines_ * kLineBytes; }

 private:
  static constexpr std::size_t kMostLines = (sizeof(RowGroupDraft) + kLineBytes - 1) / kLineBytes;

  void recycle(Link link) noexcept;
  Link write(std::size_t line, std::size_t capacity_lines, const RowGroupDraft& draft) noexcept;

  std::byte* start_ = nullptr;
  std::size_t mapped_bytes_ = 0;
  std::size_t used_lines_ = 1;  ///< Vectors may reach a line before a group, and a line after.
  std::array<Link, kMostLines + 1> free_by_lines_{};  ///< Chained through `RowGroup::next`.
};

}  // namespace latchbus::detail
