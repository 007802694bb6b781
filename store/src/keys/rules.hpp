// History depth, time to live and routes to disk, by pattern. Each key carries its own copy of what
// the rules say, so that a publish looks at no pattern. All under the set-up lock.
//
// A change reaches the keys that exist by a *sweep* of its pattern. A sweep is recorded in the bus
// before the change, with how far it has got, and each new holder of the lock does a slice of it.
// So it ends even if its caller dies.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "heap/pattern_index.hpp"
#include "heap/pattern_list.hpp"
#include "keys/key.hpp"

namespace latchbus::detail {

/// Unset fields are left to other rules.
struct Policy {
  /// As a store keeps it: | has a ttl | history, or 0 | ttl |
  [[nodiscard]] std::uint64_t pack() const noexcept;
  static Policy unpack(std::uint64_t tag) noexcept;

  std::optional<std::uint16_t> history;
  std::optional<std::uint32_t> ttl_ms;
};

class Rules {
 public:
  enum class Kind : std::uint8_t { policy = 1, route = 2 };
  /// Which of two policies for one pattern has its way, in a field that both set.
  enum class Precedence : std::uint8_t { newer, older };

  Rules(const Segment& segment, const Heap& heap, const SetupLock& setup) noexcept
      : segment_(segment), heap_(heap), setup_(setup) {}

  // Begin a sweep in the same hold as these, before them. Each is false if the bus has no room.
  [[nodiscard]] bool begin_sweep(std::string_view pattern) const noexcept;
  [[nodiscard]] bool set(std::string_view pattern, const Policy& policy,
                         Precedence precedence) const noexcept;
  /// Its tag is a `Route`.
  [[nodiscard]] bool add_route(const TaggedPattern& route) const noexcept;
  void remove_route(const TaggedPattern& route) const noexcept;

  /// Adds the rules of that kind in one of `LabelTree::kParts`. Their labels order them by age, and
  /// their values are their tags.
  void list(Kind kind, std::uint32_t part, std::vector<TreeEntry>& into) const;

  void apply_to(const Key& key, std::string_view name) const noexcept;

  /// Whether some keys may not follow the rules yet. It needs no lock.
  [[nodiscard]] bool is_sweeping() const noexcept { return state().sweeps.load() != 0; }
  /// Undoes what the lock's last holder left half done, and does a slice of any sweep.
  void settle() const noexcept;

 private:
  [[nodiscard]] SetupState& state() const noexcept { return segment_.header().setup; }
  [[nodiscard]] LabelTree entries() const noexcept { return {setup_, state().rules}; }
  [[nodiscard]] PatternIndex index() const noexcept { return {setup_, state().rule_index}; }

  [[nodiscard]] bool add(std::string_view pattern, std::uint64_t value) const noexcept;
  void discard_noted() const noexcept;
  void continue_sweep() const noexcept;

  const Segment& segment_;
  const Heap& heap_;
  const SetupLock& setup_;
};

}  // namespace latchbus::detail
