// Sorts positions and drops repeats by marking them, which for a scan's many is faster than
// comparing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/shared_memory.hpp"

namespace latchbus::detail {

class PositionSet {
 public:
  void resize(std::size_t positions) {
    words_.resize(positions / 64 + 1);
    summaries_.resize(words_.size() / 64 + 1);
  }

  void insert(std::uint32_t position) noexcept {
    words_[position / 64] |= bit(position);
    summaries_[position / 4096] |= bit(position / 64);
  }

  /// Empties itself into a vector that has room, in rising order.
  void move_into(std::vector<std::size_t>& positions) {
    for (std::uint32_t summary = 0; summary < summaries_.size(); ++summary) {
      if (summaries_[summary] == 0) continue;
      for_each_bit(std::exchange(summaries_[summary], 0), summary * 64, [&](std::uint32_t word) {
        for_each_bit(std::exchange(words_[word], 0), word * 64,
                     [&](std::uint32_t position) { positions.push_back(position); });
      });
    }
  }

 private:
  std::vector<std::uint64_t> words_;
  std::vector<std::uint64_t> summaries_;
};

}  // namespace latchbus::detail
