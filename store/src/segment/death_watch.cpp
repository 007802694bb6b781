#include "segment/death_watch.hpp"

#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace latchbus::detail {

DeathWatch::DeathWatch(const Segment& segment, const Participants& participants)
    : segment_(segment),
      participants_(participants),
      reports_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {
  const std::filesystem::path path = segment.directory().address().path / kLocksFile;
  if (reports_) inotify_add_watch(reports_.descriptor(), path.c_str(), IN_CLOSE_WRITE);
  // One closing of our own shows that it is the right file, and that its file system reports.
  static_cast<void>(LockFile(segment.directory().file(), kLocksFile, 0));
  if (!take_reports()) reports_.close();
}

bool DeathWatch::take_reports() const noexcept {
  std::array<char, 16 * sizeof(inotify_event)> reports;
  bool has_any = false;
  while (reports_ && read(reports_.descriptor(), reports.data(), reports.size()) > 0)
    has_any = true;
  return has_any;
}

bool DeathWatch::suspects_death() noexcept {
  // Descriptors of inotify all look alike, but a program that has closed ours has closed both.
  if (!reports_ || !segment_.locks().file().is_ours()) return true;
  if (take_reports()) checks_due_ = kChecksForAClosing;
  // In case a dying process was held up for longer than those checks took, test one in turn.
  next_slot_ = (next_slot_ + 1) % participants_.slot_limit();
  const ParticipantId id = participants_.active_in(next_slot_);
  return (id != 0 && !participants_.is_alive(id)) || checks_due_ != 0;
}

void DeathWatch::note_check() noexcept { checks_due_ = std::max(checks_due_ - 1, 0); }

}  // namespace latchbus::detail
