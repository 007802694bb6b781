#include "heap/slice.hpp"

#include <utility>

namespace latchbus::detail {

Block Slice::allocate_zeroed(std::size_t capacity) const noexcept {
  const Block block = heap_.allocate(capacity);
  if (block) zero_words(heap_.segment().at<std::byte>(block.ref()), capacity);
  return block;
}

Block Slice::take_zeroed(std::size_t bytes) noexcept {
  const std::size_t capacity = Heap::capacity_for(bytes);
  if (prepared_.capacity() == capacity) return std::exchange(prepared_, {});
  if (refused_bytes_ != 0 && capacity >= refused_bytes_) return {};
  if (capacity > bytes_left_) {
    wanted_bytes_ = capacity;
    return {};
  }
  bytes_left_ -= capacity;
  return allocate_zeroed(capacity);
}

void Slice::renew() noexcept {
  steps_left_ = kSteps;
  bytes_left_ = kBytesToClear;
  if (!lacks_block()) return;
  if (prepared_) heap_.free(prepared_);
  prepared_ = allocate_zeroed(wanted_bytes_);
  if (!prepared_) refused_bytes_ = wanted_bytes_;
  wanted_bytes_ = 0;
}

}  // namespace latchbus::detail
