#include "log/extent.hpp"

#include <algorithm>
#include <cerrno>

#include "log/log_growth.hpp"

namespace latchbus::detail {
namespace {

/// Kept allocated past an extent, so that the small records that follow need not grow the file.
constexpr std::size_t kRoomAfterExtentBytes = std::size_t{256} << 10;
/// A record's header, its key and a link, with room for some records that get in first.
constexpr std::size_t kMappedForRecordBytes = 2 * kPageBytes;

}  // namespace

Extent::Extent(Store& store, std::shared_ptr<const Log> log, std::size_t key_bytes,
               std::span<const std::byte> value, RoomFor purpose) noexcept
    : store_(store),
      log_(std::move(log)),
      slot_(log_->slot()),
      key_bytes_(key_bytes),
      value_(value),
      purpose_(purpose),
      link_{0, value.size(), 0} {}

Extent::~Extent() {
  start_again();
  try {
    close_own_segment();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next listing does it.
  }
}

void Extent::close_own_segment() {
  const bool is_installed = own_ && own_->first() != 0;
  own_.reset();
  const LogFiles& files = log_->files();
  if (const std::uint64_t ticket = std::exchange(ticket_, 0); is_installed) {
    files.rename_provisional();
  } else if (ticket != 0) {
    files.disk().remove(files.provisional_name(ticket));
  }
}

std::size_t Extent::capacity() const noexcept {
  return std::min(segment().capacity(), slot_.segment_bytes.load());
}

std::size_t Extent::end_from(std::size_t position) const noexcept {
  return LogSegment::end_of(LogSegment::end_of(position, 0, value_.size()), key_bytes_,
                            sizeof(ExtentLink));
}

void Extent::start_again() noexcept {
  // [copier] Pairs with the load in `forget_unused_extent`. We write to that place no more.
  if (copier_ != 0) replace_if(slot_.copier, std::exchange(copier_, 0), 0);
  stage_ = Stage::prepared;
}

void Extent::grow_to(std::size_t end) {
  file_bytes_ = segment().file().size();
  const std::size_t most = std::max(end, capacity());
  const std::size_t least_wanted = std::min(end + kRoomAfterExtentBytes, most);
  if (file_bytes_ >= least_wanted) return;
  const std::size_t wanted = round_up(least_wanted + growth_step(file_bytes_), kPageBytes);
  file_bytes_ =
      grow_segment(store_, *log_, segment(), {file_bytes_, end, std::min(wanted, most), purpose_});
}

void Extent::map_for_writing(std::size_t position) const {
  const Mapping& mapping = *segment().mapping();
  const std::size_t end = std::min(position + kMappedForRecordBytes, file_bytes_);
  // The first page has the marks.
  if (!mapping.prepare_for_writing(0, sizeof(SegmentHeader)) ||
      !mapping.prepare_for_writing(position, end)) {
    log_->files().disk().fail_on(EIO, "get a page of", segment().name());
  }
}

// What it reads from the slot may be changing. `claim` and `confirm` look again.
void Extent::prepare(bool wants_own_segment) {
  log_->require_healthy();
  if (is_filled()) return map_for_writing(own_ ? link_.position + link_.bytes : position());
  close_own_segment();
  const std::size_t start = slot_.has_no_record() ? sizeof(SegmentHeader) : position();
  std::size_t end = end_from(start);
  active_ = store_.active_segment(log_, end);
  // A segment is named for its first record, so one that has none cannot be followed by another.
  if (!slot_.has_no_record() && (wants_own_segment || end > capacity())) {
    end = end_from(sizeof(SegmentHeader));
    own_ = LogSegment::unnamed(log_->files(), slot_.segment_bytes.load(), end);
  }
  grow_to(end);
  map_for_writing(own_ ? sizeof(SegmentHeader) : start);
}

ParticipantId Extent::blocker() const noexcept {
  return !is_filled() && slot_.has_no_record() ? slot_.copier.load() : 0;
}

void Extent::claim(ParticipantId self) noexcept {
  if (is_filled()) return;
  if (own_) {
    if (slot_.has_no_record()) return;  // `prepare` gives it up.
    link_.position = LogSegment::extent_position(sizeof(SegmentHeader));
    stage_ = Stage::claimed;
    return;
  }
  slot_.forget_unused_extent();
  Place place{slot_.last.load(kRelaxed) + 1, position()};
  const std::size_t end = end_from(place.position);
  if (active_->first() != slot_.segment.load(kRelaxed) ||
      end > std::min(file_bytes_, active_->mapped_bytes()) ||
      (end > capacity() && !slot_.has_no_record())) {
    return;
  }
  if (slot_.has_no_record()) slot_.copier.store(copier_ = self);
  raise_to(slot_.allocated, file_bytes_);
  link_.position = LogSegment::extent_position(place.position);
  active_->write_extent_header(place, value_.size());
  slot_.position.store(place.position, kRelaxed);
  stage_ = Stage::claimed;
}

void Extent::fill() {
  if (stage_ != Stage::claimed) return;
  link_.checksum = segment().checksum_of_value(value_);
  segment().fill_extent(link_.position, value_);
  if (own_) own_->name_provisionally(ticket_ = random_identity() | 1);
  stage_ = Stage::filled;
}

bool Extent::confirm(LogWriter& writer) {
  if (!is_filled()) return false;
  log_->require_healthy();
  const std::size_t end = LogSegment::end_of(position(), key_bytes_, sizeof(ExtentLink));
  const bool is_usable = own_ ? !slot_.has_no_record()
                              : active_->first() == slot_.segment.load(kRelaxed) &&
                                    (end <= capacity() || slot_.has_no_record());
  if (!is_usable) {
    start_again();
  } else if (!own_ && end > slot_.allocated.load(kRelaxed)) {
    writer.reserve(key_bytes_, sizeof(ExtentLink), purpose_);
    return confirm(writer);  // A lower `segment_bytes` may just have ended the segment.
  }
  return is_usable;
}

bool Extent::install() noexcept {
  if (!own_) return true;
  try {
    log_->files().rename_provisional();  // Only if another writer has just started a segment too.
  } catch (const std::exception&) {
    return false;
  }
  Place place{slot_.last.load(kRelaxed) + 1};
  slot_.provisional.store(ticket_);
  own_->start_at(place.offset);
  // Dying after that leaves `LogWriter::find_end` to make the switch, to an empty segment.
  slot_.switch_to(place.offset);
  own_->write_extent_header(place, value_.size());
  slot_.allocated.store(file_bytes_, kRelaxed);
  slot_.position.store(place.position, kRelaxed);
  return true;
}

Offset Extent::append(const Record& record) const noexcept {
  return append_to(slot_, segment(), record.linked_by(link_));
}

}  // namespace latchbus::detail
