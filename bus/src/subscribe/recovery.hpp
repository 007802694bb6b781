// Finding the keys whose last values will come through no channel, after a loss.
//
// A round goes through all of the subscriber's keys, and picks those whose numbers have moved on.
// It goes a stretch at a time between frames, so neither starves the other.
#pragma once

#include <algorithm>

#include "channel/progress.hpp"

namespace latchbus::detail {

class Recovery {
 public:
  static constexpr std::uint64_t kNoFrame = ~std::uint64_t{0};

  /// Asks for another whole round.
  void request() noexcept { is_requested_ = true; }
  /// The same, once the frames up to that time have been taken. The key that it is for may be among
  /// them, or may not.
  void defer(std::uint64_t time_ns) noexcept {
    deferred_until_ = std::max(deferred_until_, time_ns);
  }

  [[nodiscard]] bool is_idle() const noexcept {
    return !is_running_ && !is_requested_ && deferred_until_ == 0;
  }

  /// The next key to look at, which stays so until `pop`. Null if there is none, or if the frame of
  /// that time should go first.
  Progress* front(const ProgressTable& table, std::uint64_t frame_time_ns) noexcept {
    for (std::size_t looks = 0; frame_time_ns == kNoFrame || looks < kStretch; ++looks, pop()) {
      if (!find_entry(table, frame_time_ns)) return nullptr;
      const std::span<Progress> level = table.level(level_);
      if (index_ + kLead < level.size()) {
        const auto ahead = static_cast<KeyNumber>(level[index_ + kLead].key.load(kRelaxed));
        if (ahead != 0) Key::prefetch_number(table.segment(), ahead);
      }
      Progress& progress = level[index_];
      const Key key = table.key_of(progress);
      if (key && key.cell().seq.load() > progress.last_seq.load(kRelaxed)) return &progress;
    }
    return nullptr;
  }
  void pop() noexcept { ++index_; }

 private:
  static constexpr std::size_t kStretch = 256;
  static constexpr std::size_t kLead = 16;

  bool find_entry(const ProgressTable& table, std::uint64_t frame_time_ns) noexcept {
    while (!is_running_ || index_ == table.level(level_).size()) {
      if (is_running_) {
        is_running_ = !table.level(++level_).empty();
      } else if (is_requested_ || (deferred_until_ != 0 && frame_time_ns > deferred_until_)) {
        *this = {};
        is_running_ = true;
      } else {
        return false;
      }
      index_ = 0;
    }
    return true;
  }

  bool is_requested_ = false;
  bool is_running_ = false;
  std::uint64_t deferred_until_ = 0;
  std::uint32_t level_ = 0;
  std::size_t index_ = 0;
};

}  // namespace latchbus::detail
