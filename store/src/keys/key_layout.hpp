// Keys as they lie in the segment. A page of them is one chunk:
//
//   | 320 cells | 320 stamps | 8 stamps of its parts | 320 routes | 3 x 320 flags |
//
// A key's number is its chunk and its place there, so finding its cell takes no table.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "segment/layout.hpp"

namespace latchbus::detail {

using KeyNumber = std::uint32_t;  // Never 0, since the first chunks are the header's.
using TypeId = std::uint16_t;     // A place in `Header::types`. 0 stands for bytes.

inline constexpr std::uint32_t kKeysPerPage = 320;
inline constexpr std::uint32_t kKeysPerPart = 40;
inline constexpr std::uint32_t kPlaceBits = 9;

constexpr std::uint32_t chunk_of(KeyNumber number) noexcept { return number >> kPlaceBits; }
constexpr std::uint32_t place_of(KeyNumber number) noexcept { return number % (1U << kPlaceBits); }
constexpr KeyNumber key_number(std::uint32_t chunk, std::uint32_t place) noexcept {
  return chunk << kPlaceBits | place;
}

enum class Form : std::uint8_t {
  absent = 0,    ///< Erased, or never written.
  embedded = 1,  ///< The bytes are in `data`.
  copied = 2,    ///< In a block that readers copy and never hold, so it can be reused at once.
  held = 3,      ///< In a block that readers hold in place.
};

/// One version of a value, less its number. Shared copies go through `load_words`.
struct Version {
  static constexpr std::size_t kEmbeddedBytes = 32;

  std::uint64_t time_ns;  // Rises with each version of a key, and each publish of a thread.
  ParticipantId writer;
  TypeId type;
  std::uint8_t embedded_size : 6;
  bool if_absent : 1;    // It was written only because the key had no value, as a default is.
  bool is_lossless : 1;  // It went into a channel that drops nothing.
  Form form;
  std::array<std::uint64_t, kEmbeddedBytes / 8> data;  // Or see `place_in`.

  [[nodiscard]] bool present() const noexcept { return form != Form::absent; }
  /// False for what a key has before its first version, which is no erase.
  [[nodiscard]] bool was_written() const noexcept { return time_ns != 0; }
  [[nodiscard]] Ref block() const noexcept {
    return form >= Form::copied ? static_cast<Ref>(data[0]) : 0;
  }
  [[nodiscard]] std::size_t size() const noexcept {
    return form >= Form::copied ? static_cast<std::size_t>(data[0] >> 32) : embedded_size;
  }
  /// What holding it keeps from others, which is what quotas count.
  [[nodiscard]] std::size_t footprint() const noexcept { return form == Form::held ? data[2] : 0; }
  static constexpr Form form_for(std::size_t size) noexcept {
    if (size <= kEmbeddedBytes) return Form::embedded;
    return size <= kMaxCopiedBytes ? Form::copied : Form::held;
  }
  static constexpr std::uint64_t description(ParticipantId by, TypeId as, bool lossless) noexcept {
    return by | std::uint64_t{as} << 32 | std::uint64_t{lossless} << 55;
  }
  void describe(ParticipantId by, TypeId as, std::size_t size, Form stored) noexcept {
    describe(description(by, as, false), size, stored);
  }
  /// Sets the second word by one store, since a load cannot be served from several pending ones.
  void describe(std::uint64_t common, std::size_t size, Form stored) noexcept {
    const std::uint64_t word =
        common | (size & 0x3F) << 48 | static_cast<std::uint64_t>(stored) << 56;
    std::memcpy(reinterpret_cast<std::byte*>(this) + offsetof(Version, writer), &word, sizeof word);
  }
  /// Whole words are taken without a call, and can stay in registers.
  void embed(const std::byte* bytes, std::size_t size) noexcept {
#pragma GCC unroll 4
    for (std::size_t word = 0; word < data.size(); ++word) {
      data[word] = word_from(bytes, size, word * 8);
    }
  }
  void place_in(Ref block, std::size_t size, std::size_t capacity) noexcept {
    data[0] = size << 32 | block;
    data[2] = capacity;
  }

  // These two are for a version in the bus. [moved] A reader copies the bytes or takes a hazard
  // pointer, and then asks. A mover stores the new place, and then retires the old one.
  [[nodiscard]] bool is_still_at(Ref block) const noexcept {
    std::atomic_thread_fence(kAcquire);  // [overwrite]
    return block == 0 || static_cast<Ref>(__atomic_load_n(data.data(), __ATOMIC_SEQ_CST)) == block;
  }
  void move_to(Ref block) noexcept {
    __atomic_store_n(data.data(), size() << 32 | block, __ATOMIC_SEQ_CST);
  }
};
LATCHBUS_PIN_LAYOUT(Version, 48);

/// What a value's block starts with. The bytes follow, and never change once it is linked.
struct alignas(64) ValueHeader {
  Word filler;  // The heap's: see `Filler`.
  Word hash;    // 0 until someone has hashed the bytes.
  Word seq;
  Word time_ns;
  // The rest is for a `held` value, whose frames refer to it.
  Word seal;  // [seal] A subscriber takes a hazard pointer, and then reads this. Whoever reclaims
              // the block clears this, and then looks for hazard pointers.
  std::array<std::atomic<Ref>, 2>
      channels;            // That have such a frame. The second is for latecomers.
  std::atomic<Ref> frame;  // The first of them.

