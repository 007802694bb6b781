// One file of a log, mapped. A record is there exactly when its checksum is right, so writing the
// checksum is what appends it. Nothing here trusts the file's contents.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "log/log_files.hpp"

namespace latchbus::detail {

/// Its views are into a segment, or into whatever is about to be appended.
struct Record {
  RecordKind kind = RecordKind::appended;
  std::string_view key{};
  std::span<const std::byte> bytes{};
  Seq seq = 0;
  std::uint64_t time_ns = 0;  ///< By the store's clock.
  std::int64_t wall_ns = 0;
  std::uint64_t type = 0;
  std::uint32_t writer = 0;
  std::uint8_t flags = 0;

  /// What is appended for a value that is in an extent. Reading it gives the whole value again.
  [[nodiscard]] Record linked_by(const ExtentLink& link) const noexcept {
    Record linked = *this;
    linked.bytes = bytes_of(link);
    linked.flags |= kLinksToExtent;
    return linked;
  }
};

/// Where a record is, or would be, in its segment.
struct Place {
  Offset offset = 0;
  std::size_t position = sizeof(SegmentHeader);
};

class LogSegment {
 public:
  /// Empty if there is no such file. It can be read even if its header is not valid.
  static std::optional<LogSegment> open(const LogFiles& files, Offset first,
                                        std::size_t least_mapped_bytes = 0);
  /// An empty one, under the log's draft name. `publish` gives it its own.
  static LogSegment draft(const LogFiles& files, Offset first, std::size_t capacity,
                          std::size_t least_mapped_bytes = 0);
  void publish() const;
  /// An empty one with no name, whose `first` is 0. The next two make it part of the log.
  static LogSegment unnamed(const LogFiles& files, std::size_t capacity,
                            std::size_t least_mapped_bytes);
  void name_provisionally(std::uint64_t ticket) const;
  void start_at(Offset first) noexcept;

  [[nodiscard]] Offset first() const noexcept { return first_; }
  [[nodiscard]] std::string name() const { return files_->segment_name(first_); }
  [[nodiscard]] const File& file() const noexcept { return file_; }
  [[nodiscard]] std::size_t position_of(const void* part) const noexcept {
    return static_cast<std::size_t>(static_cast<const std::byte*>(part) - base_);
  }
  /// Keeps the views of its records good.
  [[nodiscard]] const std::shared_ptr<const Mapping>& mapping() const noexcept { return mapping_; }
  [[nodiscard]] std::size_t mapped_bytes() const noexcept { return mapped_bytes_; }
  [[nodiscard]] bool has_valid_header() const noexcept { return capacity_ != 0; }
  [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }

  // Reading. Each moves `place` past the record that is there, if one is, and any extents before
  // it.

  [[nodiscard]] bool read(Place& place, Record& into);
  /// Reads the header alone, so it may pass a record that is not whole.
  [[nodiscard]] bool skip(Place& place);
  /// Passes every record from `place` on, but for those of a transaction that is not whole, and
  /// gives the last. `visit` is shown each that is read.
  std::optional<Record> read_to_end(Place& place,
                                    const std::function<void(const Record&)>& visit = {});

  /// A place at `offset` or shortly before.
  [[nodiscard]] Place mark_before(Offset offset);
  /// The first whole record at `from.position` or later whose offset is in [from.offset, limit).
  [[nodiscard]] std::optional<Place> search(Place from, Offset limit);
  [[noreturn]] void fail_damaged(Place place) const;

  // Writing.

  /// Where a record of these sizes would end.
  static constexpr std::size_t end_of(std::size_t position, std::size_t key_bytes,
                                      std::size_t value_bytes) noexcept {
    return round_up(value_position(position, key_bytes, value_bytes) + value_bytes, 8);
  }
  /// The file must be long enough. Dying part-way leaves no record.
  void write(Place& place, const Record& record) const noexcept;
  /// The two halves of that. The record is there only once it is sealed.
  void write_unsealed(Place& place, const Record& record) const noexcept;
  void seal(Place place) const noexcept;
  void wipe(std::size_t from, std::size_t to) const noexcept;
  /// What a record of these sizes takes at most, wherever it lies.
  static constexpr std::size_t most_bytes_for(std::size_t key_bytes,
                                              std::size_t value_bytes) noexcept {
    return end_of(0, key_bytes, value_bytes) + (value_bytes > kMostUnalignedBytes ? 64 : 0);
  }

  /// Fetches the lines of a later small record, which the fence after it would otherwise wait for.
  void prefetch_after(std::size_t position) const noexcept {
    constexpr std::size_t kAheadBytes = 1024;
    for (std::size_t line = 0; line < 3; ++line) {
      prefetch_for_writing(base_ + position + kAheadBytes + line * 64);
    }
  }

  /// Where the value lies in an extent that starts there.
  static constexpr std::size_t extent_position(std::size_t position) noexcept {
    return round_up(position + sizeof(RecordHeader), 64);
  }
  /// Moves `place` past the extent, to the same offset.
  void write_extent_header(Place& place, std::size_t value_bytes) const noexcept;
  /// The one kind of writing that needs no lock.
  void fill_extent(std::size_t position, std::span<const std::byte> value) const;
  [[nodiscard]] std::uint64_t checksum_of_value(std::span<const std::byte> value) const noexcept {
    return checksum_of(value, files_->seed());
  }

 private:
  LogSegment(const LogFiles& files, Offset first, File file, std::size_t least_mapped_bytes);

  static constexpr std::size_t value_position(std::size_t position, std::size_t key_bytes,
                                              std::size_t value_bytes) noexcept {
    const std::size_t key_end = position + sizeof(RecordHeader) + key_bytes;
    return value_bytes > kMostUnalignedBytes ? round_up(key_end, 64) : round_up(key_end, 8);
  }
  [[nodiscard]] SegmentHeader& header() const noexcept {
    return *reinterpret_cast<SegmentHeader*>(base_);
  }
  [[nodiscard]] bool reaches(std::size_t end) noexcept;
  /// Null unless the header there could be that record's, and the file holds all of it.
  [[nodiscard]] const RecordHeader* header_at(Place place) noexcept;
  /// The same, for the header that follows any extents. It moves `place` there.
  [[nodiscard]] const RecordHeader* record_at(Place& place) noexcept;
  /// Replaces the record's link with the value. False if that is not whole.
  [[nodiscard]] bool follow_link(Record& record, std::size_t position) const noexcept;
  [[nodiscard]] std::uint64_t checksum_at(Place place, std::size_t end) const noexcept;

  const LogFiles* files_;
  Offset first_;
  File file_;
  std::size_t size_;  // The file is at least this long.
  std::size_t capacity_ = 0;
  std::size_t mapped_bytes_ = 0;
  int mark_shift_ = 0;
  std::shared_ptr<const Mapping> mapping_;
  std::byte* base_ = nullptr;
};

}  // namespace latchbus::detail
