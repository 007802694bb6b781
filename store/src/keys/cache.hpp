// The last-value cache, as one attachment has it. Each part uses only those before it.
#pragma once

#include "heap/hazard_pointers.hpp"
#include "heap/heap.hpp"
#include "heap/setup_lock.hpp"
#include "keys/claims.hpp"
#include "keys/key_table.hpp"
#include "keys/name_index.hpp"
#include "keys/rules.hpp"
#include "keys/type_table.hpp"
#include "segment/participants.hpp"
#include "segment/segment.hpp"

namespace latchbus::detail {

struct Cache {
  /// The last three are only remembered, so they need not be constructed yet.
  Cache(const BusAddress& address, const SegmentOptions& options, std::string_view node,
        const QueueLookup& queues, const KeyCompanion& companion, ClaimObserver& observer)
      : segment(address, options),
        participants(segment, node),
        hazards(segment, participants),
        heap(segment, participants, hazards, queues),
        setup(segment, participants, heap),
        index(segment, setup),
        types(segment, heap, setup),
        rules(segment, heap, setup),
        keys(segment, heap, index, rules, companion),
        claims(segment, participants, heap, observer) {}
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;
  /// By now nothing above it has a handle on the bus's memory.
  ~Cache() {
    if (is_trusted) heap.trim_if_alone();
  }

  /// Returns 0 with the set-up lock taken and its last holder's work settled; else the holder.
  [[nodiscard]] ParticipantId try_begin_setup() const noexcept {
    if (const ParticipantId holder = setup.try_lock()) return holder;
    keys.settle();
    rules.settle();
    return 0;
  }

  bool is_trusted = false;  ///< Opening has found nothing wrong.
  Segment segment;
  Participants participants;
  HazardPointers hazards;
  Heap heap;
  SetupLock setup;
  NameIndex index;
  TypeTable types;
  Rules rules;
  KeyTable keys;
  Claims claims;
};

}  // namespace latchbus::detail
