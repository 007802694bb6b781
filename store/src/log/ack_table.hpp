// The state of each message of a durable: a ring of words, by offset, in a mapped file.
//
// Every change is one compare-exchange, so consumers share it with no lock, and no death can undo
// an acknowledgement. Each word says which lap of the ring it speaks of, and "settled" stays true
// for ever. So whatever mixture of old and new pages a power cut leaves, it settles nothing
// wrongly.
#pragma once

#include <algorithm>
#include <bit>
#include <span>
#include <string>
#include <vector>

#include "log/disk.hpp"
#include "log/disk_format.hpp"
#include "segment/layout.hpp"

namespace latchbus::detail {

/// | lap: 20 | holder: 31 | deliveries: 11 | phase: 2 |
///
/// A settled message has a seal made from its offset in place of a holder. Without the right one it
/// counts as returned, so damage can repeat a message but cannot lose one.
class AckState {
 public:
  enum Phase : std::uint8_t {
    kFresh = 0,
    kHeld = 1,  ///< Until a deadline. With no holder, it was given back with a delay.
    kReturned = 2,
    kSettled = 3,
  };

  /// `word` is what the ring has now, which is news only if it is of this lap.
  constexpr AckState(std::uint64_t word, Offset offset, std::uint64_t lap) noexcept
      : word_(word), lap_(lap << kLapShift), seal_(scramble(offset) >> 33 | 1) {}

  [[nodiscard]] constexpr std::uint64_t word() const noexcept { return word_; }
  [[nodiscard]] constexpr Phase phase() const noexcept {
    return is_said_to_be_settled() && middle() != seal_ ? kReturned : static_cast<Phase>(own() % 4);
  }
  [[nodiscard]] constexpr std::uint32_t deliveries() const noexcept {
    return own() >> 2 & kMaxDeliveries;
  }
  [[nodiscard]] constexpr ParticipantId holder() const noexcept {
    return is_said_to_be_settled() ? 0 : middle();
  }

  [[nodiscard]] constexpr AckState then(Phase phase, ParticipantId holder,
                                        std::uint32_t deliveries) const noexcept {
    AckState next = *this;
    next.word_ = lap_ | std::uint64_t{phase == kSettled ? seal_ : holder} << 13 |
                 std::min(deliveries, kMaxDeliveries) << 2 | phase;
    return next;
  }
  [[nodiscard]] constexpr AckState then(Phase phase) const noexcept {
    return then(phase, 0, deliveries());
  }

 private:
  static constexpr int kLapShift = 44;
  static_assert(kMaxDeliveries == 2047);

  [[nodiscard]] constexpr std::uint64_t own() const noexcept {
    return (word_ ^ lap_) >> kLapShift == 0 ? word_ : 0;
  }

  [[nodiscard]] constexpr std::uint32_t middle() const noexcept { return own() >> 13 & 0x7FFFFFFF; }
  [[nodiscard]] constexpr bool is_said_to_be_settled() const noexcept {
    return own() % 4 == kSettled;
  }

  std::uint64_t word_;
  std::uint64_t lap_;
  std::uint32_t seal_;
};

class AckTable {
 public:
  /// Throws `Errc::damaged` if the file is missing or overwritten.
  AckTable(const Disk& disk, const std::string& name, std::size_t max_pending);
  /// Makes the file, with everything up to `floor` settled, so that it lasts.
  static void create(const Disk& disk, const std::string& name, std::size_t max_pending,
                     Offset floor);

  [[nodiscard]] AckHeader& header() const noexcept {
    return *reinterpret_cast<AckHeader*>(mapping_.base());
  }
  [[nodiscard]] Offset floor() const noexcept { return header().floor.load(); }
  /// Nothing past this may be handed out or settled yet.
  [[nodiscard]] Offset window_end() const noexcept { return floor() + max_pending_; }

  /// For an offset within the window or before it.
  [[nodiscard]] AckState state_of(Offset offset) const noexcept {
    const AckState found = in_ring(offset);
    // The floor is read second: a word is reused only once the floor has passed its offset.
    return offset <= floor() ? found.then(AckState::kSettled) : found;
  }
  [[nodiscard]] bool change(Offset offset, AckState seen, AckState next) const noexcept {
    return replace_if(entry(offset).state, seen.word(), next.word());
  }
  /// Moves the floor over whatever is settled.
  void raise_floor() const noexcept;

