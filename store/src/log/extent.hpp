// A large value on its way into one log, which is copied while others go on appending.
//
// Under the log's lock the writer claims an extent of the active segment. It fills that with no
// lock, and then takes the lock again to append a small record that links to it. An extent has no
// offset. So a writer that stops or dies meanwhile holds up no reader and no sync, and leaves no
// gap: only bytes that nothing links to.
//
// A record links only within its segment. A value that does not fit in the active one goes into a
// file of its own, which becomes the next segment when the record is appended.
#pragma once

#include <memory>
#include <optional>

#include "log/disk_room.hpp"
#include "log/store.hpp"

namespace latchbus::detail {

class Extent {
 public:
  /// Copying any less under the lock takes about as long as a page fault.
  static constexpr std::size_t kLeastBytes = (std::size_t{16} << 10) + 1;

  /// A value that takes most of a stream needs all else dropped, which only the lock can ensure.
  static bool suits(const LogSlot& slot, std::size_t value_bytes) noexcept {
    const std::size_t limit = slot.max_bytes.load();
    return limit == 0 || value_bytes <= limit / 2;
  }

  Extent(Store& store, std::shared_ptr<const Log> log, std::size_t key_bytes,
         std::span<const std::byte> value, RoomFor purpose) noexcept;
  Extent(const Extent&) = delete;
  Extent& operator=(const Extent&) = delete;
  /// With no lock.
  ~Extent();

  [[nodiscard]] const Log& log() const noexcept { return *log_; }
  [[nodiscard]] bool is_filled() const noexcept { return stage_ == Stage::filled; }
  [[nodiscard]] const ExtentLink& link() const noexcept { return link_; }

  // With no lock. These throw if the disk or the stream has no room.

  /// Gets ready for the next turn with the lock, so that it needs no system call and no page fault.
  /// A segment of its own is the one place that nobody else can spoil.
  void prepare(bool wants_own_segment);
  /// Copies the value, if its place has been claimed.
  void fill();

  // Under the log's lock.

  /// Whether it is filled, and its record can be appended now. If others have ended its segment
  /// meanwhile, it starts again.
  [[nodiscard]] bool confirm(LogWriter& writer);
  /// Whoever must finish before `claim`, or 0. See `LogSlot::copier`.
  [[nodiscard]] ParticipantId blocker() const noexcept;
  /// Does nothing if others have used up the room since `prepare`.
  void claim(ParticipantId self) noexcept;
  /// After `confirm`: makes its own segment, if it has one, the active one. False if it cannot.
  [[nodiscard]] bool install() noexcept;
  /// After `install`. The record has the whole value.
  Offset append(const Record& record) const noexcept;

 private:
  enum class Stage : std::uint8_t { prepared, claimed, filled };

  [[nodiscard]] const LogSegment& segment() const noexcept { return own_ ? *own_ : *active_; }
  [[nodiscard]] std::size_t position() const noexcept { return slot_.position.load(kRelaxed); }
  [[nodiscard]] std::size_t capacity() const noexcept;
  /// Where its record would end, were the extent to start there and the record to follow at once.
  [[nodiscard]] std::size_t end_from(std::size_t position) const noexcept;
  void grow_to(std::size_t end);
  void map_for_writing(std::size_t position) const;
  void start_again() noexcept;
  /// Leaves its own segment, if it has one, with its final name or else with none.
  void close_own_segment();

  Store& store_;
  std::shared_ptr<const Log> log_;
  LogSlot& slot_;
  std::size_t key_bytes_;
  std::span<const std::byte> value_;
  RoomFor purpose_;

  Stage stage_ = Stage::prepared;
  std::shared_ptr<const LogSegment> active_;
  std::optional<LogSegment> own_;
  std::uint64_t ticket_ = 0;    // Of that one's provisional name, once it has any.
  std::size_t file_bytes_ = 0;  // The segment's file is at least this long.
  ParticipantId copier_ = 0;    // What we stored in the slot's.
  ExtentLink link_{};
};

}  // namespace latchbus::detail
