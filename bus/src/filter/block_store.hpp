// A forest's blocks, in one mapping. Each event reads hundreds of them from all over it, so a large
// one asks for huge pages.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "filter/block.hpp"

namespace latchbus::detail {

class BlockStore {
 public:
  BlockStore() = default;
  BlockStore(const BlockStore&) = delete;
  BlockStore& operator=(const BlockStore&) = delete;
  ~BlockStore();

  /// This and `add` may move every block.
  void reserve(std::size_t bytes);
  Link add(const BlockDraft& draft);
  /// In place if it fits.
  [[nodiscard]] Link replace(Link old, const BlockDraft& draft);
  /// Always in place, so the link stays good.
  void shrink(Link link, const BlockDraft& draft) noexcept {
    write(link.line(), (*this)[link].capacity_lines, draft);
  }
  /// Takes a block out of its chain, in which it follows `previous`.
  void unlink(Link previous, Link link) noexcept;

  const Block& operator[](Link link) const noexcept {
    return *reinterpret_cast<const Block*>(start_ + (link.line() * kLineBytes));
  }
  [[nodiscard]] std::uint32_t offset_of(const void* inside) const noexcept {
    return static_cast<std::uint32_t>(static_cast<const std::byte*>(inside) - start_);
  }
  [[nodiscard]] FilterId id_at(std::uint32_t offset) const noexcept {
    FilterId id = 0;
    std::memcpy(&id, start_ + offset, sizeof id);
    return id;
  }

  /// Starts to fetch the block's strips. Unless it is inlined, g++ takes it to do nothing.
  [[gnu::always_inline]] void prefetch(Link link) const noexcept {
    const std::byte* const block = start_ + (link.line() * kLineBytes);
    for (std::size_t line = 0; line < link.strip_lines(); ++line) {
      // Into the second level, which can wait for more lines at once than the first.
      __builtin_prefetch(block + (line * kLineBytes), 0, 2);
    }
  }
  [[nodiscard]] std::size_t bytes() const noexcept { return used_lines_ * kLineBytes; }

 private:
  static constexpr std::size_t kMostLines = (sizeof(BlockDraft) + kLineBytes - 1) / kLineBytes;

  void recycle(Link link) noexcept;
  Link write(std::size_t line, std::size_t capacity_lines, const BlockDraft& draft) noexcept;

  std::byte* start_ = nullptr;
  std::size_t mapped_bytes_ = 0;
  std::size_t used_lines_ = 1;  ///< Vectors may reach a line before a block, and a line after.
  std::array<Link, kMostLines + 1> free_by_lines_{};  ///< Chained through `Block::next`.
};

}  // namespace latchbus::detail
