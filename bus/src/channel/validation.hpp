// Whether the links in a bus lead where they should. This is the one place that knows them all.
//
// Publishers and subscribers trust the bus. Opening, maintenance and `Bus::check` do not, since
// they follow links unasked, and damage must not lead them out of the bus.
#pragma once

#include <optional>
#include <string>

#include "channel/subscriber_table.hpp"

namespace latchbus::detail {

enum class Strictness : std::uint8_t {
  /// A link leads to some block. That holds even for what a dead process left half changed.
  within_bus,
  /// It leads to a block that names it back. The caller has the lock that guards the link.
  own_block,
};

/// Finds faults, and follows no link that it has not vetted. Each is worded for `Bus::check`.
class LinkValidator {
 public:
  using Fault = std::optional<std::string>;

  LinkValidator(const SubscriberTable& subscribers, Strictness strictness) noexcept
      : subscribers_(subscribers), cache_(subscribers.cache()), strictness_(strictness) {}

  /// The name index, the rules, the routes and the store's tables.
  [[nodiscard]] Fault of_tables() const;
  /// All that a subscriber has.
  [[nodiscard]] Fault of_subscriber(std::uint32_t number) const;
  /// Its links alone, with no allocation.
  struct SubscriberFault {
    const char* what = nullptr;  ///< What follows the subscriber's name. Null for no fault.
    bool is_of_link = false;
  };
  [[nodiscard]] SubscriberFault fault_in(SubscriberSlot& slot) const noexcept;

  /// For a block that is a channel or a fan-out.
  [[nodiscard]] const char* of_channel(const Block& block) const noexcept;
  [[nodiscard]] const char* of_fan_out(Ref ref) const noexcept;

  // These are of a key. They allocate nothing, and return null for no fault.
  [[nodiscard]] const char* of_name(const Key& key) const noexcept;
  [[nodiscard]] const char* of_versions(const Key& key) const noexcept;

  [[nodiscard]] bool leads_to(Ref ref, BlockState parent, std::size_t least_bytes) const noexcept;

 private:
  [[nodiscard]] Fault of_link(const std::atomic<Ref>& link, std::string_view what,
                              std::size_t least_bytes) const;
  [[nodiscard]] bool is_sound(const std::atomic<Ref>& link, std::size_t least_bytes) const noexcept;
  [[nodiscard]] bool is_valid(const Key& key, const Version& shared) const noexcept;

  const SubscriberTable& subscribers_;
  const Cache& cache_;
  Strictness strictness_;
};

/// Whether the counts and links that every call relies on are in range.
bool has_valid_header(const SubscriberTable& subscribers) noexcept;

// These take no lock, so what is valid but changing may fail. Try again on the next pass.

/// Whether each of the subscriber's links stays within the bus.
bool is_safe_to_follow(const SubscriberTable& subscribers, std::uint32_t number) noexcept;
/// The same for a commit to the key, or a repair of it.
bool is_safe_to_write(const SubscriberTable& subscribers, const Key& key) noexcept;

}  // namespace latchbus::detail
