// The files of a store that are mapped, as docs/disk-format.md describes them. All are
// little-endian. Whatever changes in place is a single word, which no power cut can tear.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <latchbus/stream_options.hpp>

#include "base/hash.hpp"
#include "base/shared_memory.hpp"

/// Fails the build when a stored struct changes size.
#define LATCHBUS_PIN_FORMAT(Type, size)                                    \
  static_assert(sizeof(Type) == (size) && std::is_standard_layout_v<Type>, \
                "disk format changed: raise kDiskVersion, and migrate")

namespace latchbus::detail {

/// A larger value starts at a multiple of 64 bytes in its file.
inline constexpr std::size_t kMostUnalignedBytes = 96;

inline constexpr std::uint64_t kDiskVersion = 2;
/// Each version so far only adds to the one before, so an older store needs only its number raised.
inline constexpr std::uint64_t kOldestDiskVersion = 1;
inline constexpr std::size_t kPageBytes = 4096;

consteval std::uint64_t magic_of(const char (&letters)[9]) {
  std::uint64_t magic = 0;
  for (int index = 7; index >= 0; --index) magic = magic << 8 | std::uint64_t(letters[index]);
  return magic;
}

/// An offset that only rises, with 16 bits below it that show whether it is whole. Those in one
/// file differ in `Salt`, so that neither can pass for the other.
template <Offset Salt>
class CheckedOffset {
 public:
  static constexpr std::uint64_t pack(Offset offset) noexcept {
    return offset << 16 | scramble(offset + Salt) >> 48;
  }

  [[nodiscard]] Offset load() const noexcept { return word_.load() >> 16; }
  [[nodiscard]] bool is_whole() const noexcept {
    const std::uint64_t word = word_.load();
    return word == pack(word >> 16);
  }
  void raise_to(Offset offset) noexcept { detail::raise_to(word_, pack(offset)); }
  bool replace_if(Offset seen, Offset offset) noexcept {
    return detail::replace_if(word_, pack(seen), pack(offset));
  }
  /// For a file that nobody else is using.
  void reset(Offset offset) noexcept { word_.store(pack(offset)); }

 private:
  Word word_;
};

/// A log's file `state`. Each number is raised only once it is true, so any old copy is true too.
struct LogState {
  static constexpr std::uint64_t kMagic = magic_of("lbstate1");

  std::uint64_t magic;
  CheckedOffset<2> first;   // Earlier records have been given up.
  CheckedOffset<1> synced;  // Records up to here are on the device.
};
LATCHBUS_PIN_FORMAT(LogState, 24);

/// What a segment starts with. Its records follow, one after another, each on a multiple of 8.
struct SegmentHeader {
  static constexpr std::uint64_t kMagic = magic_of("lbsegmt1");
  static constexpr std::size_t kMarks = 508;

  std::uint64_t magic;
  Offset first;
  std::uint64_t capacity;  // Only a first record or transaction may end past this.
  std::uint64_t checksum;
  /// Hints for seeking, spread evenly over the capacity: | offset less `first` | position |.
  std::array<Word, kMarks> marks;
};
LATCHBUS_PIN_FORMAT(SegmentHeader, kPageBytes);

enum class RecordKind : std::uint8_t {
  created = 1,
  updated = 2,
  erased = 3,
  appended = 4,  ///< By `Stream::append`.
  floor = 5,     ///< Among the stored keys: no key that is left out had a number above `seq`.
  gap = 6,       ///< Stands for a record that was lost to damage.
  extent = 7,    ///< No record, but the header of a value that a later record may link to.
};

/// In `RecordHeader::flags`: the record has an `ExtentLink` in place of its value.
inline constexpr std::uint8_t kLinksToExtent = 1;
/// Likewise: the next record is of the same transaction, and this one counts only if that does.
inline constexpr std::uint8_t kMoreFollows = 2;

struct ExtentLink {
  std::uint64_t position;  // Of the value, earlier in the same segment.
  std::uint64_t bytes;
  std::uint64_t checksum;  // Of the value, seeded by the log.
};
LATCHBUS_PIN_FORMAT(ExtentLink, 24);

/// The key follows, and then the value: on a multiple of 64 if it is read in place, or else of 8.
struct RecordHeader {
  std::uint64_t checksum;  // Of all that follows, seeded by the log and the offset. Written last.
  std::uint32_t offset_low;
  std::uint32_t value_bytes;
  std::uint16_t key_bytes;
  RecordKind kind;
  std::uint8_t flags;
  std::uint32_t writer;
  Seq seq;
  std::uint64_t time_ns;  // By the store's clock, which runs on from one boot to the next.
  std::int64_t wall_ns;
  std::uint64_t type;
};
LATCHBUS_PIN_FORMAT(RecordHeader, 56);

/// What a durable's file starts with. A ring of `AckEntry` follows, from the second page, and
/// then a ring of what the latest changes were to.
struct AckHeader {
  static constexpr std::uint64_t kMagic = magic_of("lbacked1");

  std::uint64_t magic;
  Word redelivered;
  Word dead_letters;
  Word lost;
  alignas(128) CheckedOffset<1> floor;  // Every message up to here is settled.
  // The rest means nothing after a reboot.
  alignas(128) Word changes;  // Rises when a message that was passed over may have become free.
  Word stalled_at;            // A consumer waits for the floor to reach this.
};
LATCHBUS_PIN_FORMAT(AckHeader, 384);

struct AckEntry {
  Word state;     // See `AckState`.
  Word deadline;  // | 20 bits that tie it to one state | milliseconds by the store's clock |
};
LATCHBUS_PIN_FORMAT(AckEntry, 16);

}  // namespace latchbus::detail
