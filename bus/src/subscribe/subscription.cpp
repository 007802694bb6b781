#include "subscribe/subscription.hpp"

#include <algorithm>
#include <bit>

#include "base/messages.hpp"
#include "data/topic_rules.hpp"
#include "heap/pattern_list.hpp"
#include "keys/key_order.hpp"
#include "publish/retry.hpp"
#include "read/value_builder.hpp"

namespace latchbus::detail {
namespace {

/// Reading ahead stops well short of the limits on holds, which the program's own reads share.
constexpr std::size_t kMostHeldAhead = 256;

bool any_matches(std::span<const std::string> patterns, std::string_view key) {
  return std::ranges::any_of(patterns,
                             [&](const std::string& pattern) { return matches(pattern, key); });
}

SubscriberShape shape_for(const SubscriberOptions& options, std::size_t capacity) {
  if (options.queue_depth == 0 || options.queue_depth > kMaxQueueDepth) {
    fail(Errc::invalid_argument, "a queue depth of ", options.queue_depth,
         " is outside the range from 1 to ", kMaxQueueDepth);
  }
  const bool queues = options.delivery == Delivery::every;
  const auto depth = static_cast<std::uint32_t>(std::bit_ceil(options.queue_depth));
  const std::size_t wanted =
      std::max(options.queue_bytes, queues ? Heap::capacity_for(Lane::bytes_for(depth)) : 0);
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
      options_(options) {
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

Status Subscription::link(std::span<const std::string> patterns, bool owe,
                          std::vector<std::uint32_t>& owing) {
  const Cache& cache = bus().cache;
  const SubscriberTable& table = bus().channels.subscribers;
  if (!table.make_body(number())) return Status::no_room;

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
  owing.reserve(keys.size());
  // After these two nothing can fail.
  if (!table.reserve_interests(number(), keys.size()) ||
      !PatternList(cache.segment, interests().body().patterns)
           .store(list, cache.heap, cache.setup)) {
    return Status::no_room;
  }
  if (patterns_.empty()) move_to(Phase::open);
  patterns_ = std::move(all);

  for (const Key& key : keys) {
    const std::uint32_t index = table.follow(number(), key);
    Snapshot last{};
    static_cast<void>(key.read(last));  // [fan-out] Keys cannot go while we have the lock.
    if (owe && last.version.present()) {
      owing.push_back(index);
    } else {
      // With filters, it knows only of the keys that it has been given.
      interests().progress(index).start_after(last.seq, last.version.present() && !is_filtered());
    }
  }
  return Status::done;
}

void Subscription::add(std::span<const std::string> patterns, InitialSnapshot& snapshot) {
  std::vector<std::uint32_t> owing;
  in_setup(bus(), {patterns.front()},
           [&] { return link(patterns, options_.start == Start::current, owing); });
  if (snapshot.empty()) snapshot = {};
  if (!known_.empty()) skip_known(patterns, owing, snapshot);
  read_ahead(owing, snapshot);
}

void Subscription::restart(InitialSnapshot& snapshot) {
  bus().require_usable();
  move_to(Phase::suspended);
  snapshot = {};
  known_.clear();
  const std::vector<std::string> patterns = patterns_;
  std::vector<std::uint32_t> owing;
  in_setup(bus(), {patterns.front()}, [&]() -> Status {
    if (const ParticipantId writer = bus().channels.subscribers.strip(number())) {
      return {Status::key_locked, writer};
    }
    patterns_.clear();
    const Status status = link(patterns, true, owing);
    if (!status.ok()) patterns_ = patterns;
    return status;
  });
  read_ahead(owing, snapshot);
}

void Subscription::skip_known(std::span<const std::string> patterns,
                              std::vector<std::uint32_t>& owing, InitialSnapshot& snapshot) {
  std::erase_if(owing, [&](std::uint32_t index) {
    Progress& progress = interests().progress(index);
    const Key key = Key::from_id(bus().cache.segment, progress.key.load());
    KeyName name;
    if (!key || !key.copy_name(name)) return false;
    const auto known = known_.extract(std::string(name.view()));
    if (!known) return false;
    progress.notes = Progress::kPresent;
    Snapshot last{};
    Hash hash = 0;
    if (!read_hash(bus(), key, last, hash) || hash != known.mapped()) return false;
    progress.start_after(last.seq, true);
    return true;
  });

  std::vector<std::string> gone;
  for (const auto& [name, hash] : known_) {
    if (any_matches(patterns, name)) gone.push_back(name);
  }
  std::ranges::sort(gone);
  for (const std::string& name : gone) {
    known_.erase(name);
    if (!options_.kinds.contains(Kind::erased)) continue;
    // The number is 0, since that of the erase may be long forgotten.
    Version erase{};
    erase.time_ns = now_ns();
    const ValueBuilder builder(bus(), snapshot.ready.emplace_back().update);
    builder.start(0, erase);
    builder.copy_name(name);
  }
}

void Subscription::read_ahead(std::span<const std::uint32_t> owing,
                              InitialSnapshot& snapshot) const {
  const HazardPointers& hazards = bus().cache.hazards;
  std::size_t room = options_.delivery == Delivery::every ? slot().depth.load() : 0;
  snapshot.ready.reserve(snapshot.ready.size() + std::min(room, owing.size()));
  // Whether the key is dealt with.
  const auto read_now = [&](std::uint32_t index) {
    Progress& progress = interests().progress(index);
    const Key key = Key::from_id(bus().cache.segment, progress.key.load());
    const bool wanted = is_filtered() || options_.kinds.contains(progress.kind_of(true));
    Snapshot last{};
    if ((wanted && room == 0) || !key || !key.read(last) || !last.version.present()) return false;
    if (!wanted) {
      progress.start_after(last.seq, true);
      return true;
    }
    const bool takes_hold = last.version.form == Form::held || key.name_place().block != 0;
    if (takes_hold &&
        (hazards.count() >= kMostHeldAhead ||
         hazards.bytes() + last.version.footprint() > bus().cache.segment.capacity() / 16)) {
      return false;
    }
    InitialSnapshot::Ready ready{index, {}};
    const ValueBuilder builder(bus(), ready.update);
    const auto confirm = [&] { return key.is_current(last.seq); };
    builder.start(last.seq, last.version);
    if (!builder.take_name(key, confirm)) return false;
    if ((!options_.keys_only || is_filtered()) &&
        !builder.take_bytes(last.version, nullptr, confirm))
      return false;
    snapshot.ready.push_back(std::move(ready));
    --room;
    return true;
  };
  for (const std::uint32_t index : owing) {
    try {
      if (read_now(index)) continue;
    } catch (const Error&) {
      room = 0;  // Other readers have left no quota, so the rest wait their turn.
    }
    snapshot.unread.push_back(index);
  }
}

}  // namespace latchbus::detail
