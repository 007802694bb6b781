#include "log/log_writer.hpp"

#include <algorithm>
#include <cerrno>

#include "base/messages.hpp"
#include "log/log_growth.hpp"
#include "log/store.hpp"

namespace latchbus::detail {
namespace {

/// Mapping pages in runs costs far less than a fault for each.
constexpr std::size_t kReadyAheadBytes = std::size_t{256} << 10;
/// A writer that uses up such a run this soon has more got ready for it, this far ahead. Each
/// page that is ready when a sync comes interrupts the writer, so more would be slower.
constexpr std::uint64_t kBusyGapNs = 10'000'000;
constexpr std::size_t kHeadStartBytes = std::size_t{2} << 20;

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
  reads_ahead_ = true;
  ready_ = requested_ = released_ = 0;
}

void LogWriter::switch_to(LogSegment segment) noexcept {
  slot_.switch_to(segment.first());
  use(std::move(segment));
}

void LogWriter::start_segment() {
  if (slot_.has_no_record()) return;
  const Offset next = slot_.last.load(kRelaxed) + 1;
  LogSegment segment = LogSegment::draft(log_->files(), next, slot_.segment_bytes.load());
  segment.publish();  // Dying after this leaves `find_end` to make the switch.
  switch_to(std::move(segment));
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
  slot_.forget_unused_extent();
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
  // Beside large values most pages go to their extents, so a writer maps by what it has used.
  const std::size_t used = std::exchange(appended_bytes_, 0);
  const std::size_t ahead = syncs_each || made_room_ns_ == 0
                                ? kReadyAheadBytes
                                : std::clamp(4 * used, 2 * kPageBytes, kReadyAheadBytes);
  const bool is_busy = !syncs_each && now - made_room_ns_ < kBusyGapNs && ahead == kReadyAheadBytes;
  made_room_ns_ = now;
  // Reading ahead zeroes megabytes at once, which only a busy writer gains by.
  if (std::exchange(reads_ahead_, is_busy) != is_busy) segment_->mapping()->set_read_ahead(is_busy);

  const std::size_t wanted = std::min(end + (is_busy ? kHeadStartBytes : 0), capacity);
  if (const std::size_t size = slot_.allocated.load(kRelaxed); wanted > size) {
    const std::size_t step = growth_step(syncs_each ? std::min(size, kReadyAheadBytes) : size);
    const std::size_t most =
        std::min(round_up(std::max(wanted, size + step), kPageBytes), capacity);
    slot_.allocated.store(grow_segment(store_, *log_, *segment_, {size, end, most, purpose}),
                          kRelaxed);
  }
  const std::size_t usable = std::min(capacity, slot_.allocated.load(kRelaxed));
  const std::size_t ready = std::min(std::max(end, position + ahead), usable);
  const std::size_t head_start = std::min(position + kHeadStartBytes, usable);
  if (is_busy && requested_ < position + kHeadStartBytes / 2 && ready < head_start) {
    store_.pages().request(segment_->mapping(), {std::exchange(released_, position), position},
                           {std::max(ready, requested_), head_start});
    requested_ = head_start;
  }
  if (!segment_->mapping()->prepare_for_writing(std::max(position, ready_), ready)) {
    log_->files().disk().fail_on(EIO, "get a page of", segment_->name());
  }
  // If a record too large for the segment is not appended after all, its room is for no others.
  ready_ = std::min(ready, present_capacity());
}

void LogWriter::stage(Place& place, const Record& record) noexcept {
  appended_bytes_ += sizeof(RecordHeader) + record.key.size() + record.bytes.size();
  const Place start = place;
  segment_->write_unsealed(place, record);
  if ((record.flags & kMoreFollows) != 0) segment_->seal(start);
}

void LogWriter::append_staged(Place last, Place end) const noexcept {
  segment_->seal(last);
  slot_.position.store(end.position, kRelaxed);
  slot_.last.store(last.offset, kRelease);  // [appended]
}

void LogWriter::finish_staged(Offset last) {
  Place place = end();
  for (Place next = place; next.offset <= last;) {
    place = next;
    if (!segment_->skip(next)) segment_->fail_damaged(place);
  }
  segment_->seal(place);
  find_end();
}

// Or one that stays whole past the log's end could be taken for a later record.
void LogWriter::wipe_staged(std::size_t limit) const noexcept {
  segment_->wipe(end().position, std::min(limit, slot_.allocated.load(kRelaxed)));
}

void LogWriter::find_end() {
  segment_.reset();  // Its one record may be larger than what we have mapped.
  ready_ = requested_ = released_ = 0;
  open_active(0);
  const Offset known = slot_.last.load(kRelaxed);
  Place end = segment_->mark_before(known + 1);
  segment_->read_to_end(end);
  if (end.offset <= known) segment_->fail_damaged(end);
  raise_to(slot_.position, end.position);  // Extents of the living may follow the last record.
  slot_.allocated.store(segment_->file().size(), kRelaxed);
  slot_.last.store(end.offset - 1, kRelease);  // [appended]
  if (end.offset == segment_->first()) return;
  if (std::optional<LogSegment> next = LogSegment::open(log_->files(), end.offset)) {
    switch_to(*std::move(next));
  }
}

}  // namespace latchbus::detail
