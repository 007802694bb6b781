#include "context/room.hpp"

#include <algorithm>

#include <latchbus/stats.hpp>

namespace latchbus {
namespace detail {
namespace {

constexpr std::size_t kShareOfPage = kChunkBytes / kKeysPerPage;

/// What a block for that many bytes takes of its chunk, or its chunks.
constexpr std::size_t share_for(std::size_t size) {
  if (size > kMaxSlabBlockBytes) return Heap::capacity_for(size);
  return kChunkBytes / kSizeClasses[kClassByLines[(size + 63) / 64]].blocks;
}

}  // namespace

std::size_t occupied_bytes(const Context& bus) {
  std::size_t bytes = kFirstChunk * kChunkBytes;
  bus.cache.heap.for_each_block([&](const Block& block, BlockState state) {
    if (state == Role::key_page) {
      const auto& present = Key::page_in(bus.cache.segment, block.chunk()).present;
      const auto is_set = [](const Flag& flag) { return flag.load(kRelaxed); };
      bytes += kShareOfPage * static_cast<std::size_t>(std::ranges::count_if(present, is_set));
    } else if (state != Role::retired && state != Role::idle) {
      bytes += share_for(block.capacity());
    }
  });
  return bytes;
}

}  // namespace detail

std::size_t footprint_of(std::size_t key_bytes, std::size_t value_bytes) noexcept {
  using namespace detail;
  const bool has_long_name = key_bytes > KeyCell::kShortNameBytes;
  return kShareOfPage + (has_long_name ? share_for(sizeof(KeyExtension) + key_bytes) : 0) +
         (value_bytes > Version::kEmbeddedBytes ? share_for(sizeof(ValueHeader) + value_bytes) : 0);
}

}  // namespace latchbus
