// Tells when a liveness check could find something, so that a large bus need not keep making them.
//
// A participant's lock goes when its lock file is closed, and inotify reports each such closing.
#pragma once

#include "segment/participants.hpp"

namespace latchbus::detail {

class DeathWatch {
 public:
  DeathWatch(const Segment& segment, const Participants& participants);

  /// Always true if the kernel will not report.
  [[nodiscard]] bool suspects_death() noexcept;
  /// For a liveness check that is about to start.
  void note_check() noexcept;

 private:
  /// The kernel reports a closing just before it releases the lock, so one check may come too soon.
  static constexpr int kChecksForAClosing = 2;

  [[nodiscard]] bool take_reports() const noexcept;

  const Segment& segment_;
  const Participants& participants_;
  File reports_;
  int checks_due_ = kChecksForAClosing;
  std::uint32_t next_slot_ = 0;
};

}  // namespace latchbus::detail
