#include "subscribe/joining.hpp"

#include <algorithm>

#include "base/backoff.hpp"
#include "data/pattern_set.hpp"
#include "data/topic_rules.hpp"
#include "keys/key_order.hpp"

namespace latchbus::detail {
namespace {

/// For a process that may not call `membarrier`. By then a maintenance pass of another has.
constexpr Duration kLongestWaitForBarrier = std::chrono::milliseconds(200);

/// Sees to it that the key's writer fences.
void revoke_bias_on(const Biases& biases, const Key& key) {
  Bias* const bias = biases.find(key.holder());  // [fan-out]
  for (Backoff backoff(kLongestWaitForBarrier);
       bias != nullptr && !biases.revoke(*bias, Biases::Wait::for_barrier) && backoff.wait();) {
  }
}

/// The places of patterns whose keys all lie within the walk for the first.
using PatternGroup = std::vector<std::size_t>;

/// No two groups' walks come to the same key.
std::vector<PatternGroup> group_by_prefix(std::span<const std::string> patterns) {
  const auto is_exact = [&](std::size_t place) {
    return literal_prefix(patterns[place]).size() == patterns[place].size();
  };
  std::vector<std::pair<std::string_view, std::size_t>> prefixes;
  prefixes.reserve(patterns.size());
  for (const std::string& pattern : patterns) {
    prefixes.emplace_back(literal_prefix(pattern), prefixes.size());
  }
  std::ranges::stable_sort(
      prefixes, {}, [&](const auto& each) { return std::pair(each.first, is_exact(each.second)); });

  std::vector<PatternGroup> groups;
  std::string_view walked;
  for (const auto& [prefix, place] : prefixes) {
    const bool is_within =
        !groups.empty() &&
        (is_exact(groups.back().front()) ? prefix == walked : prefix.starts_with(walked));
    if (!is_within) {
      groups.emplace_back();
      walked = prefix;
    }
    groups.back().push_back(place);
  }
  return groups;
}

}  // namespace

std::vector<Key> keys_to_join(const Channels& channels, std::span<const std::string> patterns) {
  // Each key is listed under the first pattern that takes it.
  std::vector<std::vector<Key>> listed(patterns.size());
  for (const PatternGroup& group : group_by_prefix(patterns)) {
    const std::string& widest = patterns[group.front()];
    PatternSet taken;
    for (const std::size_t place : group) taken.add(patterns[place], place);
    for (KeyWalk walk(channels.cache.segment, widest); walk.next_with_prefix();) {
      const std::size_t place = taken.first_to_take(walk.name());
      if (place == PatternSet::kNone) continue;
      listed[place].push_back(walk.key());
      revoke_bias_on(channels.biases, walk.key());  // Now, since that may mean waiting.
    }
  }
  std::vector<Key> keys = std::move(listed.front());
  for (const std::vector<Key>& more : std::span(listed).subspan(1)) {
    keys.insert(keys.end(), more.begin(), more.end());
  }
  return keys;
}

std::size_t progress_lines_for(std::span<const Key> keys) {
  if (keys.size() <= KeyLine::kKeys) return keys.size();
  std::vector<bool> is_counted(std::size_t{keys.front().segment().chunk_count()} *
                               KeyLine::kLinesPerPage);
  std::size_t lines = 0;
  for (const Key& key : keys) {
    const std::uint32_t line = KeyLine::number_for(key.number());
    if (!is_counted[line]) ++lines;
    is_counted[line] = true;
  }
  return lines;
}

FanOutChange::~FanOutChange() {
  for (const auto& [old, replacement] : replacements_) {
    channels_.subscribers.fan_outs().release(old);
    channels_.subscribers.fan_outs().release(replacement);
  }
}

bool FanOutChange::prepare(const Key& key) {
  const Ref ref = key.cell().fan_out.load();
  if (last_ != nullptr && last_->first == ref) return true;
  if (const auto found = replacements_.find(ref); found != replacements_.end()) {
    last_ = &*found;
    return true;
  }
  const SubscriberTable& table = channels_.subscribers;
  const FanOutView old(key);
  const auto for_each_member = [&](const auto& visit) {
    visit(member_);
    for (const std::atomic<Member>& each : old.members()) {
      const Member other = each.load(kRelaxed);
      if (other.subscriber != member_.subscriber && table.attached(other) != nullptr) visit(other);
    }
  };
  Ref replacement = 0;
  if (!table.fan_outs().find_or_make(for_each_member, replacement)) return false;
  slice_.spend(2 + 2 * old.members().size() / kMembersPerStep);
  last_ = &*replacements_.emplace(ref, replacement).first;
  table.fan_outs().retain(ref);
  table.fan_outs().retain(replacement);
  return true;
}

void FanOutChange::apply(const Key& key) const {
  channels_.subscribers.fan_outs().assign(key, last_->second);
  revoke_bias_on(channels_.biases, key);
}

}  // namespace latchbus::detail
