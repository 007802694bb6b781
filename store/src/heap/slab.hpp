// A chunk divided into blocks of one size:  | state words | block | block | ...
#pragma once

#include <array>
#include <cstdint>

#include "base/hash.hpp"
#include "heap/block.hpp"
#include "segment/segment.hpp"

namespace latchbus::detail {

struct SizeClass {
  std::uint32_t block_bytes = 0;
  std::uint32_t blocks = 0;
  std::uint32_t first_offset = 0;
};

/// Four sizes to each doubling, each stretched to use what the chunk would have left over.
inline constexpr auto kSizeClasses = [] {
  std::array<SizeClass, 31> classes{};
  std::size_t size = 64;
  for (SizeClass& each : classes) {
    std::size_t blocks = kChunkBytes / size;
    while (round_up(blocks * 8, 64) + blocks * size > kChunkBytes) --blocks;
    const std::size_t first_offset = round_up(blocks * 8, 64);
    size = (kChunkBytes - first_offset) / blocks / 64 * 64;
    each = {static_cast<std::uint32_t>(size), static_cast<std::uint32_t>(blocks),
            static_cast<std::uint32_t>(first_offset)};
    size = round_up(size + size / 7, 64);
  }
  return classes;
}();
static_assert(kSizeClasses.back().blocks == 2);
inline constexpr std::size_t kMaxSlabBlockBytes = kSizeClasses.back().block_bytes;

/// The smallest class that holds a size, by the size in lines of 64 bytes.
inline constexpr auto kClassByLines = [] {
  std::array<std::uint8_t, kMaxSlabBlockBytes / 64 + 1> classes{};
  std::uint8_t index = 0;
  for (std::size_t lines = 0; lines < classes.size(); ++lines) {
    if (kSizeClasses[index].block_bytes < lines * 64) ++index;
    classes[lines] = index;
  }
  return classes;
}();

class Slab {
 public:
  /// The state of a chunk that is a slab. No two get the same salt.
  static BlockState state_for(std::uint32_t size_class, std::uint64_t salt) noexcept {
    return {Role::slab, (salt >> 10) << 6 | size_class};
  }
  static std::uint32_t class_in(BlockState state) noexcept {
    return std::min<std::uint32_t>(state.detail() % 64, kSizeClasses.size() - 1);
  }

  Slab(const Segment& segment, std::uint32_t chunk, BlockState state) noexcept
      : shape_(kSizeClasses[class_in(state)]),
        start_(chunk * kChunkBytes),
        states_(segment.at_offset<Word>(start_)),
        salt_(scramble(state.bits())) {}

  [[nodiscard]] std::uint32_t size() const noexcept { return shape_.blocks; }

  [[nodiscard]] Block operator[](std::uint32_t index) const noexcept {
    const std::size_t offset =
        start_ + shape_.first_offset + std::size_t{index} * shape_.block_bytes;
    return {static_cast<Ref>(offset / kRefBytes), shape_.block_bytes, states_[index], salt_};
  }

  /// No block if none starts there.
  [[nodiscard]] Block find(Ref ref) const noexcept {
    const auto within = static_cast<std::uint32_t>(std::size_t{ref} * kRefBytes - start_);
    const std::uint32_t index = (within - shape_.first_offset) / shape_.block_bytes;
    return index < size() && (*this)[index].ref() == ref ? (*this)[index] : Block{};
  }

  /// Leaves nothing that a stale handle could match.
  void wipe() const noexcept { zero_words(states_, shape_.first_offset); }

 private:
  SizeClass shape_;
  std::size_t start_;
  Word* states_;
  std::uint64_t salt_;
};

}  // namespace latchbus::detail
