// Making and unmaking subscribers, under the set-up lock.
//
// Subscribing pays for linking an interest into each key, so that publishing only walks a list.
//
// [fan-out] A subscriber links its interest, then reads the key. A writer commits, fences, then
// walks the list again. One of the two sees the other. To leave, it unlinks, then looks at the
// key's lock: once that has been free, no writer can still be looking at its memory.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "channel/interests.hpp"
#include "keys/cache.hpp"

namespace latchbus::detail {

struct SubscriberShape {
  std::uint32_t depth = 0;
  std::uint64_t queue_bytes = 0;
  std::uint32_t flags = 0;
  std::uint32_t log = 0;
};

class SubscriberTable final : public KeyCompanion {
 public:
  explicit SubscriberTable(const Cache& cache) noexcept : cache_(cache) {}

  [[nodiscard]] const Cache& cache() const noexcept { return cache_; }
  [[nodiscard]] ChannelHeader& header() const noexcept {
    return *reinterpret_cast<ChannelHeader*>(cache_.segment.header().channels);
  }
  [[nodiscard]] SubscriberSlot& slot(std::uint32_t number) const noexcept {
    return header().subscribers[number];
  }
  [[nodiscard]] std::uint32_t limit() const noexcept { return header().subscriber_limit.load(); }

  /// Moves a subscriber on from the state that it was seen in. This alone needs no lock.
  bool advance(std::uint32_t number, SubscriberState seen, Phase phase) const noexcept {
    return replace_if(slot(number).state, seen.bits(), seen.then(phase, seen.owner()).bits());
  }

  /// A slot for this participant, suspended.
  [[nodiscard]] std::optional<std::uint32_t> claim(const SubscriberShape& shape) const noexcept;

  // These are false if the bus has no room.
  [[nodiscard]] bool make_body(std::uint32_t number) const noexcept;
  [[nodiscard]] bool reserve_interests(std::uint32_t number, std::size_t more) const noexcept;

  /// Links a reserved interest into a key that is in use, and returns its index.
  [[nodiscard]] std::uint32_t follow(std::uint32_t number, const Key& key) const noexcept;

  /// Frees all that a subscriber has, once it is no longer open. If a writer may still be looking
  /// at it, returns that writer; call again later.
  [[nodiscard]] ParticipantId strip(std::uint32_t number) const noexcept;
  /// Frees the slots that are closing, as far as it can.
  void finish_closing() const noexcept;

  /// Whether the subscriber is open, and has a pattern that takes the key.
  [[nodiscard]] bool wants(std::uint32_t number, std::string_view name) const noexcept;

  [[nodiscard]] bool on_make(const Key& key, std::string_view name) const noexcept override;
  void on_drop(const Key& key) const noexcept override;

 private:
  [[nodiscard]] Interests interests_of(std::uint32_t number) const noexcept {
    return {cache_.segment, slot(number)};
  }
  void link(std::uint32_t number, std::uint32_t index, const Key& key) const noexcept;
  void unlink(const Interest& interest, const Key& key) const noexcept;
  void free_lanes(std::uint32_t number) const noexcept;

  const Cache& cache_;
};

}  // namespace latchbus::detail
