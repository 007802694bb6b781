// A list of ids that vector instructions can append to, since it lends out the room past its end.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include <latchbus/types.hpp>

namespace latchbus::detail {

class IdList {
 public:
  /// Gives the end, with so much room after it. `end_at` then says how much was used.
  FilterId* room_for(std::size_t count) {
    if (buffer_.size() - size_ < count) buffer_.resize(2 * (size_ + count));
    return buffer_.data() + size_;
  }
  void end_at(const FilterId* end) noexcept {
    size_ = static_cast<std::size_t>(end - buffer_.data());
  }

  void push_back(FilterId id) {
    *room_for(1) = id;
    ++size_;
  }
  void clear() noexcept { size_ = 0; }
  [[nodiscard]] std::span<FilterId> ids() noexcept { return {buffer_.data(), size_}; }

 private:
  std::vector<FilterId> buffer_;
  std::size_t size_ = 0;
};

}  // namespace latchbus::detail
