// One attachment to what a bus keeps. Each part uses only those before it.
#pragma once

#include "heap.hpp"
#include "holds.hpp"
#include "key_table.hpp"
#include "name_index.hpp"
#include "participants.hpp"
#include "rules.hpp"
#include "segment.hpp"
#include "setup_lock.hpp"
#include "type_table.hpp"

namespace latchbus::detail {

struct Store {
  /// The last two are only remembered, so they need not be constructed yet.
  Store(const BusAddress& address, const SegmentOptions& options, const QueueWitness& queues,
        const KeyCompanion& companion)
      : segment(address, options),
        participants(segment),
        holds(segment, participants),
        heap(segment, participants, holds, queues),
        setup(segment, participants, heap),
        index(segment, heap, setup),
        types(segment, heap, setup),
        rules(segment, heap, setup),
        keys(segment, heap, index, rules, companion) {}

  /// Returns 0 with the set-up lock taken and its last holder's work settled; else the holder.
  [[nodiscard]] ParticipantId try_begin_setup() const noexcept {
    if (const ParticipantId holder = setup.try_lock()) return holder;
    keys.settle();
    rules.settle();
    return 0;
  }

  Segment segment;
  Participants participants;
  Holds holds;
  Heap heap;
  SetupLock setup;
  NameIndex index;
  TypeTable types;
  Rules rules;
  KeyTable keys;
};

}  // namespace latchbus::detail
