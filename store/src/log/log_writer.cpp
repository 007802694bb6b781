#include "log/log_writer.hpp"

#include <algorithm>
#include <cerrno>

#include "base/messages.hpp"
#include "log/retention.hpp"

namespace latchbus::detail {
namespace {

// A file doubles, within these steps, so that a quiet stream takes little disk.
constexpr std::size_t kLeastGrowthBytes = std::size_t{60} << 10;
constexpr std::size_t kMostGrowthBytes = std::size_t{4} << 20;
/// Mapping pages in runs costs far less than a fault for each.
constexpr std::size_t kReadyAheadBytes = std::size_t{256} << 10;
/// A writer that uses up such a run this soon has more got ready for it, this far ahead.
constexpr std::uint64_t kBusyGapNs = 10'000'000;
constexpr std::size_t kHeadStartBytes = std::size_t{4} << 20;

}  // namespace

void LogWriter::open_active(std::size_t least_mapped_bytes) {
  const Offset active = slot_.segment.load(kRelaxed);
  if (segment_ && segment_->first() == active && segment_->mapped_bytes() >= least_mapped_bytes) {
    return;
  }
  const LogFiles& files = log_->files();
  std::optional<LogSegment> opened = LogSegment::open(files, active, least_mapped_bytes);
  if (!opened) files.disk().fail_damaged(files.segment_name(active), "it was deleted while in use");
  if (!opened->has_valid_header()) opened->fail_damaged({active});
  use(*std::move(opened));
}

void LogWriter::use(LogSegment segment) noexcept {
  store_.note_open_segment(*log_, segment.first());
  segment_ = std::move(segment);
  ready_ = requested_ = released_ = 0;
}

void LogWriter::switch_to(LogSegment segment) noexcept {
  slot_.position.store(sizeof(SegmentHeader), kRelaxed);
  slot_.allocated.store(sizeof(SegmentHeader), kRelaxed);
  slot_.segment.store(segment.first());
  use(std::move(segment));
}

void LogWriter::start_segment() {
  const Offset next = slot_.last.load(kRelaxed) + 1;
  if (next == slot_.segment.load(kRelaxed)) return;
  LogSegment segment = LogSegment::draft(log_->files(), next, slot_.segment_bytes.load());
  segment.publish();  // Dying after this leaves `find_end` to make the switch.
  switch_to(std::move(segment));
}

std::size_t LogWriter::allowance(std::size_t needed, std::size_t wanted) {
  const std::size_t limit = slot_.max_bytes.load();
  if (limit == 0) return wanted;
  const auto room = [&] {
    // A segment's header is written before anything is asked, so there is always room for one.
    return limit - std::min(limit, log_->files().disk_bytes() + sizeof(SegmentHeader));
  };
  if (room() >= wanted) return wanted;
  apply_retention(store_, *log_, wanted + sizeof(SegmentHeader));
  if (const std::size_t left = room(); left >= needed) return std::min(left, wanted);
  return 0;
}

void LogWriter::grow(std::size_t needed, std::size_t wanted, RoomFor purpose) {
  const std::size_t from = slot_.allocated.load(kRelaxed);
  needed = std::max(needed, from);
  std::size_t to = from + allowance(needed - from, std::max(needed, wanted) - from);
  if (to < needed) {
    fail(Errc::full, log_->describe(), " is full: it has ", in_units(slot_.max_bytes.load()),
         " of messages that are not all acknowledged. Let its durables catch up, delete those ",
         "that are not wanted, or raise max_bytes");
  }
  const Disk& disk = log_->files().disk();
  const std::optional<std::size_t> granted =
      grant_room(store_.control(), disk, log_->number(), purpose, needed - from, to - from);
  if (!granted) {
    fail(Errc::full, "cannot extend ", disk.path() / segment_->name(),
         ": the disk is full, but for ",
         "the room that compacting the stored keys needs. Free some room on that disk, erase ",
         "stored keys, or limit what streams keep");
  }
  to = from + *granted;
  int error = segment_->file().grow(from, to);
  if (error != 0 && to != needed) error = segment_->file().grow(from, to = needed);
  if (error != 0) disk.fail_on(error, "extend", segment_->name());
  slot_.allocated.store(to, kRelaxed);
}

void LogWriter::make_room(std::size_t key_bytes, std::size_t value_bytes, RoomFor purpose) {
  if (purpose == RoomFor::value && value_bytes == 0) purpose = RoomFor::erase;
  const auto end_from = [&](std::size_t position) {
    return LogSegment::end_of(position, key_bytes, value_bytes);
  };
  const std::size_t limit = slot_.max_bytes.load();
  if (limit != 0 && end_from(2 * sizeof(SegmentHeader)) > limit) {
    fail(Errc::too_large, log_->describe(), " keeps at most ", in_units(limit),
         ", which is too little for a message of ", in_units(value_bytes), ". Raise max_bytes");
  }
  open_active(0);
  // A segment that was begun under a higher setting ends by the present one.
  const auto present_capacity = [&] {
    return std::min(segment_->capacity(), slot_.segment_bytes.load());
  };
  if (end_from(slot_.position.load(kRelaxed)) > present_capacity()) start_segment();

  const std::size_t position = slot_.position.load(kRelaxed);
  const std::size_t end = end_from(position);
  open_active(end);
  const std::size_t capacity = std::max(end, present_capacity());
  const std::uint64_t now = now_ns();
  // A sync writes a run of pages whole if the kernel has cached it as one. So a log that is synced
  // at each record maps all that it has allocated, page by page, before a reader can.
  const bool syncs_each =
      slot_.syncs_always.load(kRelaxed) != 0 || slot_.group_size.load(kRelaxed) != 0;
  const bool is_busy = !syncs_each && now - std::exchange(made_room_ns_, now) < kBusyGapNs &&
                       ready_ >= kReadyAheadBytes;
  if (syncs_each) segment_->mapping()->prefer_single_pages();

  const std::size_t wanted = std::min(end + (is_busy ? kHeadStartBytes : 0), capacity);
  if (const std::size_t size = slot_.allocated.load(kRelaxed); wanted > size) {
    const std::size_t step =
        std::clamp(size, kLeastGrowthBytes, syncs_each ? kReadyAheadBytes : kMostGrowthBytes);
    grow(end, std::min(round_up(std::max(wanted, size + step), kPageBytes), capacity), purpose);
  }
  const std::size_t usable = std::min(capacity, slot_.allocated.load(kRelaxed));
  const std::size_t ready = std::min(std::max(end, position + kReadyAheadBytes), usable);
  if (is_busy && usable > std::max(ready, requested_)) {
    store_.pages().request(segment_->mapping(), {std::exchange(released_, position), position},
                           {std::max(ready, requested_), usable});
    requested_ = usable;
  }
  if (!segment_->mapping()->prepare_for_writing(std::max(position, ready_), ready)) {
    log_->files().disk().fail_on(EIO, "get a page of", segment_->name());
  }
  // If a record too large for the segment is not appended after all, its room is for no others.
  ready_ = std::min(ready, present_capacity());
}

void LogWriter::find_end() {
  segment_.reset();  // Its one record may be larger than what we have mapped.
  ready_ = requested_ = released_ = 0;
  open_active(0);
  const Offset known = slot_.last.load(kRelaxed);
  Place end = segment_->mark_before(known + 1);
  segment_->read_to_end(end);
  if (end.offset <= known) segment_->fail_damaged(end);
  slot_.position.store(end.position, kRelaxed);
  slot_.allocated.store(segment_->file().size(), kRelaxed);
  slot_.last.store(end.offset - 1, kRelease);  // [appended]
  if (end.offset == segment_->first()) return;
  if (std::optional<LogSegment> next = LogSegment::open(log_->files(), end.offset)) {
    switch_to(*std::move(next));
  }
}

}  // namespace latchbus::detail
