#include "heap/hazard_pointers.hpp"

#include "base/hash.hpp"
#include "base/messages.hpp"

namespace latchbus::detail {
namespace {

bool table_holds(const HazardTable& table, Ref block) {
  const std::uint32_t reach = table.reach.load();
  for (std::uint32_t distance = 0; distance <= reach; ++distance) {
    for (const auto& slot :
         std::span(table.slots)
             .subspan(HazardTable::first_slot(block, distance), HazardTable::kSlotsPerLine)) {
      if (slot.load() == block) return true;  // [hazard] [hazard cleared]
    }
  }
  return false;
}

HazardPointers::Slot take_or_throw(HazardPointers& hazards, Ref block) {
  if (const std::optional<HazardPointers::Slot> slot = hazards.take(block, 0)) return *slot;
  fail(Errc::limit, "too many threads are reading through one Bus at once");
}

}  // namespace

HazardPointers::HazardPointers(const Segment& segment, const Participants& participants)
    : segment_(segment),
      participants_(participants),
      own_(segment.hazard_table(Participants::slot_of(participants.self()))),
      local_(std::make_unique<std::array<Local, HazardTable::kSlots>>()) {
  const std::uint32_t slot = Participants::slot_of(participants.self());
  segment.header().holders[slot / 64].fetch_and(~bit(slot));
  zero_words(&own_, sizeof own_);
}

std::optional<HazardPointers::Slot> HazardPointers::search(Ref block, std::size_t bytes) noexcept {
  const std::uint32_t self = Participants::slot_of(participants_.self());
  set_bits(segment_.header().holders[self / 64], bit(self));
  enrolled_.store(true, kRelease);  // [enrolled]
  for (std::uint32_t distance = 0; distance < HazardTable::kLines; ++distance) {
    raise_to(own_.reach, distance);
    const Slot first = HazardTable::first_slot(block, distance);
    for (Slot slot = first; slot < first + HazardTable::kSlotsPerLine; ++slot) {
      if (take_slot(slot, block, bytes)) return slot;
    }
  }
  return std::nullopt;
}

void HazardPointers::release(Slot slot) noexcept {
  Local& local = (*local_)[slot];
  // [owners] Pairs with itself: the last owner comes after every other's reads.
  if (local.owners.load(kAcquire) != 1 &&
      local.owners.fetch_sub(1, std::memory_order_acq_rel) != 1) {
    return;
  }
  own_.tally.fetch_sub(local.bytes * kByte + 1, kRelaxed);
  // [hazard cleared] Pairs with the load in table_holds: our reads come before the block's reuse.
  own_.slots[slot].store(0, kRelease);
}

std::size_t HazardPointers::bytes_held_in(std::uint32_t slot) const noexcept {
  const bool holder = (segment_.header().holders[slot / 64].load() & bit(slot)) != 0;
  if (!holder || participants_.active_in(slot) == 0) return 0;
  return segment_.hazard_table(slot).tally.load(kRelaxed) / kByte;
}

bool HazardPointers::anyone_holds(Ref block) const noexcept {
  bool held = false;
  for (std::uint32_t base = 0; base < participants_.slot_limit() && !held; base += 64) {
    for_each_bit(segment_.header().holders[base / 64].load(), base, [&](std::uint32_t slot) {
      // A slot that was never used has no table, whatever a damaged header says.
      held = held || (slot < participants_.slot_limit() &&
                      table_holds(segment_.hazard_table(slot), block) &&
                      participants_.active_in(slot) != 0);
    });
  }
  return held;
}

ScopedHazardPointer::ScopedHazardPointer(HazardPointers& hazards, Ref block)
    : hazards_(hazards), slot_(take_or_throw(hazards, block)) {}

}  // namespace latchbus::detail