  // A deadline is tied to a state. Each of these writes only on behalf of `seen`, or a process
  // that was held up could overwrite the deadline of a later state.

  /// `tied` is `seen` itself, or the state that giving it back with a delay is about to give it.
  void set_deadline(Offset offset, AckState seen, AckState tied,
                    std::uint64_t time_ms) const noexcept;
  /// Leaves one that is being given back.
  void extend_deadline(Offset offset, AckState seen, std::uint64_t time_ms) const noexcept;
  /// If its holder has not yet set one, and perhaps never will, it gets `otherwise_ms`.
  [[nodiscard]] std::uint64_t deadline_of(Offset offset, AckState seen,
                                          std::uint64_t otherwise_ms) const noexcept;

  /// Stands for an offset, where any message may have changed.
  static constexpr Offset kAnyOffset = 0;
  /// Tells consumers that a message which they have passed may have become free.
  void note_change(Offset offset) const noexcept;
  /// What the change with that number was to. `kAnyOffset` if that is not known, or no longer.
  [[nodiscard]] Offset changed_by(std::uint64_t number) const noexcept;

  struct Tally {
    std::uint64_t settled = 0;
    std::uint64_t handed_out = 0;  ///< And not settled.
  };
  /// Of the offsets after `floor`, up to `last`.
  [[nodiscard]] Tally tally(Offset floor, Offset last) const noexcept;

  /// The file's words, the floor no later than the ring. It settles nothing that was not settled.
  [[nodiscard]] std::vector<std::uint64_t> copy() const;

  /// With nobody else using it: forgets its holders, and all past the log's last record, whose
  /// offsets will be given to new messages. The caller then syncs the file.
  void recover(Offset last) const noexcept;

 private:
  static constexpr int kTimeBits = 44;

  /// Never small, so that a lap's number is very long in coming round again.
  static constexpr std::size_t ring_size(std::size_t max_pending) noexcept {
    return std::max<std::size_t>(std::bit_ceil(max_pending), 4096);
  }
  /// A consumer that falls this far behind looks at all that is pending. So it does that at a cost
  /// of no more than eight looks for each change.
  static constexpr std::size_t changes_kept(std::size_t max_pending) noexcept {
    return ring_size(max_pending) / 8;
  }
  /// What outlasts a reboot. Whoever opens the file adds the ring of changes, if it lacks that.
  static constexpr std::size_t lasting_bytes(std::size_t max_pending) noexcept {
    return kPageBytes + ring_size(max_pending) * sizeof(AckEntry);
  }
  static constexpr std::size_t file_bytes(std::size_t max_pending) noexcept {
    return lasting_bytes(max_pending) + changes_kept(max_pending) * sizeof(Word);
  }
  static constexpr std::uint64_t tie(AckState held, std::uint64_t time_ms) noexcept {
    return (scramble(held.word()) >> kTimeBits | 1) << kTimeBits | time_ms;
  }
  static constexpr bool is_tied(std::uint64_t deadline, AckState held) noexcept {
    return deadline == tie(held, deadline % (std::uint64_t{1} << kTimeBits));
  }
  static File open_whole(const Disk& disk, const std::string& name, std::size_t max_pending);

  [[nodiscard]] std::span<Word> changes() const noexcept {
    return {reinterpret_cast<Word*>(mapping_.base() + lasting_bytes(max_pending_)),
            changes_kept(max_pending_)};
  }
  [[nodiscard]] AckEntry& entry(Offset offset) const noexcept {
    const std::size_t place = offset & ((std::size_t{1} << ring_bits_) - 1);
    return reinterpret_cast<AckEntry*>(mapping_.base() + kPageBytes)[place];
  }
  [[nodiscard]] AckState in_ring(Offset offset) const noexcept {
    return {entry(offset).state.load(), offset, offset >> ring_bits_};
  }

  Mapping mapping_;
  std::size_t max_pending_;
  int ring_bits_;
};

}  // namespace latchbus::detail
