#include "stream/rule_changes.hpp"

#include <algorithm>
#include <iterator>

#include "publish/retry.hpp"

namespace latchbus::detail {
namespace {

/// Calls `change` on each rule. It returns false if the bus has no room.
template <class Change>
void change_each(Context& bus, std::span<const TaggedPattern> rules, std::string_view changed,
                 const Change& change) {
  if (rules.empty()) return;
  in_slices(bus, {changed}, [&](Slice& slice) {
    if (!bus.cache.rules.begin_sweep(changed)) return Status::no_room;
    for (; !rules.empty(); rules = rules.subspan(1)) {
      if (slice.is_spent()) return Status::unmet;
      if (!change(rules.front())) return Status::no_room;
      slice.spend(PatternIndex::steps_for(rules.front().pattern));
    }
    return Status::done;
  });
}

/// Taking the lock is what does a slice of a sweep.
void finish_sweeps(Context& bus, std::string_view changed) {
  const Rules& rules = bus.cache.rules;
  if (!rules.is_sweeping()) return;
  in_slices(bus, {changed},
            [&](Slice& /*slice*/) { return rules.is_sweeping() ? Status::unmet : Status::done; });
}

/// Both are sorted.
std::vector<TaggedPattern> without(const std::vector<TaggedPattern>& these,
                                   const std::vector<TaggedPattern>& those) {
  std::vector<TaggedPattern> rest;
  std::ranges::set_difference(these, those, std::back_inserter(rest));
  return rest;
}

}  // namespace

void set_rules(Context& bus, std::span<const TaggedPattern> rules, Rules::Precedence precedence) {
  const std::string_view changed =
      rules.size() == 1 ? std::string_view(rules.front().pattern) : "#";
  change_each(bus, rules, changed, [&](const TaggedPattern& rule) {
    return bus.cache.rules.set(rule.pattern, Policy::unpack(rule.tag), precedence);
  });
  finish_sweeps(bus, changed);
}

void set_routes(Context& bus, std::vector<TaggedPattern> routes, std::string_view changed) {
  std::vector<TaggedPattern> present = list_rules(bus, Rules::Kind::route);
  std::ranges::sort(present);
  std::ranges::sort(routes);
  // In this order, so that a key that stays on disk is never without a route.
  change_each(bus, without(routes, present), changed,
              [&](const TaggedPattern& route) { return bus.cache.rules.add_route(route); });
  change_each(bus, without(present, routes), changed, [&](const TaggedPattern& route) {
    bus.cache.rules.remove_route(route);
    return true;
  });
  finish_sweeps(bus, changed);
}

std::vector<TaggedPattern> list_rules(Context& bus, Rules::Kind kind) {
  std::vector<TreeEntry> entries;
  std::uint32_t part = 0;
  in_slices(bus, {"the list of rules"}, [&](Slice& slice) {
    for (; part < LabelTree::kParts; ++part) {
      if (slice.is_spent()) return Status::unmet;
      const std::size_t before = entries.size();
      bus.cache.rules.list(kind, part, entries);
      slice.spend(entries.size() - before);
    }
    return Status::done;
  });
  std::ranges::sort(entries, {}, &TreeEntry::label);
  std::vector<TaggedPattern> rules;
  rules.reserve(entries.size());
  for (TreeEntry& entry : entries) rules.push_back({std::move(entry.text), entry.value});
  return rules;
}

}  // namespace latchbus::detail
