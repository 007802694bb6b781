#include "log/log_growth.hpp"

#include "base/messages.hpp"
#include "log/retention.hpp"
#include "log/store.hpp"

namespace latchbus::detail {
namespace {

/// How many bytes the files may grow by, if that is at least `needed`.
std::size_t allowance(Store& store, const Log& log, std::size_t needed, std::size_t wanted) {
  const std::size_t limit = log.slot().max_bytes.load();
  if (limit == 0) return wanted;
  const auto room = [&] {
    // A segment's header is written before anything is asked, so there is always room for one.
    return limit - std::min(limit, log.files().disk_bytes() + sizeof(SegmentHeader));
  };
  if (room() >= wanted) return wanted;
  apply_retention(store, log, wanted + sizeof(SegmentHeader));
  if (const std::size_t left = room(); left >= needed) return std::min(left, wanted);
  return 0;
}

}  // namespace

std::size_t grow_segment(Store& store, const Log& log, const LogSegment& segment, Growth growth) {
  const std::size_t from = growth.from;
  const std::size_t needed = std::max(growth.needed, from);
  // The header of a segment with no name is not among the stream's files yet.
  const std::size_t unlisted = segment.first() == 0 ? from : 0;
  const std::size_t allowed = allowance(store, log, needed - from + unlisted,
                                        std::max(needed, growth.wanted) - from + unlisted);
  std::size_t to = from + allowed - unlisted;
  if (to < needed) {
    fail(Errc::full, log.describe(), " is full: it has ", in_units(log.slot().max_bytes.load()),
         " of messages that are not all acknowledged. Let its durables catch up, delete those ",
         "that are not wanted, or raise max_bytes");
  }
  const Disk& disk = log.files().disk();
  const std::optional<std::size_t> granted =
      grant_room(store.control(), disk, log.number(), growth.purpose, needed - from, to - from);
  if (!granted) {
    fail(Errc::full, "cannot extend ", disk.path() / segment.name(), ": the disk is full, but for ",
         "the room that compacting the stored keys needs. Free some room on that disk, erase ",
         "stored keys, or limit what streams keep");
  }
  to = from + *granted;
  int error = segment.file().grow(from, to);
  if (error != 0 && to != needed) error = segment.file().grow(from, to = needed);
  if (error != 0) disk.fail_on(error, "extend", segment.name());
  return to;
}

}  // namespace latchbus::detail
