// A piece of the heap, and the one word that says whose it is.
//
// Every change of hands is one atomic step on that word, so at any instruction a block is either
// some participant's, which a reaper frees, or some parent's, which a repair can ask.
//
//            take            link                 retire           nobody holds it
//   free ----------> taken --------> of_key ------------> retired -----------------> idle or free
//                                    structure, channel, ...
#pragma once

#include <cstddef>
#include <cstdint>

#include "segment/layout.hpp"

namespace latchbus::detail {

enum class Role : std::uint8_t {
  free = 0,
  taken = 1,      ///< By a participant: a loan, or a block on its way somewhere.
  of_key = 2,     ///< A key's value or history. The detail is the key's number.
  structure = 3,  ///< Of the set-up lock. The detail is the offset of the link that names it.
  channel = 4,    ///< See channel/channel.hpp.
  retired = 5,    ///< Unlinked, but perhaps still held or queued.
  idle = 6,       ///< Unlinked and unheld: free, but kept whole for its last writer to reuse.
  extension = 7,  ///< A key's `KeyExtension`. The detail is the key's number.
  // The next four are for whole chunks only.
  assembling = 8,  ///< The head of a run that a participant is gathering or giving back.
  follower = 9,    ///< Part of a run. The detail is its head.
  slab = 10,       ///< Divided into small blocks. The detail is a salt and a size class.
  key_page = 11,
  term = 12,  ///< Of a channel's ring. The detail is the channel.
  fan_out = 13,
  claim = 14,  ///< A publisher's. The detail is its key and its participant.
};

/// Who writes a block's bytes. A block that goes to a named filler has only zeroes and that
/// filler's own bytes, so a loan that is partly filled can leak nothing. Its first word names its
/// filler.
using Filler = std::uint64_t;
/// For a block whose user will write all of it that anyone reads.
inline constexpr Filler kAnyFiller = 1;
/// The most that the library itself writes at the start of a named filler's block.
inline constexpr std::size_t kBlockHeaderBytes = 64;

class BlockState {
 public:
  constexpr BlockState(Role role, std::uint64_t detail = 0) noexcept
      : bits_(detail << 4 | static_cast<std::uint64_t>(role)) {}
  static constexpr BlockState from_bits(std::uint64_t bits) noexcept {
    return {static_cast<Role>(bits & 15), bits >> 4};
  }

  static constexpr BlockState claim(ParticipantId by, std::uint32_t key) noexcept {
    return {Role::claim, std::uint64_t{key} << 31 | by};
  }
  /// Taken, for a participant's own bookkeeping and not for a value.
  static constexpr BlockState private_table(ParticipantId by) noexcept {
    return {Role::taken, std::uint64_t{1} << 31 | by};
  }

  /// A free chunk with no memory behind it. `by` is whoever is still punching the hole, or 0. The
  /// salt tells one trimming from the next.
  static constexpr BlockState trimmed(std::uint64_t salt, ParticipantId by) noexcept {
    return {Role::free, (salt % bit(28) | bit(28)) << 31 | by};
  }
  [[nodiscard]] constexpr bool is_trimmed() const noexcept {
    return role() == Role::free && detail() != 0;
  }

  /// For a block that is taken, assembling or a claim: whose it is, until that participant is gone.
  [[nodiscard]] constexpr ParticipantId taker() const noexcept { return detail() & 0x7FFFFFFF; }
  [[nodiscard]] constexpr Role role() const noexcept { return static_cast<Role>(bits_ & 15); }
  [[nodiscard]] constexpr std::uint64_t detail() const noexcept { return bits_ >> 4; }
  [[nodiscard]] constexpr std::uint64_t bits() const noexcept { return bits_; }

  friend constexpr bool operator==(BlockState, BlockState) = default;

 private:
  std::uint64_t bits_;
};

/// A process's handle on a block. It may be stale: a slab's state words are salted, so that once
/// the slab's memory is something else they match nothing that a compare-exchange expects.
class Block {
 public:
  Block() noexcept = default;
  Block(Ref ref, std::size_t capacity, Word& state, std::uint64_t salt) noexcept
      : state_(&state), salt_(salt), capacity_(capacity), ref_(ref) {}

  explicit operator bool() const noexcept { return ref_ != 0; }
  [[nodiscard]] Ref ref() const noexcept { return ref_; }
  [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }
  [[nodiscard]] bool is_run() const noexcept { return capacity_ >= kChunkBytes; }
  [[nodiscard]] std::uint32_t chunk() const noexcept { return ref_ / (kChunkBytes / kRefBytes); }

  friend bool operator==(const Block&, const Block&) = default;

  [[nodiscard]] BlockState state() const noexcept {
    return BlockState::from_bits(state_->load() ^ salt_);
  }
  /// For whoever owns the block.
  void set(BlockState state) const noexcept {
    // [hand-over] Pairs with `state` and `change`: the next owner sees what this one wrote.
    state_->store(state.bits() ^ salt_, kRelease);
  }
  [[nodiscard]] bool change(BlockState from, BlockState to) const noexcept {
    return replace_if(*state_, from.bits() ^ salt_, to.bits() ^ salt_);
  }

 private:
  Word* state_ = nullptr;
  std::uint64_t salt_ = 0;
  std::size_t capacity_ = 0;
  Ref ref_ = 0;
};

}  // namespace latchbus::detail
