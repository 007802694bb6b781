#include "keys/rules.hpp"

#include <algorithm>

#include "base/clock.hpp"
#include "data/topic_rules.hpp"
#include "keys/key_order.hpp"

namespace latchbus::detail {
namespace {

// A pattern's tag: | has a ttl | history, or 0 | ttl |
constexpr std::uint64_t kHasTtl = bit(48);

std::uint64_t pack(const Policy& policy) {
  return std::uint64_t{policy.history.value_or(0)} << 32 |
         (policy.ttl_ms ? kHasTtl | *policy.ttl_ms : 0);
}

Policy unpack(std::uint64_t tag) {
  Policy policy;
  if (const auto history = static_cast<std::uint16_t>(tag >> 32)) policy.history = history;
  if ((tag & kHasTtl) != 0) policy.ttl_ms = static_cast<std::uint32_t>(tag);
  return policy;
}

/// One field, from the most specific pattern so far that sets it.
template <class T>
struct Choice {
  void consider(std::string_view pattern, const std::optional<T>& offered) {
    if (!offered || (!source.empty() && !more_specific(pattern, source))) return;
    source = pattern;
    value = *offered;
  }

  T value = 0;
  std::string_view source;
};

/// The tag of the pattern's rule, which is added if need be.
std::uint64_t& rule_for(std::vector<TaggedPattern>& rules, std::string_view pattern) {
  const auto rule = std::ranges::find(rules, pattern, &TaggedPattern::pattern);
  return rule != rules.end() ? rule->tag : rules.emplace_back(std::string(pattern), 0).tag;
}

std::uint64_t overlay(const Policy& over, const Policy& under) {
  return pack(
      {over.history ? over.history : under.history, over.ttl_ms ? over.ttl_ms : under.ttl_ms});
}

}  // namespace

bool Rules::replace(const PatternList& list, const std::vector<TaggedPattern>& patterns,
                    std::string_view changed) const noexcept {
  HalfWord& reconfiguring = segment_.header().setup.reconfiguring;
  reconfiguring.store(1);
  const bool stored = list.store(patterns, heap_, setup_);
  if (stored) apply_under(changed);
  reconfiguring.store(0);
  return stored;
}

bool Rules::set(std::string_view pattern, const Policy& policy) const {
  std::vector<TaggedPattern> rules = list().load();
  std::uint64_t& rule = rule_for(rules, pattern);
  rule = overlay(policy, unpack(rule));
  return replace(list(), rules, pattern);
}

bool Rules::merge(const std::vector<TaggedPattern>& stored) const {
  std::vector<TaggedPattern> rules = stored;
  list().for_each([&](std::string_view pattern, std::uint64_t tag) {
    std::uint64_t& rule = rule_for(rules, pattern);
    rule = overlay(unpack(tag), unpack(rule));
  });
  return replace(list(), rules, "#");
}

bool Rules::set_routes(const std::vector<TaggedPattern>& routes, std::string_view changed) const {
  return routes == route_list().load() || replace(route_list(), routes, changed);
}

std::vector<std::pair<std::string, Policy>> Rules::all() const {
  std::vector<std::pair<std::string, Policy>> rules;
  list().for_each([&](std::string_view pattern, std::uint64_t tag) {
    rules.emplace_back(pattern, unpack(tag));
  });
  return rules;
}

void Rules::apply_to(const Key& key, std::string_view name) const noexcept {
  Route route;
  route_list().for_each([&](std::string_view pattern, std::uint64_t tag) {
    if (matches(pattern, name)) route.add({static_cast<std::uint8_t>(tag)});
  });
  key.set_route(route);

  Choice<std::uint16_t> history;
  Choice<std::uint32_t> ttl_ms;
  list().for_each([&](std::string_view pattern, std::uint64_t tag) {
    if (!matches(pattern, name)) return;
    history.consider(pattern, unpack(tag).history);
    ttl_ms.consider(pattern, unpack(tag).ttl_ms);
  });
  key.cell().wanted_history.store(history.value, kRelaxed);
  key.cell().ttl_ms.store(ttl_ms.value, kRelaxed);
  if (ttl_ms.value == 0) return;
  // Due at once, and unlike any earlier entry, so that a maintenance pass that is under way cannot
  // put it off.
  const std::uint32_t chunk = chunk_of(key.number());
  segment_.chunk(chunk).expiry_ns.store(now_ns());
  heap_.chunks().offer(chunk, kOffersExpiry);
}

void Rules::apply_under(std::string_view pattern) const noexcept {
  for (KeyWalk walk(segment_, pattern); walk.next();) apply_to(walk.key(), walk.name());
}

void Rules::settle() const noexcept {
  HalfWord& reconfiguring = segment_.header().setup.reconfiguring;
  if (reconfiguring.load() == 0) return;
  apply_under("#");
  reconfiguring.store(0);
}

}  // namespace latchbus::detail
