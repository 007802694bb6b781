// Earlier versions of keys, and the rules that say how many are kept.
#include <latchbus/bus.hpp>
#include <latchbus/topic.hpp>

#include "base/messages.hpp"
#include "keys/history.hpp"
#include "publish/write.hpp"
#include "read/value_builder.hpp"
#include "stream/administration.hpp"
#include "stream/rule_changes.hpp"

namespace latchbus {
namespace {

using namespace detail;
using std::chrono::milliseconds;

Policy policy_for(const KeyOptions& options) {
  Policy policy;
  if (options.history) {
    if (*options.history == 0 || *options.history > kMaxHistory) {
      fail(Errc::invalid_argument, "a history of ", *options.history,
           " is outside the range from 1, which keeps the latest alone, to ", kMaxHistory);
    }
    policy.history = static_cast<std::uint16_t>(*options.history);
  }
  if (options.ttl) {
    if (*options.ttl < Duration::zero() || *options.ttl > std::chrono::days(49)) {
      fail(Errc::invalid_argument, "a time to live of ", in_seconds(*options.ttl),
           " is outside the range from 0, which means never, to 49 days");
    }
    policy.ttl_ms =
        static_cast<std::uint32_t>(std::chrono::ceil<milliseconds>(*options.ttl).count());
  }
  return policy;
}

/// The versions that a key keeps: the last, and those within its depth and after its base.
struct Kept {
  /// False if the key has gone.
  bool read(const Key& key) {
    base = key.base_seq();
    if (!key.read(last)) return false;
    // A lower depth holds for readers at once, though the key trims its ring only when next
    // written. It is read second, since an earlier, lower depth would rule out versions that are
    // still kept.
    depth = std::max<std::size_t>(key.cell().wanted_history.load(), 1);
    return key.exists();
  }

  Snapshot last{};
  Seq base = 0;
  std::size_t depth = 1;
};

/// Finds a version, and if it is kept calls `use(key, version, confirm)` until that returns true.
template <class Use>
VersionState find_version(Context& bus, std::string_view name, Seq seq, Use&& use) {
  validate_key(name);
  if (seq == 0) return VersionState::never;
  for (;;) {
    const Key key = bus.cache.index.find(name);
    if (!key) {
      // It may have been one of the erased keys that were dropped.
      return seq <= bus.header().setup.seq_floor.load() ? VersionState::gone : VersionState::never;
    }
    Kept kept;
    if (!kept.read(key)) continue;
    Snapshot& found = kept.last;
    if (seq > found.seq) return VersionState::never;
    if (seq <= kept.base || found.seq - seq >= kept.depth) return VersionState::gone;

    std::optional<HistoryReader> history;
    if (seq != found.seq && !history.emplace(bus.cache.hazards, key).read(seq, found.version)) {
      if (history->stale()) continue;
      return VersionState::gone;
    }
    if (!found.version.present()) return VersionState::erase;
    const auto confirm = [&] {
      return history ? history->keeps(seq, found.version) : key.is_current(found);
    };
    if (use(key, found.version, confirm)) return VersionState::kept;
  }
}

}  // namespace

void Bus::configure(std::string_view pattern, const KeyOptions& options) {
  Context& bus = usable(attachment_);
  validate_pattern(pattern);
  const Policy policy = policy_for(options);
  if (!policy.history && !policy.ttl_ms) {
    fail(Errc::invalid_argument, "nothing to configure for ", in_quotes(pattern),
         ": give a history, a time to live, or both");
  }
  const TaggedPattern rule{std::string(pattern), policy.pack()};
  set_rules(bus, {&rule, 1}, Rules::Precedence::newer);
  save_rules(bus);
}

std::vector<Rule> Bus::rules() const {
  Context& bus = usable(attachment_);
  std::vector<Rule> rules;
  for (TaggedPattern& each : list_rules(bus)) {
    const Policy policy = Policy::unpack(each.tag);
    Rule& rule = rules.emplace_back(Rule{std::move(each.pattern), {.history = policy.history}});
    if (policy.ttl_ms) rule.options.ttl = milliseconds(*policy.ttl_ms);
  }
  return rules;
}

std::optional<Value> Bus::get(std::string_view key, Seq seq) const {
  Context& bus = usable(attachment_);
  std::optional<Value> value(std::in_place);
  const ValueBuilder builder(bus, *value);
  const auto build = [&](const Key& found, const Version& version, const auto& confirm) {
    builder.start(seq, version);
    return builder.take_bytes(version, nullptr, confirm) && builder.take_name(found, confirm);
  };
  if (find_version(bus, key, seq, build) != VersionState::kept) value.reset();
  return value;
}

VersionState Bus::version_state(std::string_view key, Seq seq) const {
  return find_version(usable(attachment_), key, seq, [](const auto&...) { return true; });
}

std::vector<Seq> Bus::history(std::string_view key) const {
  Context& bus = usable(attachment_);
  validate_key(key);
  while (const Key found = bus.cache.index.find(key)) {
    Kept kept;
    if (!kept.read(found)) continue;
    auto& [last, base, depth] = kept;
    if (last.seq == base) break;
    const HistoryReader earlier(bus.cache.hazards, found);
    Seq oldest = last.seq;
    while (last.seq - oldest + 1 < depth && earlier.read(oldest - 1, last.version)) --oldest;
    if (earlier.stale()) continue;
    std::vector<Seq> numbers(last.seq - oldest + 1);
    for (Seq& number : numbers) number = oldest++;
    return numbers;
  }
  return {};
}

std::optional<LastWrite> Bus::last_write(std::string_view key) const {
  Context& bus = usable(attachment_);
  while (const Key found = bus.cache.index.find(key)) {
    Snapshot last{};
    if (!found.read(last)) continue;
    const Version& version = last.version;
    if (!version.was_written()) return std::nullopt;
    return LastWrite{last.seq,
                     to_time_point(version.time_ns, usable(attachment_).header().suspended.get()),
                     static_cast<WriterId>(version.writer), version.if_absent};
  }
  validate_key(key);
  return std::nullopt;
}

WriterId Bus::writer_id() const { return static_cast<WriterId>(usable(attachment_).self()); }

std::optional<Diff> Bus::diff(std::string_view key, Seq from, Seq to) const {
  const std::optional<Value> base = get(key, from);
  const std::optional<Value> target = get(key, to);
  if (!base || !target) return std::nullopt;
  return Diff::between(base->bytes(), target->bytes());
}

}  // namespace latchbus
