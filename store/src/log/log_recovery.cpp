#include "log/log_recovery.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/messages.hpp"

namespace latchbus::detail {
namespace {

/// Cuts the segment at `end`, so that no record from before the power cut can turn up after the
/// new ones, and syncs it.
void seal(const LogFiles& files, const LogSegment& segment, std::size_t unsynced, std::size_t end) {
  const Disk& disk = files.disk();
  int error = ftruncate(segment.file().descriptor(), static_cast<off_t>(end)) != 0 ? errno : 0;
  if (error == 0) error = segment.file().grow(unsynced, end);
  if (error != 0) disk.fail_on(error, "recover", segment.name());
  // After a failed sync, the kernel takes pages for written that are not. So they are dirtied anew.
  volatile std::byte* const bytes = segment.mapping()->base();
  for (std::size_t at = unsynced; at < end; at = round_up(at + 1, kPageBytes)) {
    const std::byte same = bytes[at];
    bytes[at] = same;
  }
  disk.sync(segment.file(), segment.name());
}

LogEnd start_afresh(const LogFiles& files, Offset first, std::size_t segment_bytes) {
  const LogSegment segment = LogSegment::draft(files, first, segment_bytes);
  files.disk().sync(segment.file(), files.draft_name());
  segment.publish();
  return {first, {first}, {}};
}

/// Empty if the log has neither a synced record to keep, nor a way to its first one.
std::optional<LogEnd> follow_tail(const LogFiles& files, Offset first, Offset synced) {
  std::optional<LogSegment> segment =
      LogSegment::open(files, segment_holding(files.segments(), std::max(first, synced)));
  if (!segment && synced >= first) {
    files.disk().fail_damaged(files.directory(), join("no file has record ", synced));
  }

  std::optional<LogEnd> end;
  while (segment) {
    // Only a synced record's mark is known to follow whole records, and whole headers of extents.
    Place place = segment->mark_before(synced);
    std::size_t unsynced = end || place.offset == segment->first() ? 0 : place.position;
    const std::optional<Record> last = segment->read_to_end(place, [&](const Record& record) {
      unsynced = std::min(unsynced, segment->position_of(record.bytes.data()));  // In an extent.
    });
    if (place.offset <= synced || !segment->has_valid_header()) {
      if (!end && synced >= first) segment->fail_damaged(place);
      break;
    }
    const Moment earlier = end ? end->newest : Moment{};
    end = {segment->first(), place, last ? Moment{last->time_ns, last->wall_ns} : earlier};
    seal(files, *segment, unsynced, place.position);
    if (!last) break;
    segment = LogSegment::open(files, place.offset);
  }
  return end;
}

}  // namespace

void create_log(const Disk& disk, const Catalog& catalog, const StoredLog& log) {
  disk.remove(log.directory());
  disk.make_directory(log.directory());
  LogFiles::write_state(disk, log, 1, 0);
  start_afresh(LogFiles(disk, catalog, log), 1, *log.options.segment_bytes);
  disk.sync_directory(kStreamsDirectory);
}

LogEnd recover_log(const LogFiles& files, std::size_t segment_bytes) {
  LogState& state = files.state();
  const Offset first = state.first.load();
  // Records are synced before they are given up, though the file may show the later fact alone.
  const Offset synced = std::max(state.synced.load(), first - 1);
  const std::optional<LogEnd> found = follow_tail(files, first, synced);
  const LogEnd end = found ? *found : start_afresh(files, first, segment_bytes);

  const Disk& disk = files.disk();
  disk.remove(files.draft_name());
  for (const Offset each : files.segments()) {
    if (each > end.segment) disk.remove(files.segment_name(each));
  }
  disk.sync_directory(files.directory());
  state.synced.raise_to(end.place.offset - 1);
  files.sync_state();
  files.remove_segments_before(first, end.segment);
  return end;
}

}  // namespace latchbus::detail
