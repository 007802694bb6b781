// The fixed parts of a bus's files. All zeroes is a valid starting state for each of them.
//
//   segment  | Header | chunk | chunk | ...      The heap, in chunks of 64 KiB. Never shrinks.
//   chunks   | ChunkEntry | ChunkEntry | ...     One for each chunk of the segment.
//   hazards  | HazardTable | HazardTable | ...       One for each participant's slot.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <latchbus/types.hpp>

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "base/shared_memory.hpp"

/// Fails the build when a shared struct changes size.
#define LATCHBUS_PIN_LAYOUT(Type, size)                                    \
  static_assert(sizeof(Type) == (size) && std::is_standard_layout_v<Type>, \
                "shared layout changed: raise kLayoutVersion")

namespace latchbus::detail {

inline constexpr std::uint64_t kMagic = 0x737562686374616C;  // "latchbus"
inline constexpr std::uint32_t kLayoutVersion = 2;

/// A place in the segment, in units of 16 bytes. 0 is nowhere.
using Ref = std::uint32_t;
inline constexpr std::size_t kRefBytes = 16;
static_assert(kMaxCapacityBytes / kRefBytes <= std::uint64_t{1} << 32);

/// A participant's slot, and above it a generation that is never 0. The top bit is spare.
using ParticipantId = std::uint32_t;

inline constexpr std::size_t kChunkBytes = std::size_t{64} << 10;
inline constexpr std::uint32_t kChunksPerGroup = 64;
inline constexpr std::size_t kMaxGroups = kMaxCapacityBytes / kChunkBytes / kChunksPerGroup;
inline constexpr std::size_t kMaxKeyHeight = 14;
inline constexpr std::size_t kBirthsKept = 4096;
inline constexpr std::size_t kPauseEntries = 256;

enum class BusStatus : std::uint32_t { open = 0, removed = 1, lost = 2 };

/// Written once, before the segment gets its name. The first two fields never move.
struct Identity {
  std::uint64_t magic;
  std::uint32_t layout_version;
  std::uint32_t header_bytes;
  std::uint64_t capacity_bytes;
  std::uint64_t random;  // Tells this bus from any other, and from an earlier one of its name.
  std::array<std::uint64_t, 3> inodes;  // Of the lock, chunks and hazards files that belong to it.
  std::uint64_t checksum;
};
LATCHBUS_PIN_LAYOUT(Identity, 64);

struct alignas(64) ParticipantSlot {
  Word state;    // The id, and above it a `Participants::Phase`. Changed by compare-exchange.
  Word process;  // The id, and above it the pid. For messages only.
  // The node's name, padded with zeroes. It is written after `state`, and before `process`.
  std::array<Word, kMaxNodeNameBytes / 8> name;
  std::atomic<ParticipantId> last_closed;  // Written by that participant, as it starts to detach.
  std::atomic<ParticipantId> last_dead;    // Written before `state` stops saying so.
};
LATCHBUS_PIN_LAYOUT(ParticipantSlot, 64);

/// All but the first two are written under the lock. The notes say what its holder is doing.
struct alignas(64) SetupState {
  std::atomic<ParticipantId> holder;
  HalfWord is_wanted;  // Someone has found it taken since a holder last gave way.
  Word holds;          // How often it has been taken.
  Word noted_link;     // The offset of a link that is being replaced.
  Word noted_key;      // A key's number, and above it a `KeyTable::Intent`.
  Word noted_rule;     // The label of one that is to go.
  Word seq_floor;      // New keys count on from here, above every key that was ever dropped.
  Word key_count;      // For sizing only: a kill may leave it one too high.
  Word index_filled;   // Entries of the name index that are not empty; never an undercount.
  // While the name index is being resized: the same for the next table, and how far it has got.
  Word next_index_filled;
  Word entries_copied;
  std::atomic<Ref> next_index;
  // See rules.hpp.
  std::atomic<Ref> rules;
  std::atomic<Ref> rule_index;
  std::atomic<Ref> sweeps;
  std::atomic<Ref> subscription_index;  // Of all subscribers' patterns.
  std::atomic<Ref> renumberings;        // See renumberings.hpp.
  HalfWord noted_target;                // The cell that the noted key is moving to.
  std::byte reserved[20];
};
LATCHBUS_PIN_LAYOUT(SetupState, 128);

/// What is known about a bus's room. All but the first are hints.
struct RoomState {
  HalfWord preallocated_chunks;  // These are never trimmed.
  HalfWord was_refused;          // An allocation has failed since the last defragmentation.
  Word freed_bytes;              // Since then.
  Word next_sweep_ns;            // See `Pace`.
  Word next_defragmentation_ns;
  Word purged_epoch;  // No page that was last stamped before this has a key to drop.
};
LATCHBUS_PIN_LAYOUT(RoomState, 40);

struct TypeSlot {
  Word tag;
  std::atomic<Ref> schema;
  HalfWord schema_bytes;
};
LATCHBUS_PIN_LAYOUT(TypeSlot, 16);

/// Room for the tables of the layer above.
inline constexpr std::size_t kChannelHeaderBytes = 28544 + 64 * kMaxWriters;

struct Header {
  Identity identity;

