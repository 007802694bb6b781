// A transaction as the other processes see it: in its writer's slot, and in its keys' locks.
//
// Each of its keys has a holder that names the slot, and not the participant. So whoever owns the
// slot has all the locks, and a repair takes them over with one compare-exchange.
//
//   holder    | 1 1 | the key's place in the transaction: 18 bits | the slot: 12 bits |
//   decision  | how many came before | under way | committed |
#pragma once

#include "channel/layout.hpp"
#include "keys/key.hpp"

namespace latchbus::detail {

class TransactionSlot {
 public:
  TransactionSlot(ChannelHeader& header, std::uint32_t number) noexcept
      : slot_(header.writers[number]), number_(number) {}

  static constexpr bool is_holder(ParticipantId holder) noexcept {
    return holder >> 30 == 3 && holder != Key::kUnsettled;
  }
  static TransactionSlot of_holder(ChannelHeader& header, ParticipantId holder) noexcept {
    return {header, holder % kSlots};
  }
  /// Whether that holder of the key is a transaction's, or was a moment ago. One that names an idle
  /// slot is damage, and passes for a participant that is gone.
  static bool stands_behind(ChannelHeader& header, const Key& key, ParticipantId holder) noexcept {
    if (!is_holder(holder)) return false;
    const Word& decision = of_holder(header, holder).slot_.decision;
    const std::uint64_t seen = decision.load();
    return (seen & kUnderWay) != 0 || key.holder() != holder || decision.load() != seen;
  }
  static constexpr std::uint32_t place_in(ParticipantId holder) noexcept {
    return holder / kSlots % kMaxTransactionKeys;
  }
  static bool is_under_way(const WriterSlot& slot) noexcept {
    return (slot.decision.load() & kUnderWay) != 0;
  }

  [[nodiscard]] WriterSlot& slot() const noexcept { return slot_; }
  [[nodiscard]] std::uint32_t number() const noexcept { return number_; }
  [[nodiscard]] ParticipantId holder_for(std::uint32_t place) const noexcept {
    return 3U << 30 | place * kSlots | number_;
  }
  [[nodiscard]] bool has(ParticipantId holder) const noexcept {
    return is_holder(holder) && holder % kSlots == number_;
  }
  [[nodiscard]] bool is_committed() const noexcept { return (slot_.decision.load() & 1) != 0; }

  /// Before the first lock. It may then lock keys with numbers from `first` to `last`.
  void begin(KeyNumber first, KeyNumber last) const noexcept {
    slot_.key.store(first, kRelaxed);
    slot_.last_key.store(last, kRelaxed);
    // [closing] [noted key] Taking the first lock is the fence that follows.
    slot_.decision.store(slot_.decision.load(kRelaxed) | kUnderWay, kRelease);
  }
  /// Dying before this leaves every key's old value, and after it every new one.
  void commit() const noexcept {
    // [decision] Pairs with the loads in `Key::decided_seq`. It is also the writer's fence for
    // [epoch], [fan-out], [hazard] and a log's [sleep].
    slot_.decision.exchange(slot_.decision.load(kRelaxed) | 1);
  }
  /// After the last lock has gone.
  void end() const noexcept {
    slot_.decision.store((slot_.decision.load(kRelaxed) | kUnderWay | 1) + 1, kRelease);
  }

  /// For one whose writer is dead: calls `visit(key, place)` on each key that it has locked.
  template <class Visit>
  void for_each_key(const Segment& segment, Visit&& visit) const {
    const KeyNumber last = std::min(slot_.last_key.load(), key_number(segment.chunk_count(), 0));
    for (KeyNumber number = slot_.key.load(); number <= last; ++number) {
      const Key key = Key::at(segment, number);
      const ParticipantId holder = key ? key.holder() : 0;
      if (has(holder)) visit(key, place_in(holder));
    }
  }

 private:
  static constexpr std::uint32_t kSlots = kMaxWriters;
  static constexpr std::uint64_t kUnderWay = 2;
  static_assert(kSlots * kMaxTransactionKeys < 1U << 29 && offsetof(WriterSlot, decision) == 0);

  WriterSlot& slot_;
  std::uint32_t number_;
};

}  // namespace latchbus::detail
