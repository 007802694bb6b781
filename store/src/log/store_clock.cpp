#include "log/store_clock.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <optional>

#include <latchbus/error.hpp>

#include "base/hash.hpp"

namespace latchbus::detail {
namespace {

constexpr const char* kClockDraftFile = "clock.new";
/// The two clocks are slewed alike, so any more than this between readings is a step.
constexpr std::int64_t kLeastStepNs = 100'000'000;

/// The store's clock less the wall clock.
std::int64_t lead_at(const Moment& moment) {
  return static_cast<std::int64_t>(moment.time_ns) - moment.wall_ns;
}

bool was_set_between(const Moment& earlier, const Moment& later) {
  return std::abs(lead_at(later) - lead_at(earlier)) >= kLeastStepNs;
}

struct ClockNote {
  static constexpr std::uint64_t kSeed = 1;

  [[nodiscard]] std::uint64_t sum() const noexcept {
    return checksum_of(bytes_of(*this).first(offsetof(ClockNote, checksum)), kSeed);
  }

  Moment moment;
  /// The lead when the wall clock was last believed. One that a boot finds to have gone back is
  /// not, until it is set: if the next boot has it right again, that must not count as time.
  std::int64_t trusted_lead_ns = 0;
  std::uint64_t checksum = 0;
};
LATCHBUS_PIN_FORMAT(ClockNote, 32);

std::optional<ClockNote> read_note(const Disk& disk) {
  const std::optional<std::string> bytes = disk.read(kClockFile);
  ClockNote note;
  if (!bytes || bytes->size() != sizeof note) return std::nullopt;
  std::memcpy(&note, bytes->data(), sizeof note);
  return note.checksum == note.sum() ? std::optional(note) : std::nullopt;
}

void write_note(const Disk& disk, ClockNote note) {
  note.checksum = note.sum();
  try {
    disk.replace(kClockFile, kClockDraftFile, {reinterpret_cast<const char*>(&note), sizeof note});
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): `follow_wall_clock` tries again.
  }
}

/// What stands in for a note that is missing, or that a newer record disagrees with.
ClockNote note_from(const Moment& record, const std::optional<ClockNote>& outdated) {
  // A writer reads the wall clock last, so one that was held up shows too small a lead, as if that
  // clock had been set forwards. That must not make a clock that has gone back believed.
  const std::int64_t lead = lead_at(record);
  const bool may_be_late = outdated && lead < lead_at(outdated->moment);
  return {record, may_be_late ? std::min(lead, outdated->trusted_lead_ns) : lead};
}

}  // namespace

std::uint64_t resume_clock(const Disk& disk, const Moment& newest, std::int64_t wall_ns) {
  disk.remove(kClockDraftFile);
  const std::optional<ClockNote> found = read_note(disk);
  const bool is_current =
      found && (newest.time_ns <= found->moment.time_ns || !was_set_between(found->moment, newest));
  const ClockNote last = is_current ? *found : note_from(newest, found);

  const auto earliest = static_cast<std::int64_t>(std::max(last.moment.time_ns, newest.time_ns));
  std::int64_t time_ns = wall_ns + last.trusted_lead_ns;
  if (time_ns < earliest) time_ns = std::max(earliest, wall_ns + lead_at(last.moment));
  const Moment now{static_cast<std::uint64_t>(time_ns), wall_ns};
  if (!is_current || was_set_between(last.moment, now))
    write_note(disk, {now, last.trusted_lead_ns});
  return now.time_ns;
}

void follow_wall_clock(const Disk& disk, const Moment& now) {
  const std::optional<ClockNote> found = read_note(disk);
  if (!found || was_set_between(found->moment, now)) write_note(disk, {now, lead_at(now)});
}

}  // namespace latchbus::detail
