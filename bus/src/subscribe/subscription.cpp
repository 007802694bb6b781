#include "subscribe/subscription.hpp"

#include <algorithm>
#include <bit>
#include <unordered_set>

#include "base/messages.hpp"
#include "data/topic_rules.hpp"
#include "heap/pattern_list.hpp"
#include "keys/key_order.hpp"
#include "publish/retry.hpp"
#include "read/value_builder.hpp"

namespace latchbus::detail {
namespace {

/// For checking that a queue fits the bus: a frame with a value of up to 96 bytes.
constexpr std::size_t kUsualFrameBytes = 128;
/// For a process that may not call `membarrier`. By then a maintenance pass of another has.
constexpr Duration kLongestWaitForBarrier = std::chrono::milliseconds(200);

bool any_matches(std::span<const std::string> patterns, std::string_view key) {
  return std::ranges::any_of(patterns,
                             [&](const std::string& pattern) { return matches(pattern, key); });
}

/// Takes a key's value in the initial snapshot as known, without delivering it.
void pass_current(Progress& progress) {
  const Seq seq = progress.last_seq.load(kRelaxed) + 1;
  if (const Withheld withheld = progress.verdicts.load().as_of(seq); withheld.includes_last) {
    progress.withheld_seen = withheld.count;
  }
  progress.is_known = true;
  progress.is_in_snapshot = false;
  progress.last_seq.store(seq);
}

SubscriberShape shape_for(const SubscriberOptions& options, std::size_t capacity) {
  if (options.queue_depth == 0 || options.queue_depth > kMaxQueueDepth) {
    fail(Errc::invalid_argument, "a queue depth of ", options.queue_depth,
         " is outside the range from 1 to ", kMaxQueueDepth);
  }
  const bool queues = options.delivery == Delivery::every;
  const auto depth = static_cast<std::uint32_t>(std::bit_ceil(options.queue_depth));
  const std::size_t wanted =
      std::max(options.queue_bytes, queues ? Heap::capacity_for(depth * kUsualFrameBytes + 1) : 0);
  if (wanted > capacity / 4) {
    fail(Errc::conflict, "a queue of ", in_units(wanted), " is more than a quarter of the bus's ",
         in_units(capacity), ". Lower queue_depth or queue_bytes, or raise the capacity");
  }
  if (!options.known.empty() && options.start == Start::now) {
    fail(Errc::invalid_argument,
         "known hashes are compared with the current values, which "
         "Start::now leaves out. Give one option or the other");
  }
  const std::size_t usual_bytes = std::min(capacity / 8, std::size_t{256} << 20);
  return {
      depth, options.queue_bytes != 0 ? options.queue_bytes : usual_bytes,
      (queues ? SubscriberSlot::kQueues : 0) | (options.keys_only ? SubscriberSlot::kKeysOnly : 0)};
}

}  // namespace

Subscription::Subscription(const std::shared_ptr<Context>& bus, const SubscriberOptions& options)
    : ClaimedSlot(bus, shape_for(options, usable(bus).cache.segment.capacity())),
      options_(options),
      shares_queues_(options.where.empty()) {
  for (KeyHash& each : std::exchange(options_.known, {})) {
    validate_key(each.key);
    if (each.hash != 0) known_[std::move(each.key)] = each.hash;
  }
  if (!options.where.empty()) mark_filtered();
}

void Subscription::mark_filtered() const noexcept {
  if (is_filtered()) return;
  slot().flags.store((slot().flags.load() & ~SubscriberSlot::kKeysOnly) |
                     SubscriberSlot::kFiltered |
                     (options_.report_unmatched ? SubscriberSlot::kReportsUnmatched : 0));
}

void Subscription::throw_lagged() const {
  fail(Errc::lagged, "the subscriber to ", in_quotes(patterns_.empty() ? "" : patterns_.front()),
       " on bus ", in_quotes(bus().cache.segment.name()), " fell so far behind that erases were ",
       "lost. Call restart() to get the current values again");
}

Member Subscription::member() const noexcept {
  Member member = bus().channels.subscribers.member_in(number());
  member.is_filtered = shares_queues_ ? 0 : 1;
  return member;
}

std::vector<Key> Subscription::own_keys() const {
  std::vector<Key> keys;
  for (const std::string& pattern : patterns_) {
    for (KeyWalk walk(bus().cache.segment, pattern); walk.next();) keys.push_back(walk.key());
  }
  std::unordered_set<KeyNumber> seen;
  if (patterns_.size() > 1)
    std::erase_if(keys, [&](const Key& key) { return !seen.insert(key.number()).second; });
  return keys;
}

bool Subscription::prepare_to_join(std::span<const Key> keys, Member member,
                                   Replacements& into) const {
  const SubscriberTable& table = bus().channels.subscribers;
  for (const Key& key : keys) {
    const FanOutView old(key);
    const auto [replacement, is_new] = into.try_emplace(old.ref(), 0);
    const auto for_each_member = [&](const auto& visit) {
      visit(member);
      for (const std::atomic<Member>& each : old.members()) {
        const Member other = each.load(kRelaxed);
        if (other.subscriber != member.subscriber && table.attached(other) != nullptr) visit(other);
      }
    };
    if (is_new && !table.fan_outs().find_or_make(for_each_member, replacement->second))
      return false;
  }
  return true;
}

void Subscription::join(std::span<const Key> keys, const Replacements& replacements) const {
  const Channels& channels = bus().channels;
  // A fan-out that is some keys' replacement may be others' old one, and must outlast their
  // leaving.
  for (const auto& [old, replacement] : replacements)
    channels.subscribers.fan_outs().retain(replacement);
  for (const Key& key : keys) {
    channels.subscribers.fan_outs().assign(key, replacements.at(key.cell().fan_out.load()));
    Bias* const bias = channels.biases.find(key.holder());  // [fan-out]
    for (Backoff backoff(kLongestWaitForBarrier);
         bias != nullptr && !channels.biases.revoke(*bias, Biases::Wait::for_barrier) &&
         backoff.wait();) {
    }
  }
  for (const auto& [old, replacement] : replacements)
    channels.subscribers.fan_outs().release(replacement);
}

std::uint64_t Subscription::start_from_now(Progress& progress, bool delivers_current,
                                           std::vector<Progress*>& current) const {
  Offer now{};
  static_cast<void>(
      progress.read(this->progress().key_of(progress), now));  // Keys cannot go meanwhile.
  const bool is_delivered = delivers_current && now.version.present();
  const bool is_news = now.seq > progress.last_seq.load(kRelaxed);
  const std::uint64_t passed = !is_news ? 0
                                        : progress.offered_before(now.seq, now.withheld) +
                                              (is_delivered || now.withheld.includes_last ? 0 : 1);
  progress.withheld_seen =
      now.withheld.count - (is_delivered && now.withheld.includes_last ? 1 : 0);
  // With filters, it knows only of the keys that it has been given.
  progress.is_known = !is_delivered && now.version.present() && !is_filtered();
  progress.is_in_snapshot = is_delivered;
  progress.last_seq.store(now.seq - (is_delivered ? 1 : 0));
  if (is_delivered) current.push_back(&progress);
  return passed;
}

Status Subscription::link(std::span<const std::string> patterns, std::vector<Progress*>& current) {
  const Cache& cache = bus().cache;
  if (!bus().channels.subscribers.make_body(slot())) return Status::no_room;

  std::vector<std::string> all = patterns_;
  std::vector<Key> keys;
  for (const std::string& pattern : patterns) {
    if (std::ranges::find(all, pattern) != all.end()) continue;
    for (KeyWalk walk(cache.segment, pattern); walk.next();) {
      if (!any_matches(all, walk.name())) keys.push_back(walk.key());
    }
    all.push_back(pattern);
  }
  std::vector<TaggedPattern> list;
  list.reserve(all.size());
  for (const std::string& pattern : all) list.push_back({pattern});
  current.reserve(keys.size());
  const ProgressTable table = progress();
  Replacements replacements;
  // After these three nothing can fail.
  if (!table.reserve(keys.size()) || !prepare_to_join(keys, member(), replacements) ||
      !PatternList(cache.segment, table.body().patterns).store(list, cache.heap, cache.setup)) {
    return Status::no_room;
  }
  if (patterns_.empty()) move_to(Phase::open);
  patterns_ = std::move(all);

  for (const Key& key : keys) table.add(key, key.cell().seq.load());
  join(keys, replacements);
  for (const Key& key : keys)
    start_from_now(*table.find(key.number()), options_.start == Start::current, current);
  return Status::done;
}

void Subscription::add(std::span<const std::string> patterns, InitialSnapshot& snapshot) {
  std::vector<Progress*> current;
  in_setup(bus(), {patterns.front()}, [&] { return link(patterns, current); });
  if (snapshot.is_delivered()) snapshot = {};
  if (!known_.empty()) skip_known(patterns, current, snapshot);
  read_ahead(current, snapshot, true);
}

std::vector<Progress*> Subscription::restart() {
  std::vector<Progress*> current;
  in_setup(bus(), {patterns_.front()}, [&] {
    const std::vector<Key> keys = own_keys();
    current.reserve(keys.size());
    Member next = member();
    ++next.incarnation;
    Replacements replacements;
    if (!prepare_to_join(keys, next, replacements)) return Status::no_room;
    SubscriberTable::start_incarnation(slot());
    move_to(Phase::open);
    join(keys, replacements);
    const ProgressTable table = progress();
    for (const Key& key : keys) {
      Progress& each = *table.find(key.number());
      const std::uint64_t lost = start_from_now(each, true, current);
      each.unreported += lost;
      table.body().missed.fetch_add(lost, kRelaxed);
    }
    return Status::done;
  });
  known_.clear();
  return current;
}

void Subscription::leave_shared_queues() {
  if (!shares_queues_) return;
  const std::vector<Key> keys = own_keys();
  Member own = member();
  own.is_filtered = 1;
  Replacements replacements;
  if (!prepare_to_join(keys, own, replacements)) return;
  shares_queues_ = false;
  join(keys, replacements);
}

void Subscription::skip_known(std::span<const std::string> patterns,
                              std::vector<Progress*>& current, InitialSnapshot& snapshot) {
  std::erase_if(current, [&](Progress* each) {
    const Key key = progress().key_of(*each);
    KeyName name;
    if (!key.copy_name(name)) return false;
    const auto known = known_.extract(std::string(name.view()));
    if (!known) return false;
    each->is_known = true;
    Snapshot last{};
    Hash hash = 0;
    if (!read_hash(bus(), key, last, hash) || hash != known.mapped() ||
        last.seq != each->last_seq.load() + 1)
      return false;
    pass_current(*each);
    return true;
  });

  std::vector<std::string> gone;
  for (const auto& [name, hash] : known_) {
    if (any_matches(patterns, name)) gone.push_back(name);
  }
  std::ranges::sort(gone);
  for (const std::string& name : gone) {
    known_.erase(name);
    if (options_.kinds.contains(Kind::erased)) snapshot.add_gone(bus(), name);
  }
}

void Subscription::read_ahead(std::span<Progress* const> current, InitialSnapshot& snapshot,
                              bool is_joining) const {
  std::size_t room = std::max<std::size_t>(slot().depth.load(), InitialSnapshot::kLeastReadAhead);
  for (Progress* const each : current) {
    if (!is_filtered() && !options_.kinds.contains(each->kind_of(true))) {
      pass_current(*each);
    } else if (options_.delivery == Delivery::latest) {
      snapshot.add_unread(*each);
    } else {
      snapshot.add(bus(), *each, !options_.keys_only || is_filtered(), is_joining, room);
    }
  }
}

}  // namespace latchbus::detail
