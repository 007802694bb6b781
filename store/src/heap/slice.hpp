// How much one hold of the set-up lock may do. Longer work goes a slice at a time, and lets go of
// the lock in between.
//
// Work is counted and not timed, so an operation takes the same path on every run.
#pragma once

#include <algorithm>
#include <cstddef>

#include "heap/heap.hpp"

namespace latchbus::detail {

class Slice {
 public:
  /// A step is about what one key costs: a few cache misses.
  static constexpr std::size_t kSteps = 2048;

  explicit Slice(const Heap& heap) noexcept : heap_(heap) {}
  Slice(const Slice&) = delete;
  Slice& operator=(const Slice&) = delete;
  ~Slice() {
    if (prepared_) heap_.free(prepared_);
  }

  void spend(std::size_t steps = 1) noexcept { steps_left_ -= std::min(steps, steps_left_); }
  [[nodiscard]] bool is_spent() const noexcept { return steps_left_ == 0; }

  /// A block of zeroes. None if the bus has no room, or if clearing it would take too long. In the
  /// second case the slice `lacks_block`, and the next one has it.
  [[nodiscard]] Block take_zeroed(std::size_t bytes) noexcept;
  [[nodiscard]] bool lacks_block() const noexcept { return wanted_bytes_ != 0; }
  [[nodiscard]] bool has_block() const noexcept { return static_cast<bool>(prepared_); }

  /// Without the lock: starts the next slice, and prepares the block that this one lacked.
  void renew() noexcept;
  /// For when room may have been made.
  void forget_refusal() noexcept { refused_bytes_ = 0; }

 private:
  static constexpr std::size_t kBytesToClear = std::size_t{256} << 10;

  [[nodiscard]] Block allocate_zeroed(std::size_t capacity) const noexcept;

  const Heap& heap_;
  std::size_t steps_left_ = kSteps;
  std::size_t bytes_left_ = kBytesToClear;
  std::size_t wanted_bytes_ = 0;
  std::size_t refused_bytes_ = 0;  // The bus had no room for a block this large.
  Block prepared_;
};

}  // namespace latchbus::detail
