#include "subscribe/subscription.hpp"

#include <algorithm>
#include <bit>
#include <exception>
#include <iterator>

#include "base/messages.hpp"
#include "data/pattern_set.hpp"
#include "publish/retry.hpp"
#include "read/value_builder.hpp"
#include "subscribe/joining.hpp"

namespace latchbus::detail {
namespace {

/// For checking that a queue fits the bus: a frame with a value of up to 96 bytes.
constexpr std::size_t kUsualFrameBytes = 128;
/// How far ahead joining fetches keys.
constexpr std::size_t kKeysAhead = 8;

/// Takes a key's value in the initial snapshot as known, without delivering it.
void pass_current(const Progress& progress) {
  const Seq seq = progress.last_seq() + 1;
  const Withheld withheld = progress.verdicts().as_of(seq);
  progress.set(seq, progress.flags() & Progress::kHasUnreported,
               withheld.includes_last ? withheld.count : progress.withheld_seen());
}

bool takes_every_kind(const SubscriberOptions& options) {
  return std::ranges::all_of(std::array{Kind::created, Kind::updated, Kind::erased},
                             [&](Kind kind) { return options.kinds.contains(kind); });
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

std::uint64_t Subscription::unreported(const Progress& progress) const noexcept {
  if ((progress.flags() & Progress::kHasUnreported) == 0) return 0;
  const auto found = unreported_.find(progress.number());
  return found != unreported_.end() ? found->second : progress.detail()->unreported;
}

std::uint64_t Subscription::keep_unreported(const Progress& progress, std::uint64_t count) {
  if (count == 0) return 0;
  const bool is_in_bus = progress.detail() != nullptr && !unreported_.contains(progress.number());
  (is_in_bus ? progress.detail()->unreported : unreported_[progress.number()]) = count;
  return Progress::kHasUnreported;
}

void Subscription::enter(std::span<const std::string> patterns, std::span<const Key> keys) {
  const SubscriberTable& subscribers = bus().channels.subscribers;
  std::size_t lines = progress_lines_for(keys);
  in_slices(bus(), {patterns.front()}, [&](Slice& slice) {
    if (!subscribers.make_body(slot())) return Status::no_room;
    const ProgressTable table = progress();
    if (!shares_queues_ || !takes_every_kind(options_)) table.body().has_details.store(1);
    if (!table.reserve(lines, slice)) return Status::no_room;
    lines = 0;
    for (; !patterns.empty(); patterns = patterns.subspan(1)) {
      const std::string& pattern = patterns.front();
      if (is_joined_.contains(pattern)) continue;
      if (slice.is_spent()) return Status::unmet;
      slice.spend(PatternIndex::steps_for(pattern));
      table.body().is_joining.store(1);
      if (!subscribers.add_pattern(number(), pattern)) return Status::no_room;
      if (patterns_.empty()) move_to(Phase::open);
      patterns_.push_back(pattern);
      is_joined_.emplace(pattern, false);
      ++unjoined_patterns_;
    }
    return Status::done;
  });
}

bool Subscription::start_from_now(const Key& key, const Progress& progress, bool is_restarting) {
  Offer now{};
  static_cast<void>(progress.read(key, now));  // Keys cannot go meanwhile.
  const bool is_delivered =
      now.version.present() && (is_restarting || options_.start == Start::current);
  std::uint64_t flags = 0;
  if (is_restarting) {
    const std::uint64_t lost =
        now.seq > progress.last_seq()
            ? progress.offered_before(bus().cache.segment, now.seq, now.withheld) +
                  (is_delivered || now.withheld.includes_last ? 0 : 1)
            : 0;
    flags = keep_unreported(progress, unreported(progress) + lost);
    this->progress().body().missed.fetch_add(lost, kRelaxed);
  }
  if (is_delivered) {
    progress.start_before(now, flags | Progress::kUnknown);
  } else {
    // With filters, it knows only of the keys that it has been given.
    const bool is_known = now.version.present() && !is_filtered();
    progress.set(now.seq, flags | (is_known ? 0 : Progress::kUnknown), now.withheld.count);
  }
  return is_delivered;
}

void Subscription::follow(std::span<const Key> keys, InitialSnapshot& snapshot,
                          bool is_restarting) {
  InitialSnapshot::Reading reading{
      !options_.keys_only || is_filtered(), !is_restarting,
      std::max<std::size_t>(slot().depth.load(), InitialSnapshot::kLeastReadAhead)};
  const ProgressTable table = progress();
  std::vector<Key> current;
  const auto one_slice = [&](Slice& slice) {
    FanOutChange change(bus().channels, member(), slice);
    for (; !keys.empty() && !slice.is_spent(); keys = keys.subspan(1), slice.spend()) {
      if (keys.size() > kKeysAhead) Key::prefetch_value(table.segment(), keys[kKeysAhead].number());
      const Key& key = keys.front();
      const Progress had = table.find(key.number());
      if (!key.exists() || (had && !is_restarting)) continue;
      if (!change.prepare(key)) return Status::no_room;
      const Progress now = had ? had : table.add(key, slice);
      if (!now) return Status::no_room;
      change.apply(key);
      if (start_from_now(key, now, static_cast<bool>(had))) current.push_back(key);
    }
    return Status::done;
  };
  // Values are read between slices, so that a failure leaves no key joined and unread.
  while (!keys.empty()) {
    std::exception_ptr failure;
    try {
      in_slices(bus(), {patterns_.front()}, one_slice);
    } catch (const Error&) {
      failure = std::current_exception();
    }
    for (const Key& key : current) read_ahead(key, snapshot, reading);
    current.clear();
    if (failure) std::rethrow_exception(failure);
    if (!keys.empty()) bus().cache.setup.give_way();
  }
}

void Subscription::add(std::span<const std::string> patterns, InitialSnapshot& snapshot) {
  std::vector<std::string> fresh;
  std::ranges::copy_if(patterns, std::back_inserter(fresh), [this](const std::string& pattern) {
    const auto found = is_joined_.find(pattern);
    return found == is_joined_.end() || !found->second;
  });
  if (fresh.empty()) return;
  // Counting the keys first leaves a subscriber as it was if the bus has no room for them.
  const std::uint64_t births = bus().header().birth_count.load();
  std::vector<Key> keys = keys_to_join(bus().channels, fresh);
  if (!patterns_.empty()) {
    std::erase_if(keys,
                  [this](const Key& key) { return progress().find(key.number()) && key.exists(); });
  }
  enter(fresh, keys);
  if (bus().header().birth_count.load() != births) keys = keys_to_join(bus().channels, fresh);

  if (snapshot.is_delivered(progress())) snapshot = {};
  snapshot.note_join(now_ns());
  follow(keys, snapshot, false);
  for (const std::string& pattern : fresh) {
    if (!std::exchange(is_joined_.at(pattern), true)) --unjoined_patterns_;
  }
  if (unjoined_patterns_ == 0) progress().body().is_joining.store(0);
  if (!known_.empty()) report_gone(fresh, snapshot);
}

void Subscription::restart(InitialSnapshot& snapshot) {
  in_setup(bus(), {patterns_.front()}, [&] {
    progress().body().is_joining.store(1);
    SubscriberTable::start_incarnation(slot());
    move_to(Phase::open);
    return Status::done;
  });
  known_.clear();
  snapshot = {};
  try {
    follow(keys_to_join(bus().channels, patterns_), snapshot, true);
  } catch (...) {
    move_to(Phase::suspended);  // It would not hear of some keys, so it must restart again.
    throw;
  }
  if (unjoined_patterns_ == 0) progress().body().is_joining.store(0);
}

bool Subscription::leave_shared_queues(Slice& slice) {
  const ProgressTable table = progress();
  if (shares_queues_) {
    if (!table.add_details(slice)) return !slice.lacks_block();
    shares_queues_ = false;
    leaving_shared_queues_.emplace();
  }
  if (!leaving_shared_queues_) return true;
  FanOutChange change(bus().channels, member(), slice);
  table.for_each_from(*leaving_shared_queues_, [&](const Progress& /*progress*/, const Key& key) {
    if (slice.is_spent() || !change.prepare(key)) return false;
    change.apply(key);
    slice.spend();
    return true;
  });
  if (slice.is_spent()) return false;
  leaving_shared_queues_.reset();
  return true;
}

bool Subscription::is_known_already(const Key& key, const Progress& progress) {
  KeyName name;
  if (known_.empty() || !key.copy_name(name)) return false;
  const auto known = known_.extract(std::string(name.view()));
  if (!known) return false;
  progress.set(progress.last_seq(), progress.flags() & ~Progress::kUnknown,
               progress.withheld_seen());
  Snapshot last{};
  Hash hash = 0;
  return read_hash(bus(), key, last, hash) && hash == known.mapped() &&
         last.seq == progress.last_seq() + 1;
}

void Subscription::report_gone(std::span<const std::string> patterns, InitialSnapshot& snapshot) {
  PatternSet taken;
  for (const std::string& pattern : patterns) taken.add(pattern);
  std::vector<std::string> gone;
  for (const auto& [name, hash] : known_) {
    if (taken.takes(name)) gone.push_back(name);
  }
  std::ranges::sort(gone);
  for (const std::string& name : gone) {
    known_.erase(name);
    if (options_.kinds.contains(Kind::erased)) snapshot.add_gone(bus(), name);
  }
}

void Subscription::read_ahead(const Key& key, InitialSnapshot& snapshot,
                              InitialSnapshot::Reading& reading) {
  const Progress found = progress().find(key.number());
  if (!found || !key.exists()) return;  // The subscriber has been suspended meanwhile.
  if (is_known_already(key, found) ||
      (!is_filtered() && !options_.kinds.contains(found.kind_of(true)))) {
    pass_current(found);
  } else if (options_.delivery == Delivery::latest) {
    snapshot.add_unread(found);
  } else {
    snapshot.add(bus(), key, found, reading);
  }
}

}  // namespace latchbus::detail