  static std::uint64_t seal_for(Seq seq, std::uint64_t time_ns) noexcept {
    return scramble(time_ns + (seq << 40)) | 1;
  }
  [[nodiscard]] bool is_sealed() const noexcept {
    return seal.load(kRelaxed) == seal_for(seq.load(kRelaxed), time_ns.load(kRelaxed));
  }
  /// With no hash, the first reader that asks makes one.
  void fill(const std::byte* source, std::size_t size, Hash known) noexcept {
    // [overwrite] Pairs with the fence in `Key::is_current`: a reader still copying the block's
    // last value that sees any of these bytes also sees that it is no longer current.
    std::atomic_thread_fence(kRelease);
    copy_bytes(bytes(), source, size);
    hash.store(known, kRelaxed);
  }
  [[nodiscard]] std::byte* bytes() noexcept { return reinterpret_cast<std::byte*>(this + 1); }
};
LATCHBUS_PIN_LAYOUT(ValueHeader, 64);

/// Fields that name no writer are written under the key's lock.
struct alignas(64) KeyCell {
  static constexpr std::size_t kShortNameBytes = 40;
  static constexpr std::size_t kLowLinks = 2;

  Word lock;                 // The key's generation, and its holder; see `Key`. 0 in a free cell.
  Word seq;                  // Storing it is the commit: `versions[seq % 2]` becomes the value.
                             // A transaction uses the top bits for a while: see `Key::tie_to`.
  std::atomic<Ref> fan_out;  // It belongs to the layer above. Under the set-up lock.
  std::atomic<TypeId> type;
  std::atomic<std::uint16_t> wanted_history;  // Under the set-up lock.
  HalfWord claim;                             // See claims.hpp.
  std::atomic<Ref> history;
  std::array<Version, 2> versions;

  // The rest is written under the set-up lock.
  Word origin;  // The name's length, and above it the number that the key counted on from.
  std::atomic<Ref> extension;
  HalfWord ttl_ms;
  std::array<HalfWord, kLowLinks> next;
  std::array<Word, kShortNameBytes / 8> name;
};
LATCHBUS_PIN_LAYOUT(KeyCell, 192);

/// For the few keys that are tall in the ordered list, or have a long name, which then follows.
struct KeyExtension {
  std::array<HalfWord, kMaxKeyHeight - KeyCell::kLowLinks> next;

  [[nodiscard]] char* name() noexcept { return reinterpret_cast<char*>(this + 1); }
};
LATCHBUS_PIN_LAYOUT(KeyExtension, 48);

/// Which logs on disk take a key: | stored | with `Sync::always` | its stream's number: 6 bits |
struct Route {
  /// More than one, or one with a higher number. The writer asks each stream.
  static constexpr std::uint32_t kSeveralStreams = 63;

  static constexpr Route stored(bool always) noexcept {
    return {always ? std::uint8_t{0xC0} : std::uint8_t{0x80}};
  }
  static constexpr Route to_stream(std::uint32_t number) noexcept {
    return {static_cast<std::uint8_t>(number < kSeveralStreams ? number : kSeveralStreams)};
  }

  [[nodiscard]] constexpr bool is_stored() const noexcept { return (bits & 0x80) != 0; }
  [[nodiscard]] constexpr bool syncs_always() const noexcept { return (bits & 0x40) != 0; }
  /// 0 for none.
  [[nodiscard]] constexpr std::uint32_t stream() const noexcept { return bits & kSeveralStreams; }

  constexpr void add(Route other) noexcept {
    if (stream() != 0 && other.stream() != 0) bits |= kSeveralStreams;
    bits |= other.bits;
  }

  std::uint8_t bits = 0;
};

struct KeyPage {
  std::array<KeyCell, kKeysPerPage> cells;
  std::array<Word, kKeysPerPage> stamps;  // See stamps.hpp.
  std::array<Word, round_up(kKeysPerPage, kKeysPerPart) / kKeysPerPart> part_stamps;
  std::array<std::atomic<std::uint8_t>, kKeysPerPage> routes;  // Under the set-up lock.
  std::array<Flag, kKeysPerPage> present;          // So that counting keys reads no cell.
  std::array<Flag, kKeysPerPage> several_claims;   // See claims.hpp.
  std::array<Flag, kKeysPerPage> in_transactions;  // One has written the key.
};
LATCHBUS_PIN_LAYOUT(KeyPage, 65344);
static_assert(sizeof(KeyPage) <= kChunkBytes && kKeysPerPage <= 1U << kPlaceBits);

}  // namespace latchbus::detail
