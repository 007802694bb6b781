// The numbers that keys skipped as a store was attached to their running bus. No version ever had
// them, so a subscriber leaves them out of what it has missed.
//
// Each try at attaching adds a table, hashed by key number, which is never freed. An entry has its
// key's generation too, since a key that moves into the same cell keeps its own numbers.
#pragma once

#include "heap/setup_lock.hpp"
#include "heap/slice.hpp"
#include "keys/key_layout.hpp"

namespace latchbus::detail {

/// Under the set-up lock. False if the bus has no room, or the slice lacks a block.
[[nodiscard]] bool expect_renumberings(const SetupLock& setup, std::size_t count,
                                       Slice& slice) noexcept;

/// Before a commit that takes a key from one number to another, by whoever is attaching the store.
void note_renumbering(const Segment& segment, KeyNumber key, Seq from, Seq to) noexcept;

/// How many numbers between those two the key skipped. It needs no lock.
[[nodiscard]] std::uint64_t numbers_skipped(const Segment& segment, KeyNumber key, Seq after,
                                            Seq before) noexcept;

}  // namespace latchbus::detail
