// Change stamps, which let a scan skip what is quiet.
//
// Each scan advances the bus's epoch. A writer stamps its key, its part of the page, the page and
// the page's group with at least the epoch that it sees after committing. So whatever the scan that
// began epoch E did not see has a stamp of E or more.
//
// [epoch] The writer stores, fences, and loads the epoch. The scan advances the epoch, fences, and
// loads. One of the two sees the other.
#pragma once

#include <cstdint>

#include "keys/key.hpp"
#include "keys/pauses.hpp"

namespace latchbus::detail {

/// A key's stamp while its writer is finding out the epoch. It reads as "changed" to every scan.
inline constexpr std::uint64_t kStampPending = ~std::uint64_t{0};

/// Starts a scan, and returns the epoch that it begins. Epochs count from 1.
inline std::uint64_t begin_scan(Header& header) noexcept {
  const std::uint64_t epoch = header.epoch.fetch_add(1) + 2;
  full_fence();  // [epoch]
  return epoch;
}

inline std::uint64_t current_epoch(const Header& header) noexcept {
  return header.epoch.load() + 1;
}

/// Whether `stamp_change` would have nothing to do.
inline bool is_stamped(const Header& header, const Word& stamp) noexcept {
  return stamp.load(kRelaxed) == current_epoch(header);
}

inline void raise_page_stamps(const Key& key, std::uint64_t epoch) noexcept {
  const Segment& segment = key.segment();
  const std::uint32_t chunk = chunk_of(key.number());
  raise_to(Key::page_in(segment, chunk).part_stamps[place_of(key.number()) / kKeysPerPart], epoch);
  raise_to(segment.chunk(chunk).stamp, epoch);
  raise_to(segment.header().group_stamps[chunk / kChunksPerGroup], epoch);
}

/// Under the key's lock, for a change that was visible by that epoch.
inline void stamp_past_change(const Key& key, std::uint64_t epoch) noexcept {
  raise_page_stamps(key, epoch);
  raise_to(key.stamp(), epoch);
}

/// Under the key's lock, after its commit and a `full_fence`. It writes only once between scans, so
/// the writers of neighbouring keys do not fight over a cache line.
[[gnu::noinline]] inline void stamp_change(const Key& key) noexcept {
  Header& header = key.segment().header();
  if (is_stamped(header, key.stamp())) return;

  std::uint64_t epoch = current_epoch(header);
  key.stamp().store(kStampPending, kRelaxed);
  // A page's stamp may run ahead, which costs scans only a closer look. Leading by ever more means
  // that no rate of scanning can keep a writer here.
  for (std::uint64_t lead = 0;; lead = 2 * lead + 2) {
    const std::uint64_t raised = epoch + lead;
    raise_page_stamps(key, raised);
    full_fence();  // [epoch]
    epoch = current_epoch(header);
    if (epoch <= raised) break;
  }
  key.stamp().store(epoch, kRelaxed);
  Pause(key).observe();
}

inline bool group_changed_since(const Header& header, std::uint32_t chunk,
                                std::uint64_t epoch) noexcept {
  return header.group_stamps[chunk / kChunksPerGroup].load(kRelaxed) >= epoch;
}

inline bool page_changed_since(const Segment& segment, std::uint32_t chunk,
                               std::uint64_t epoch) noexcept {
  return segment.chunk(chunk).stamp.load(kRelaxed) >= epoch;
}

}  // namespace latchbus::detail
