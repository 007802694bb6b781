#include "log/log_segment.hpp"

#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>

#include "base/messages.hpp"

namespace latchbus::detail {
namespace {

void copy_bytes(std::byte* to, std::span<const std::byte> bytes) {
  if (!bytes.empty()) std::memcpy(to, bytes.data(), bytes.size());
}

/// Returns 0 or an `errno`. The kernel locks the file for each call, so each is kept short.
int write_at(const File& file, std::size_t position, std::span<const std::byte> bytes) {
  constexpr std::size_t kMostBytes = std::size_t{256} << 10;
  while (!bytes.empty()) {
    const std::size_t part = std::min(bytes.size(), kMostBytes - position % kMostBytes);
    const ssize_t count =
        pwrite(file.descriptor(), bytes.data(), part, static_cast<off_t>(position));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return count < 0 ? errno : EIO;
    position += static_cast<std::size_t>(count);
    bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
  return 0;
}

}  // namespace

LogSegment::LogSegment(const LogFiles& files, Offset first, File file,
                       std::size_t least_mapped_bytes)
    : files_(&files), first_(first), file_(std::move(file)), size_(file_.size()) {
  const Preamble found = files.preamble_of(file_, name());
  if (size_ >= sizeof(SegmentHeader) && found.first == first) {
    capacity_ = found.capacity;
    mark_shift_ = static_cast<int>(std::bit_width(capacity_ / SegmentHeader::kMarks));
  }
  mapped_bytes_ =
      round_up(std::max({size_, capacity_, least_mapped_bytes, kPageBytes}), kPageBytes);
  mapping_ = std::make_shared<Mapping>(file_, mapped_bytes_);
  base_ = mapping_->base();
}

std::optional<LogSegment> LogSegment::open(const LogFiles& files, Offset first,
                                           std::size_t least_mapped_bytes) {
  File file = files.open_segment(first);
  if (!file) return std::nullopt;
  return LogSegment(files, first, std::move(file), least_mapped_bytes);
}

LogSegment LogSegment::draft(const LogFiles& files, Offset first, std::size_t capacity,
                             std::size_t least_mapped_bytes) {
  const Preamble preamble(files.seed(), first, capacity);
  return {files, first,
          files.disk().create(files.draft_name(), bytes_of(preamble), sizeof(SegmentHeader)),
          least_mapped_bytes};
}

void LogSegment::publish() const { files_->disk().rename(files_->draft_name(), name()); }

LogSegment LogSegment::unnamed(const LogFiles& files, std::size_t capacity,
                               std::size_t least_mapped_bytes) {
  File file = files.disk().create_unnamed(files.directory());
  const Preamble preamble(files.seed(), 0, capacity);
  int error = file.grow(0, sizeof(SegmentHeader));
  if (error == 0) error = write_at(file, 0, bytes_of(preamble));
  if (error != 0) files.disk().fail_on(error, "write a file in", files.directory());
  LogSegment segment(files, 0, std::move(file), least_mapped_bytes);
  segment.mapping()->set_read_ahead(false);
  return segment;
}

void LogSegment::name_provisionally(std::uint64_t ticket) const {
  const std::string name = files_->provisional_name(ticket);
  // The lock tells `LogFiles::settle` that it has a writer.
  if (flock(file_.descriptor(), LOCK_EX) != 0) files_->disk().fail_on(errno, "lock", name);
  files_->disk().link(file_, name);
}

void LogSegment::start_at(Offset first) noexcept {
  first_ = first;
  const Preamble preamble(files_->seed(), first, capacity_);
  std::memcpy(base_, &preamble, sizeof preamble);
}

bool LogSegment::reaches(std::size_t end) noexcept {
  if (end > size_) [[unlikely]]
    size_ = std::min<std::size_t>(file_.size(), mapped_bytes_);
  return end <= size_;
}

const RecordHeader* LogSegment::header_at(Place place) noexcept {
  if (!reaches(place.position + sizeof(RecordHeader))) return nullptr;
  const auto* found = reinterpret_cast<const RecordHeader*>(base_ + place.position);
  const bool plausible = found->offset_low == static_cast<std::uint32_t>(place.offset) &&
                         found->kind >= RecordKind::created && found->kind <= RecordKind::extent &&
                         found->key_bytes <= kMaxKeyBytes &&
                         reaches(end_of(place.position, found->key_bytes, found->value_bytes));
  return plausible ? found : nullptr;
}

std::uint64_t LogSegment::checksum_at(Place place, std::size_t end) const noexcept {
  return checksum_of({base_ + place.position + sizeof(RecordHeader::checksum), base_ + end},
                     files_->seed() + place.offset);
}

const RecordHeader* LogSegment::record_at(Place& place) noexcept {
  const RecordHeader* found = header_at(place);
  while (found != nullptr && found->kind == RecordKind::extent) [[unlikely]] {
    if (found->checksum != checksum_at(place, place.position + sizeof *found)) return nullptr;
    place.position = end_of(place.position, 0, found->value_bytes);
    found = header_at(place);
  }
  return found;
}

bool LogSegment::follow_link(Record& record, std::size_t position) const noexcept {
  ExtentLink link{};
  if (record.bytes.size() != sizeof link) return false;
  std::memcpy(&link, record.bytes.data(), sizeof link);
  if (link.position > position || link.bytes > position - link.position) return false;
  record.bytes = {base_ + link.position, link.bytes};
  record.flags &= ~kLinksToExtent;
  return checksum_of_value(record.bytes) == link.checksum;
}

bool LogSegment::read(Place& place, Record& into) {
  Place own = place;
  const RecordHeader* const found = record_at(own);
  if (found == nullptr) return false;
  const std::size_t value = value_position(own.position, found->key_bytes, found->value_bytes);
  if (found->checksum != checksum_at(own, value + found->value_bytes)) return false;
  into = {found->kind,
          {reinterpret_cast<const char*>(found + 1), found->key_bytes},
          {base_ + value, found->value_bytes},
          found->seq,
          found->time_ns,
          found->wall_ns,
          found->type,
          found->writer,
          found->flags};
  if ((found->flags & kLinksToExtent) != 0 && !follow_link(into, own.position)) return false;
  place = {own.offset + 1, round_up(value + found->value_bytes, 8)};
  return true;
}

bool LogSegment::skip(Place& place) {
  Place own = place;
  const RecordHeader* const found = record_at(own);
  if (found == nullptr) return false;
  place = {own.offset + 1, end_of(own.position, found->key_bytes, found->value_bytes)};
  return true;
}

std::optional<Record> LogSegment::read_to_end(Place& place,
                                              const std::function<void(const Record&)>& visit) {
  std::optional<Record> last;
  // A transaction's records share one time. After a power cut, those of one that was wiped may be
  // back among later ones.
  std::optional<std::uint64_t> shared_time_ns;
  Place next = place;
  for (Record record;
       read(next, record) && record.time_ns == shared_time_ns.value_or(record.time_ns);) {
    if (visit) visit(record);
    shared_time_ns = record.time_ns;
    if ((record.flags & kMoreFollows) != 0) continue;
    shared_time_ns.reset();
    place = next;
    last = record;
  }
  return last;
}

Place LogSegment::mark_before(Offset offset) {
  for (std::size_t index = has_valid_header() ? SegmentHeader::kMarks : 0; index-- > 0;) {
    const std::uint64_t mark = header().marks[index].load(kAcquire);  // [mark]
    const Place place{first_ + (mark >> 32), mark & 0xFFFFFFF8};
    if (place.position < sizeof(SegmentHeader) || place.offset > offset) continue;
    // A mark may have outlasted its record, through a power cut.
    Place past = place;
    if (Record record; read(past, record)) return place;
  }
  return {first_};
}

std::optional<Place> LogSegment::search(Place from, Offset limit) {
  for (std::size_t position = from.position; reaches(position + sizeof(RecordHeader));
       position += 8) {
    const auto& candidate = *reinterpret_cast<const RecordHeader*>(base_ + position);
    const std::uint32_t ahead = candidate.offset_low - static_cast<std::uint32_t>(from.offset);
    const Place place{from.offset + ahead, position};
    Place past = place;
    if (Record record; place.offset < limit && read(past, record)) return place;
  }
  return std::nullopt;
}

void LogSegment::fail_damaged(Place place) const {
  files_->disk().fail_damaged(
      name(), has_valid_header() ? join("record ", place.offset, ", at offset ", place.position,
                                        " of the file, is overwritten or cut short")
                                 : "its header, at offset 0, is overwritten or cut short");
}

void LogSegment::write(Place& place, const Record& record) const noexcept {
  const Place start = place;
  write_unsealed(place, record);
  seal(start);
}

void LogSegment::seal(Place place) const noexcept {
  auto& target = *reinterpret_cast<RecordHeader*>(base_ + place.position);
  const std::size_t end =
      value_position(place.position, target.key_bytes, target.value_bytes) + target.value_bytes;
  // Readers go by the log's `last`. This order is for whoever finds us dead.
  std::atomic_ref(target.checksum).store(checksum_at(place, end), kRelease);
}

void LogSegment::wipe(std::size_t from, std::size_t to) const noexcept {
  if (from < to) std::memset(base_ + from, 0, to - from);
}

void LogSegment::write_unsealed(Place& place, const Record& record) const noexcept {
  auto& target = *reinterpret_cast<RecordHeader*>(base_ + place.position);
  const std::size_t value = value_position(place.position, record.key.size(), record.bytes.size());
  // In whole words, since the checksum's loads cannot be served from several pending stores.
  const auto put = [&](std::size_t offset, std::uint64_t word) {
    std::memcpy(base_ + place.position + offset, &word, sizeof word);
  };
  target.checksum = 0;
  put(offsetof(RecordHeader, offset_low),
      static_cast<std::uint32_t>(place.offset) | record.bytes.size() << 32);
  put(offsetof(RecordHeader, key_bytes),
      record.key.size() | static_cast<std::uint64_t>(record.kind) << 16 |
          std::uint64_t{record.flags} << 24 | std::uint64_t{record.writer} << 32);
  target.seq = record.seq;
  target.time_ns = record.time_ns;
  target.wall_ns = record.wall_ns;
  target.type = record.type;
  copy_bytes(reinterpret_cast<std::byte*>(&target + 1), std::as_bytes(std::span(record.key)));
  copy_bytes(base_ + value, record.bytes);

  const std::size_t end = round_up(value + record.bytes.size(), 8);
  const std::size_t stretch = place.position >> mark_shift_;
  // Where extents take most of the file, few records end in a later stretch than they start.
  const bool is_marked = end >> mark_shift_ != stretch || (record.flags & kLinksToExtent) != 0;
  if (is_marked && stretch < SegmentHeader::kMarks) {
    // [mark] Pairs with the acquire in `mark_before`, which then reads the record.
    header().marks[stretch].store((place.offset - first_) << 32 | place.position, kRelease);
  }
  place = {place.offset + 1, end};
}

void LogSegment::write_extent_header(Place& place, std::size_t value_bytes) const noexcept {
  auto& target = *reinterpret_cast<RecordHeader*>(base_ + place.position);
  target = {};
  target.offset_low = static_cast<std::uint32_t>(place.offset);
  target.value_bytes = static_cast<std::uint32_t>(value_bytes);
  target.kind = RecordKind::extent;
  target.checksum = checksum_at(place, place.position + sizeof target);
  place.position = end_of(place.position, 0, value_bytes);
}

// Through the mapping, the kernel would first fill each page with zeroes, and later unmap it.
void LogSegment::fill_extent(std::size_t position, std::span<const std::byte> value) const {
  const int error = file_.is_ours() ? write_at(file_, position, value) : EBADF;
  if (error != 0) files_->disk().fail_on(error, "write", name());
}

}  // namespace latchbus::detail