  // Read by every call, and seldom written.
  std::atomic<BusStatus> status;
  HalfWord chunk_count;  // Chunks that have memory behind them, the header's included.
  std::atomic<Ref> name_index;
  HalfWord type_count;
  Word structure_version;          // Rises before a structure that readers may be in is freed.
  HalfWord participant_limit;      // No slot from here on was ever used.
  HalfWord growth_error;           // The `errno` of the last failure to grow, for messages.
  std::atomic<Ref> store_control;  // See log/store_control.hpp. It is never freed.
  SuspendedTime suspended;
  std::byte reserved[16];

  alignas(128) Word epoch;    // Advanced by scans; see stamps.hpp.
  alignas(128) Word horizon;  // The latest stamp of any erased key that was dropped.
  Word salts;                 // Counts the salts given to slabs, and the generations given to keys.
  HalfWord next_pinned_chunk;  // Where `Heap::tidy` carries on.
  Word birth_count;            // Counts the keys ever made.
  RoomState room;
  std::array<HalfWord, kMaxKeyHeight> first_keys;  // The head of the ordered list, at each height.
  alignas(128) SetupState setup;

  alignas(128) std::array<Word, kMaxAttachments / 64> holders;  // Slots that may hold values.
  std::array<HalfWord, kBirthsKept> births;   // The name tags of the latest keys made.
  std::array<Word, kPauseEntries> pauses;     // See keys/pauses.hpp.
  std::array<Word, kMaxGroups> group_offers;  // The union of each group's `ChunkEntry::offers`.
  std::array<Word, kMaxGroups> group_stamps;  // The latest of each group's `ChunkEntry::stamp`.
  std::array<ParticipantSlot, kMaxAttachments> participants;
  std::array<TypeSlot, kMaxTypes + 1> types;  // From 1, as 0 stands for bytes.
  alignas(128) std::byte channels[kChannelHeaderBytes];
};
LATCHBUS_PIN_LAYOUT(Header, 768768);

/// A number that this bus has given to nothing else, and that no other data is likely to equal. Its
/// top bit is set, and its two lowest are clear.
inline std::uint64_t new_id(Header& header) noexcept {
  return scramble(header.identity.random + header.salts.fetch_add(1)) << 2 | bit(63);
}

inline constexpr std::uint32_t kFirstChunk = round_up(sizeof(Header), kChunkBytes) / kChunkBytes;

struct alignas(64) ChunkEntry {
  Word state;       // A `BlockState`.
  Word offers;      // Hints of what a search would find here; see chunks.hpp.
  Word stamp;       // Of the latest change to a key that was ever in this chunk.
  Word expiry_ns;   // No key in this chunk expires earlier.
  HalfWord length;  // Chunks in the run that starts here.
  HalfWord cursor;  // Where to start looking for a free block or cell.
  Word filled_by;   // A `Filler`. 0 while the chunk has never been used, and so is all zeroes.
  std::byte reserved[16];

  /// Its state is free, but with a detail: see `BlockState::trimmed`.
  [[nodiscard]] bool is_trimmed() const noexcept {
    const std::uint64_t bits = state.load();
    return bits != 0 && bits % 16 == 0;
  }
};
LATCHBUS_PIN_LAYOUT(ChunkEntry, 64);

/// Written by its participant alone.
struct HazardTable {
  static constexpr std::uint32_t kSlots = 8192;
  static constexpr std::uint32_t kSlotsPerLine = 16;
  static constexpr std::uint32_t kLines = kSlots / kSlotsPerLine;

  /// Where the line starts that is that far past a block's own.
  static constexpr std::uint32_t first_slot(Ref block, std::uint32_t distance) noexcept {
    return (static_cast<std::uint32_t>(scramble(block) >> 40) + distance) % kLines * kSlotsPerLine;
  }

  alignas(64) Word tally;      // How many hazard pointers, and to how many bytes.
  alignas(64) HalfWord reach;  // How far past its own line any was ever put, in lines.
  alignas(64) std::array<std::atomic<Ref>, kSlots> slots;
};
LATCHBUS_PIN_LAYOUT(HazardTable, 32896);

}  // namespace latchbus::detail
