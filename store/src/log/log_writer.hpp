// One process's way of appending to a log. Every call is made under the log's lock, which guards
// this object as well as the slot.
//
// All that can fail is in `reserve`. A holder of the lock may die anywhere: `find_end` needs only
// the slot's `segment` and the files.
#pragma once

#include <memory>
#include <optional>

#include "log/disk_room.hpp"
#include "log/log.hpp"
#include "log/log_segment.hpp"

namespace latchbus::detail {

class Store;

/// The segment must be the active one, and have room.
inline Offset append_to(LogSlot& slot, const LogSegment& segment, const Record& record) noexcept {
  Place place{slot.last.load(kRelaxed) + 1, slot.position.load(kRelaxed)};
  segment.write(place, record);
  slot.position.store(place.position, kRelaxed);
  // [appended] Pairs with the load in `Log::last`: whoever sees the offset can read the record.
  slot.last.store(place.offset - 1, kRelease);
  return place.offset - 1;
}

class LogWriter {
 public:
  LogWriter(Store& store, std::shared_ptr<const Log> log) noexcept
      : store_(store), log_(std::move(log)), slot_(log_->slot()) {}

  [[nodiscard]] const Log& log() const noexcept { return *log_; }

  /// Sees that a record of these sizes can be appended with no error and no signal, or throws.
  void reserve(std::size_t key_bytes, std::size_t value_bytes, RoomFor purpose = RoomFor::value) {
    log_->require_healthy();
    const std::size_t end =
        LogSegment::end_of(slot_.position.load(kRelaxed), key_bytes, value_bytes);
    if (end > ready_ || segment_->first() != slot_.segment.load(kRelaxed)) [[unlikely]]
      make_room(key_bytes, value_bytes, purpose);
  }

  Offset append(const Record& record) noexcept {
    appended_bytes_ += sizeof(RecordHeader) + record.key.size() + record.bytes.size();
    segment_->prefetch_after(slot_.position.load(kRelaxed));
    return append_to(slot_, *segment_, record);
  }

  // A transaction's records are staged, from `end` on, and then appended together.

  [[nodiscard]] Place end() const noexcept {
    return {slot_.last.load(kRelaxed) + 1, slot_.position.load(kRelaxed)};
  }
  void stage(Place& place, const Record& record) noexcept;
  void append_staged(Place last, Place end) const noexcept;
  /// After `find_end`, for those that the dead had staged: all of them, up to that offset, or else
  /// any of them, before that position.
  void finish_staged(Offset last);
  void wipe_staged(std::size_t limit) const noexcept;

  /// Makes the next record the first of a segment.
  void start_segment();
  /// After taking the lock from the dead: counts a record that was whole, and forgets any other.
  void find_end();
  /// Like `reserve`, for a record that the dead had already reserved.
  void open_reserved(std::size_t key_bytes, std::size_t value_bytes) {
    open_active(LogSegment::end_of(slot_.position.load(kRelaxed), key_bytes, value_bytes));
  }
  /// The link that the dead would have appended, for a value that they had put in an extent.
  [[nodiscard]] ExtentLink link_to(std::size_t position,
                                   std::span<const std::byte> value) const noexcept {
    return {position, value.size(), segment_->checksum_of_value(value)};
  }

 private:
  void make_room(std::size_t key_bytes, std::size_t value_bytes, RoomFor purpose);
  void open_active(std::size_t least_mapped_bytes);
  void use(LogSegment segment) noexcept;
  /// Also makes it the active one.
  void switch_to(LogSegment segment) noexcept;

  Store& store_;
  std::shared_ptr<const Log> log_;
  LogSlot& slot_;
  std::optional<LogSegment> segment_;
  std::size_t ready_ = 0;      // Up to here `segment_` is allocated, and its pages are mapped.
  std::size_t requested_ = 0;  // Up to here another thread has been asked to map them.
  std::size_t released_ = 0;   // And up to here to unmap them again.
  bool reads_ahead_ = true;    // Whether the kernel does, for `segment_`.
  std::uint64_t made_room_ns_ = 0;
  std::size_t appended_bytes_ = 0;  // Since then, by this writer.
};

}  // namespace latchbus::detail
