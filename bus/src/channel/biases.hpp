// Biased locking, which lets an exclusive publisher in a flood run no locked instruction and no
// fence.
//
// The publisher keeps its key's lock between publishes. Each publish says that it is busy, and
// reads the bias's state both before and after its work, all by plain stores and loads.
//
// [bias] Whoever needs the writer's stores to be visible, or needs the lock, marks the bias as
// being revoked and calls `membarrier`, which acts as a fence at some point in the writer's
// program. So a publish either sees the mark, and finishes with a fence as any other does, or has
// all that it did before that point seen. With no system call, one can only set the mark and wait
// for the writer, or for a maintenance pass, to do the rest.
//
// A biased key is not stamped, so scans look at each of them besides.
#pragma once

#include "channel/layout.hpp"
#include "keys/cache.hpp"

namespace latchbus::detail {

class Biases {
 public:
  enum class Wait : std::uint8_t { never, for_barrier };

  explicit Biases(const Cache& cache) noexcept;

  /// Whether that holder of a key's lock stands for a bias.
  static constexpr bool is_bias(ParticipantId holder) noexcept { return holder >> 30 == 2; }

  /// For set-up. False if this process's writers must always fence.
  [[nodiscard]] static bool enable_in_this_process() noexcept;

  /// Calls `visit(bias, key)` on each that is in use.
  template <class Visit>
  void for_each(Visit&& visit) const {
    for_each_bit(header_.biases_in_use.load(), 0, [&](std::uint32_t index) {
      Bias& bias = header_.biases[index];
      const Key key = Key::at(cache_.segment, static_cast<KeyNumber>(bias.key.load()));
      if (key) visit(bias, key);
    });
  }
  /// Null if that holder's has ended.
  [[nodiscard]] Bias* find(ParticipantId holder) const noexcept {
    Bias& bias = header_.biases[holder % kMaxBiases];
    return is_bias(holder) && bias.holder.load() == holder ? &bias : nullptr;
  }

  /// Whether all of its writer's publishes are now visible, or will be followed by a fence.
  [[nodiscard]] bool revoke(Bias& bias, Wait wait) const noexcept;
  /// The same for every bias whose writer uses that channel.
  [[nodiscard]] bool revoke_on(Ref channel, Wait wait) const noexcept;
  /// For its own publisher, between publishes. `state` is what the bias had when it was granted.
  static void give_up(Bias& bias, std::uint64_t state) noexcept;
  [[nodiscard]] static bool is_wanted_back(const Bias& bias) noexcept;
  /// Once it is revoked: whether its writer may still be in the key.
  [[nodiscard]] bool is_busy(const Bias& bias, const Key& key) const noexcept {
    // [bias] Pairs with the release in `WriterSlot::leave`.
    return header_.writers[bias.writer_slot.load() % kMaxWriters].busy.load() == key.number();
  }

  /// Revokes it, and if its writer has left, notes that the key changes no more after this epoch.
  void note_if_quiet(Bias& bias, const Key& key) const noexcept;
  /// What the key's stamp would be.
  [[nodiscard]] static std::uint64_t stamp_of(const Bias& bias) noexcept;

  // These need the key's lock.

  /// Puts a bias in place of the caller as the lock's holder. Null if there is none to spare.
  /// `spare` is a block that names the key, if its values need one.
  /// `state` is what the bias has until it is revoked.
  Bias* grant(const Key& key, std::uint32_t writer_slot, Ref channel, Ref spare,
              std::uint64_t& state) const noexcept;
  /// After taking the lock from a bias: stamps the key, and gives up the spare block.
  void end(Bias& bias, const Key& key) const noexcept;
  /// For a repair, which sees to the stamp and the blocks.
  void forget(const Key& key) const noexcept;

 private:
  void free(Bias& bias) const noexcept;

  const Cache& cache_;
  ChannelHeader& header_;
};

}  // namespace latchbus::detail
