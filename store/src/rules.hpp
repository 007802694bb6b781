// History depth and time to live, by pattern. Each key carries its own copy of what the rules say,
// so that a publish looks at no pattern. All under the set-up lock.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "key.hpp"
#include "pattern_list.hpp"

namespace latchbus::detail {

/// Unset fields are left to other rules.
struct Policy {
  std::optional<std::uint16_t> history;
  std::optional<std::uint32_t> ttl_ms;
};

class Rules {
 public:
  Rules(const Segment& segment, const Heap& heap, const SetupLock& setup) noexcept
      : segment_(segment), heap_(heap), setup_(setup) {}

  /// Merges into the pattern's rule, and updates the keys. False if the bus has no room.
  [[nodiscard]] bool set(std::string_view pattern, const Policy& policy) const;
  [[nodiscard]] std::vector<std::pair<std::string, Policy>> all() const;

  void apply_to(const Key& key, std::string_view name) const noexcept;
  /// Finishes a `set` whose caller died.
  void settle() const noexcept;

 private:
  [[nodiscard]] PatternList list() const noexcept {
    return {segment_, segment_.header().setup.rules};
  }
  void apply_under(std::string_view pattern) const noexcept;

  const Segment& segment_;
  const Heap& heap_;
  const SetupLock& setup_;
};

}  // namespace latchbus::detail
