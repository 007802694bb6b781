// History depth, time to live and routes to disk, by pattern. Each key carries its own copy of what
// the rules say, so that a publish looks at no pattern. All under the set-up lock.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "heap/pattern_list.hpp"
#include "keys/key.hpp"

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

  /// As a store keeps them.
  [[nodiscard]] std::vector<TaggedPattern> packed() const { return list().load(); }
  /// Adds stored rules, in the fields that the bus's own leave unset.
  [[nodiscard]] bool merge(const std::vector<TaggedPattern>& stored) const;

  /// Replaces the routes, each tagged with a `Route`, and updates the keys under `changed`.
  [[nodiscard]] bool set_routes(const std::vector<TaggedPattern>& routes,
                                std::string_view changed) const;

  void apply_to(const Key& key, std::string_view name) const noexcept;
  /// Finishes a `set` whose caller died.
  void settle() const noexcept;

 private:
  [[nodiscard]] PatternList list() const noexcept {
    return {segment_, segment_.header().setup.rules};
  }
  [[nodiscard]] PatternList route_list() const noexcept {
    return {segment_, segment_.header().setup.routes};
  }
  [[nodiscard]] bool replace(const PatternList& list, const std::vector<TaggedPattern>& patterns,
                             std::string_view changed) const noexcept;
  void apply_under(std::string_view pattern) const noexcept;

  const Segment& segment_;
  const Heap& heap_;
  const SetupLock& setup_;
};

}  // namespace latchbus::detail
