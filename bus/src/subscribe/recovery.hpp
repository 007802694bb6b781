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

  /// The next key to look at, which stays so until `pop`. None if there is none, or if the frame of
  /// that time should go first.
  Progress front(const ProgressTable& table, std::uint64_t frame_time_ns) noexcept {
    for (std::size_t looks = 0; frame_time_ns == kNoFrame || looks < kStretch; ++looks, pop()) {
      const Progress progress = find_entry(table, frame_time_ns);
      if (!progress) break;
      const Key key = table.key_of(progress);
      if (key && key.last_seq() > progress.last_seq()) return progress;
    }
    return {};
  }
  void pop() noexcept { ++cursor_.place; }

 private:
  static constexpr std::size_t kStretch = 256;

  Progress find_entry(const ProgressTable& table, std::uint64_t frame_time_ns) noexcept {
    for (;;) {
      if (const Progress progress = is_running_ ? table.seek(cursor_) : Progress()) return progress;
      is_running_ = false;
      if (!is_requested_ && (deferred_until_ == 0 || frame_time_ns <= deferred_until_)) return {};
      *this = {};
      is_running_ = true;
    }
  }

  bool is_requested_ = false;
  bool is_running_ = false;
  std::uint64_t deferred_until_ = 0;
  ProgressCursor cursor_{};
};

}  // namespace latchbus::detail
