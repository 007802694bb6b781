#include "keys/rules.hpp"

#include "base/clock.hpp"
#include "data/topic_rules.hpp"
#include "heap/slice.hpp"
#include "keys/key_order.hpp"

namespace latchbus::detail {
namespace {

constexpr std::uint64_t kHasTtl = bit(48);
/// A sweep's value is this, or the id of the last key that it has passed.
constexpr std::uint64_t kSweepStart = 1;

// A rule's value: | kind | tag |
constexpr int kTagBits = 56;

constexpr std::uint64_t rule_value(Rules::Kind kind, std::uint64_t tag) {
  return static_cast<std::uint64_t>(kind) << kTagBits | tag;
}
Rules::Kind kind_of_rule(const TreeNode& rule) {
  return static_cast<Rules::Kind>(rule.value.load() >> kTagBits);
}
std::uint64_t tag_of_rule(const TreeNode& rule) { return rule.value.load() % bit(kTagBits); }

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

Policy overlay(const Policy& over, const Policy& under) {
  return {over.history ? over.history : under.history, over.ttl_ms ? over.ttl_ms : under.ttl_ms};
}

}  // namespace

std::uint64_t Policy::pack() const noexcept {
  return std::uint64_t{history.value_or(0)} << 32 | (ttl_ms ? kHasTtl | *ttl_ms : 0);
}

Policy Policy::unpack(std::uint64_t tag) noexcept {
  Policy policy;
  if (const auto depth = static_cast<std::uint16_t>(tag >> 32)) policy.history = depth;
  if ((tag & kHasTtl) != 0) policy.ttl_ms = static_cast<std::uint32_t>(tag);
  return policy;
}

bool Rules::add(std::string_view pattern, std::uint64_t value) const noexcept {
  const std::uint64_t label = index().new_label();
  state().noted_rule.store(label);
  TreeNode* const rule = entries().find_or_make(label, pattern);
  if (rule == nullptr || !index().add(*rule)) {
    discard_noted();
    return false;
  }
  rule->value.store(value);
  state().noted_rule.store(0);  // Dying before this line takes the rule away again.
  return true;
}

void Rules::discard_noted() const noexcept {
  const std::uint64_t label = state().noted_rule.load();
  if (TreeNode* const rule = entries().find(label)) {
    index().remove(*rule);
    rule->value.store(0);
  }
  entries().prune(label);
  state().noted_rule.store(0);
}

bool Rules::set(std::string_view pattern, const Policy& policy,
                Precedence precedence) const noexcept {
  TreeNode* found = nullptr;
  index().for_each_equal(pattern, [&](TreeNode& rule) {
    if (kind_of_rule(rule) == Kind::policy) found = &rule;
  });
  if (found == nullptr) return add(pattern, rule_value(Kind::policy, policy.pack()));
  const Policy older = Policy::unpack(tag_of_rule(*found));
  const Policy merged =
      precedence == Precedence::newer ? overlay(policy, older) : overlay(older, policy);
  found->value.store(rule_value(Kind::policy, merged.pack()));
  return true;
}

bool Rules::add_route(const TaggedPattern& route) const noexcept {
  return add(route.pattern, rule_value(Kind::route, route.tag));
}

void Rules::remove_route(const TaggedPattern& route) const noexcept {
  index().for_each_equal(route.pattern, [&](const TreeNode& rule) {
    if (rule.value.load() == rule_value(Kind::route, route.tag)) {
      state().noted_rule.store(rule.label.load());
    }
  });
  discard_noted();
}

void Rules::list(Kind kind, std::uint32_t part, std::vector<TreeEntry>& into) const {
  entries().for_each_in(part, [&](const TreeNode& rule) {
    if (kind_of_rule(rule) == kind) into.emplace_back(rule).value = tag_of_rule(rule);
  });
}

void Rules::apply_to(const Key& key, std::string_view name) const noexcept {
  Route route;
  Choice<std::uint16_t> history;
  Choice<std::uint32_t> ttl_ms;
  index().for_each_match(name, [&](const TreeNode& rule) {
    if (kind_of_rule(rule) == Kind::route) {
      return route.add({static_cast<std::uint8_t>(tag_of_rule(rule))});
    }
    const Policy policy = Policy::unpack(tag_of_rule(rule));
    history.consider(rule.text(), policy.history);
    ttl_ms.consider(rule.text(), policy.ttl_ms);
  });
  key.set_route(route);
  key.cell().wanted_history.store(history.value, kRelaxed);
  key.cell().ttl_ms.store(ttl_ms.value, kRelaxed);
  if (ttl_ms.value == 0) return;
  // Due at once, and unlike any earlier entry, so that a maintenance pass that is under way cannot
  // put it off.
  const std::uint32_t chunk = chunk_of(key.number());
  segment_.chunk(chunk).expiry_ns.store(now_ns());
  heap_.chunks().offer(chunk, kOffersExpiry);
}

bool Rules::begin_sweep(std::string_view pattern) const noexcept {
  if (!KeyWalk(segment_, pattern).next_with_prefix()) return true;
  const LabelTree sweeps(setup_, state().sweeps);
  for (std::uint64_t label = hash_of_text(pattern);; ++label) {
    TreeNode* const sweep = sweeps.find_or_make(label, pattern);
    if (sweep == nullptr) return false;
    if (sweep->text() != pattern) continue;
    sweep->value.store(kSweepStart);
    return true;
  }
}

void Rules::continue_sweep() const noexcept {
  const LabelTree sweeps(setup_, state().sweeps);
  TreeNode* const sweep = sweeps.any_leaf();
  if (sweep == nullptr) return state().sweeps.store(0);  // The link is damaged.
  KeyWalk walk(segment_, sweep->text());
  // If that key has been dropped, the sweep starts again.
  const std::uint64_t id = sweep->value.load();
  if (const Key last = Key::at(segment_, static_cast<KeyNumber>(id)); last && last.id() == id) {
    walk.resume_after(last);
  }
  for (Slice slice(heap_); walk.next_with_prefix(); slice.spend()) {
    if (matches(sweep->text(), walk.name())) apply_to(walk.key(), walk.name());
    if (slice.is_spent()) return sweep->value.store(walk.key().id());
  }
  sweep->value.store(0);
  sweeps.prune(sweep->label.load());
}

void Rules::settle() const noexcept {
  if (state().noted_rule.load() != 0) discard_noted();
  if (is_sweeping()) continue_sweep();
}

}  // namespace latchbus::detail
