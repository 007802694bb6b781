#include "subscribe/receiver.hpp"

#include <latchbus/topic.hpp>

#include "base/messages.hpp"
#include "read/value_builder.hpp"
#include "subscribe/selector.hpp"

namespace latchbus::detail {
namespace {

/// A publisher can make updates faster than they can be turned down. So one call goes through all
/// that were there when it began, and only so many that came since.
class WorkBudget {
 public:
  /// After each update that is turned down.
  bool is_spent(Clock::time_point time_of_update, std::uint32_t interests) noexcept {
    if (began_ == Clock::time_point{}) began_ = Clock::now();
    return time_of_update > began_ && ++late_ > 2 * std::uint64_t{interests} + kSpare;
  }

 private:
  static constexpr std::uint64_t kSpare = 1024;

  Clock::time_point began_;
  std::uint64_t late_ = 0;
};

/// How many of a gap's versions were lost, and not withheld by a screen. While writers are still
/// diverting later ones, the count waits.
std::uint64_t count_lost(Progress& progress, Seq seq) {
  const Seq last_seq = progress.last_seq.load(kRelaxed);
  const std::uint64_t gap = seq - last_seq - 1;
  std::uint64_t lost = gap;
  Diversions::update(progress.diversions, [&](Diversions& diversions) {
    const auto ahead =
        static_cast<std::int32_t>(diversions.latest_seq - static_cast<std::uint32_t>(seq));
    const bool examined =
        ahead == 0 || diversions.latest_seq == static_cast<std::uint32_t>(last_seq);
    const std::uint32_t count = ahead <= 0 ? diversions.count : 0;
    if (diversions.any_withheld != 0) lost = count - (examined && count != 0 ? 1 : 0);
    diversions.count -= count;
  });
  return lost;
}

/// Whether a queued version was lost to a later one that came by the dirty set, with no gap in the
/// numbers to count it.
bool was_overtaken_uncounted(const Progress& progress, Seq seq) {
  return seq < progress.last_seq.load(kRelaxed) && (progress.notes & Progress::kDelivered) != 0 &&
         Diversions::of(progress.diversions.load()).any_withheld != 0;
}

}  // namespace

Receiver::Receiver(const std::shared_ptr<Context>& bus, std::span<const std::string> patterns,
                   const SubscriberOptions& options)
    : subscription_(bus, options),
      selector_(options.where.empty() ? nullptr : std::make_unique<Selector>(subscription_)),
      takes_bytes_(!options.keys_only || selector_),
      waiter_(*this, subscription_, options.spin) {
  add(patterns);
  if (selector_) selector_->start();
}

Receiver::~Receiver() = default;

void Receiver::add(std::span<const std::string> patterns) {
  if (!subscription_.patterns().empty()) subscription_.require_open();
  if (patterns.empty()) fail(Errc::invalid_argument, "a subscriber needs at least one pattern");
  for (const std::string& pattern : patterns) validate_pattern(pattern);
  if (selector_) selector_->check_patterns(patterns);
  is_calm_ = false;
  subscription_.add(patterns, snapshot_);
  waiter_.signal_if_ready();
}

FilterId Receiver::add_filter(std::string_view text) {
  subscription_.require_open();
  const Filter filter(text);
  is_calm_ = false;
  if (!selector_) selector_ = std::make_unique<Selector>(subscription_);
  takes_bytes_ = true;
  return selector_->add(filter);
}

bool Receiver::remove_filter(FilterId id) {
  subscription_.require_open();
  return selector_ && selector_->remove(id);
}

void Receiver::repeat_report() noexcept {
  if (selector_) selector_->repeat_report();
}

void Receiver::restart() {
  lanes_.reset();
  dirty_ = {};
  is_calm_ = false;
  pending_.reset();
  subscription_.restart(snapshot_);
  if (selector_) selector_->start();
  waiter_.signal_if_ready();
}

bool Receiver::caught_up() {
  subscription_.require_open();
  // A key that changed before its turn may have come by a lane already.
  const auto is_unheard = [interests = subscription_.interests()](std::uint32_t index) {
    return interests.progress(index).last_seq.load(kRelaxed) == 0;
  };
  while (snapshot_.next_unread != snapshot_.unread.size() &&
         !is_unheard(snapshot_.unread[snapshot_.next_unread])) {
    ++snapshot_.next_unread;
  }
  return snapshot_.empty() && !(pending_ && pending_->owed && is_unheard(pending_->interest));
}

bool Receiver::must_read(const Progress& progress, bool present) const noexcept {
  return selector_ || subscription_.options().kinds.contains(progress.kind_of(present));
}

// `known` is whether the subscriber now takes the key to have a value.
void Receiver::note_passed(Progress& progress, Seq seq, std::uint64_t skipped, bool known,
                           Kind kind, Update* update) noexcept {
  constexpr std::uint64_t kFlags = Progress::kPresent | Progress::kDelivered;
  std::uint64_t delivered = progress.notes & Progress::kDelivered;
  std::uint64_t missed = progress.notes & ~kFlags;
  if (delivered != 0) missed += skipped;
  if (update != nullptr) {
    ValueBuilder::finish(*update, kind, missed);
    if (missed != 0) [[unlikely]] {
      missed_ += std::exchange(missed, 0);
      subscription_.interests().body().missed.store(missed_, kRelaxed);
    }
    delivered = Progress::kDelivered;
  }
  progress.notes = (known ? Progress::kPresent : 0) | delivered | missed;
  // [seen] Pairs with the acquire in the collector, which may now drop the key and reuse all this.
  progress.last_seq.store(seq, kRelease);
}

bool Receiver::conclude(Progress& progress, Seq seq, bool present, Update* update) {
  if (selector_) [[unlikely]]
    return conclude_filtered(progress, seq, present, *update);
  if (update != nullptr) ValueBuilder::clear_matches(*update);
  note_passed(progress, seq, seq - progress.last_seq.load(kRelaxed) - 1, present,
              progress.kind_of(present), update);
  return update != nullptr;
}

[[gnu::noinline]] bool Receiver::conclude_filtered(Progress& progress, Seq seq, bool present,
                                                   Update& update) {
  const SubscriberOptions& options = subscription_.options();
  const bool was_known = (progress.notes & Progress::kPresent) != 0;
  ValueBuilder::clear_matches(update);
  const bool matches = present && selector_->select(update);  // First, since it may throw.

  Kind kind = progress.kind_of(present);
  bool delivered = (present ? matches : was_known) && options.kinds.contains(kind);
  bool known = present && (matches || was_known);
  if (present && !matches && was_known && options.report_unmatched) {
    kind = Kind::unmatched;
    delivered = true;
    known = false;
  }
  if (!delivered || options.keys_only) ValueBuilder::drop_bytes(update);
  note_passed(progress, seq, count_lost(progress, seq), known, kind, delivered ? &update : nullptr);
  return delivered;
}

[[gnu::noinline]] bool Receiver::take_ready(Update& into) {
  while (snapshot_.next_ready != snapshot_.ready.size()) {
    InitialSnapshot::Ready& ready = snapshot_.ready[snapshot_.next_ready];
    bool delivered = true;
    if (ready.interest) {
      Progress& progress = subscription_.interests().progress(*ready.interest);
      delivered = conclude(progress, ready.update.seq(), true, &ready.update);
    } else {
      ValueBuilder::finish(ready.update, Kind::erased, 0);
    }
    into = std::move(ready.update);
    ++snapshot_.next_ready;
    if (delivered) return true;
  }
  return false;
}

bool Receiver::take_entry(LaneReader& lane, Update& into) {
  Context& bus = subscription_.bus();
  const LaneEntry& entry = lane.entry();
  const Version& version = entry.version;
  Progress& progress = subscription_.interests().progress(entry.interest);
  const Key key = Key::from_id(bus.cache.segment, progress.key.load(kRelaxed));
  if (version.form == Form::held) fetch_for_holding(lane);
  if (entry.seq <= progress.last_seq.load(kRelaxed)) [[unlikely]] {
    if (was_overtaken_uncounted(progress, entry.seq)) ++progress.notes;
    lane.pop();
    return false;
  }
  const bool read = must_read(progress, version.present());
  if (read) [[likely]] {
    // The key and the block stay for as long as we are open and have not passed them. So there is
    // no need to look at the key's lock, whose line the writer is using.
    const auto confirm = [this] { return subscription_.is_open(); };
    const ValueBuilder builder(bus, into);
    builder.start(entry.seq, version);
    const bool whole = key &&
                       (!takes_bytes_ || builder.take_bytes(version, &version.data, confirm)) &&
                       builder.take_name(key, confirm);
    if (!whole) subscription_.throw_lagged();
  }
  const bool delivered = conclude(progress, entry.seq, version.present(), read ? &into : nullptr);
  lane.pop();
  return delivered;
}

// No key unless it has a version that the subscriber has not passed.
Key Receiver::read_key(const Progress& progress, Snapshot& last) const noexcept {
  const Key key = Key::from_id(subscription_.bus().cache.segment, progress.key.load());
  return key && key.read(last) && last.seq > progress.last_seq.load(kRelaxed) ? key : Key{};
}

[[gnu::noinline]] void Receiver::choose_pending() noexcept {
  const Interests interests = subscription_.interests();
  while (!pending_) {
    const bool owed = snapshot_.next_unread != snapshot_.unread.size();
    const std::optional<std::uint32_t> index = owed ? snapshot_.unread[snapshot_.next_unread++]
                                                    : dirty_.next(subscription_.slot(), interests);
    if (!index) return;
    Snapshot last{};
    if (read_key(interests.progress(*index), last)) {  // [dirty]
      pending_ = {*index, last.seq, last.version.time_ns, owed, false};
    }
  }
}

[[gnu::noinline]] bool Receiver::take_pending(Update& into) {
  Progress& progress = subscription_.interests().progress(pending_->interest);
  const ValueBuilder builder(subscription_.bus(), into);
  // Once a key has been heard, all its later versions are queued or marked. Its last value could
  // only overtake a run that is still being pushed.
  if (pending_->owed && progress.last_seq.load(kRelaxed) != 0) {
    pending_.reset();
    return false;
  }
  // If the lanes have brought that version, any later one is queued or marked anew.
  while (progress.last_seq.load(kRelaxed) < pending_->seq) {
    Snapshot last{};
    const Key key = read_key(progress, last);
    if (!key) break;
    if (last.seq != pending_->seq && !pending_->renewed) {
      // What came since is probably queued. But only once, or a fast key would never be served.
      pending_ = {pending_->interest, last.seq, last.version.time_ns, pending_->owed, true};
      return false;
    }
    const bool read = must_read(progress, last.version.present());
    if (read) {
      builder.start(last.seq, last.version);
      const bool whole =
          (!takes_bytes_ ||
           builder.take_bytes(last.version, nullptr, [&] { return key.is_current(last.seq); })) &&
          builder.take_name(key, [&] { return key.exists(); });
      if (!whole) continue;
    }
    const bool delivered =
        conclude(progress, last.seq, last.version.present(), read ? &into : nullptr);
    pending_.reset();
    return delivered;
  }
  pending_.reset();
  return false;
}

bool Receiver::recall(std::uint32_t interest) noexcept {
  Progress& progress = subscription_.interests().progress(interest);
  const Key key = Key::from_id(subscription_.bus().cache.segment, progress.key.load(kRelaxed));
  if (!key) return false;
  const NamePlace place = key.name_place();
  if (place.block != 0) return false;
  recent_.interest = interest;
  recent_.progress = &progress;
  recent_.name.size = static_cast<std::uint16_t>(place.size);
  load_words(recent_.name.bytes.data(), place.bytes, recent_.name.bytes.size());
  return true;
}

[[gnu::flatten]] std::size_t Receiver::take_run(std::span<Update> batch) noexcept {
  // Copies, which no store to an update can make the compiler load again.
  LaneReader lane = *recent_.lane;
  const Recent recent = recent_;
  Context& bus = subscription_.bus();
  const SubscriberSlot& slot = subscription_.slot();
  const Seq last_seq = recent.progress->last_seq.load(kRelaxed);
  std::size_t count = 0;
  for (Update& update : batch) {
    const LaneEntry* const entry = lane.front();
    if (entry == nullptr || !lanes_.has_only_one(slot) || entry->interest != recent.interest ||
        entry->seq != last_seq + count + 1 || !entry->version.is_small()) {
      break;
    }
    ValueBuilder::clear(update);
    ValueBuilder(bus, update).take_small_successor(*entry, recent.name);
    ValueBuilder::finish(update, Kind::updated, 0);
    lane.step();
    ++count;
  }
  recent.progress->last_seq.store(last_seq + count, kRelease);  // [seen]
  lane.release();
  *recent.lane = lane;
  return count;
}

[[gnu::flatten]] bool Receiver::take(Update& into) {
  if (is_calm_) {
    ValueBuilder::clear(into);
    const FastTake seen = take_fast(into);
    if (seen != FastTake::unclear) return seen == FastTake::taken;
  }
  is_calm_ = false;
  recent_.interest = Recent::kNone;
  const bool taken = take_carefully(into);
  const SubscriberOptions& options = subscription_.options();
  is_calm_ =
      !selector_ && !options.keys_only && options.kinds.contains(Kind::updated) && is_routine();
  return taken;
}

[[gnu::noinline, gnu::flatten]] bool Receiver::take_carefully(Update& into) {
  subscription_.require_open();
  if (snapshot_.next_ready != snapshot_.ready.size()) [[unlikely]] {
    if (take_ready(into)) return true;
  }
  SubscriberSlot& slot = subscription_.slot();
  for (WorkBudget budget;;) {
    if (!snapshot_.empty() || dirty_.may_have_any(slot)) [[unlikely]]
      choose_pending();
    LaneReader* const lane = lanes_.earliest(subscription_.bus().cache.segment, slot);
    if (pending_ && (lane == nullptr || lane->entry().version.time_ns > pending_->time_ns)) {
      if (take_pending(into)) return true;
    } else if (lane == nullptr) {
      if (selector_) selector_->note_drained();
      return false;
    } else if (take_entry(*lane, into)) {
      return true;
    }
    if (selector_ && budget.is_spent(into.time(), subscription_.interests().count())) return false;
  }
}

}  // namespace latchbus::detail
