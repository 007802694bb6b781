#include "subscribe/liveliness.hpp"

#include <algorithm>

#include "base/messages.hpp"
#include "read/value_builder.hpp"
#include "subscribe/waitable.hpp"

namespace latchbus::detail {
namespace {

/// A longer deadline never comes, and adding it to a time could overflow.
constexpr Duration kLongestDeadline = std::chrono::years(100);
/// A publisher that is running finishes its event long before this many looks.
constexpr int kLooksAtAnUnfinishedEvent = 256;

bool wants_writer_lost(const SubscriberOptions& options) noexcept {
  return options.report_writer_lost || options.kinds.contains(Kind::writer_lost);
}

bool has_id(const std::vector<std::uint64_t>& ids, std::uint64_t id) noexcept {
  return std::ranges::find(ids, id) != ids.end();
}

}  // namespace

bool Liveliness::is_wanted_by(const SubscriberOptions& options) noexcept {
  return options.deadline != Duration::zero() || wants_writer_lost(options);
}

std::unique_ptr<Liveliness> Liveliness::start_for(const Subscription& subscription) {
  const SubscriberOptions& options = subscription.options();
  if (options.deadline < Duration::zero()) {
    fail(Errc::invalid_argument, "a deadline of ", options.deadline.count(),
         " ns is negative. Give the longest time between a key's values, or 0 for none");
  }
  return is_wanted_by(options) ? std::make_unique<Liveliness>(subscription) : nullptr;
}

Liveliness::Liveliness(const Subscription& subscription)
    : subscription_(subscription),
      bus_(subscription.bus()),
      deadline_ns_(static_cast<std::uint64_t>(
          std::min(subscription.options().deadline, kLongestDeadline).count())),
      reports_writer_lost_(wants_writer_lost(subscription.options())),
      next_event_(bus_.channels.announcer.event_count()) {
  subscription.slot().flags.fetch_or(SubscriberSlot::kWatchesKeys);
}

// Keys and reports ------------------------------------------------------------------------------

Liveliness::WatchedKey* Liveliness::find_or_add(std::uint64_t key_id) {
  if (const auto known = keys_.find(key_id); known != keys_.end()) return &known->second;
  const Progress progress = subscription_.progress().find(static_cast<KeyNumber>(key_id));
  const Key key = progress ? subscription_.progress().key_of(progress) : Key();
  if (!key || key.id() != key_id) return nullptr;
  WatchedKey fresh;
  fresh.key = key;
  KeyName name;
  if (!fresh.key.copy_name(name)) return nullptr;
  fresh.name = name.view();
  fresh.last.seq = progress.last_seq();
  fresh.accounted_seq = fresh.key.base_seq();
  fresh.is_reported = !subscription_.is_filtered();
  // So that a key that is known needs no more memory for its usual reports.
  if (reports_writer_lost_) fresh.losses.reserve(2);
  if (reports_.capacity() < 2 * (keys_.size() + 1)) reports_.reserve(4 * (keys_.size() + 1));

  WatchedKey& watched = keys_.emplace(key_id, std::move(fresh)).first->second;
  try {
    watched.place = deadlines_.add(watched);
  } catch (...) {
    keys_.erase(key_id);
    throw;
  }
  return &watched;
}

void Liveliness::forget_dropped_keys() {
  if (keys_.size() <= 2 * keys_at_last_forgetting_) return;
  std::erase_if(keys_, [this](const auto& entry) {
    const bool is_dropped = !entry.second.key.exists() && !entry.second.has_publisher;
    if (is_dropped) deadlines_.remove(entry.second.place);
    return is_dropped;
  });
  keys_at_last_forgetting_ = keys_.size();
}

void Liveliness::adopt_keys() {
  subscription_.progress().for_each([this](const Progress& progress, const Key& key) {
    const bool is_new = !keys_.contains(key.id());
    WatchedKey* const watched = find_or_add(key.id());
    Snapshot last{};
    if (watched == nullptr || !key.read(last)) return;
    const bool is_passed = last.seq <= progress.last_seq();
    if (is_passed && (is_new || last.seq > watched->last.seq))
      pass(*watched, last, progress.is_known());
  });
  if (!reports_writer_lost_) return;
  read_events();
  review(false);
  note_events_read();
}

void Liveliness::restart() {
  if (held_) subscription_.progress().body().missed.fetch_add(1, kRelaxed);
  held_.reset();
  adopt_keys();
}

void Liveliness::pass(WatchedKey& watched, const Snapshot& version, bool is_known) {
  const Version& passed = version.version;
  watched.last = {version.seq, passed.time_ns, passed.writer, passed.type};
  watched.is_reported = !subscription_.is_filtered() || is_known;
  watched.deadline_ns = has_deadline() && passed.present() ? passed.time_ns + deadline_ns_ : kNever;
  deadlines_.set(watched.place, watched.deadline_ns);
  report_losses_up_to(watched, version.seq);
}

void Liveliness::note(const Progress& progress, const Snapshot& version, bool is_known) {
  // A publisher's event comes before its first version.
  read_events();
  if (!progress.is_in_snapshot()) advance_to(version.version.time_ns);
  WatchedKey* const watched = find_or_add(subscription_.progress().key_of(progress).id());
  const bool is_news = watched != nullptr && version.seq > watched->last.seq;
  if (is_news) {
    // If versions were lost in between, one of them may have been in time.
    if (version.seq == watched->last.seq + 1 && version.version.time_ns > watched->deadline_ns)
      report(Kind::stale, *watched);
    report_losses_up_to(*watched, version.seq - 1);
  }
  reports_ahead_ = reports_.size();
  is_in_snapshot_ = progress.is_in_snapshot();
  if (is_news) pass(*watched, version, is_known);
}

void Liveliness::report(Kind kind, const WatchedKey& watched) {
  if (watched.is_reported) reports_.push_back({kind, &watched, watched.last});
}

bool Liveliness::take_queued(Update& into) {
  if (held_ && next_report_ == reports_ahead_) {
    into = *std::move(held_);
    held_.reset();
    return true;
  }
  if (next_report_ == reports_.size()) {
    reports_.clear();
    next_report_ = 0;
    reports_ahead_ = 0;
    forget_dropped_keys();
    return false;
  }
  const auto& [kind, watched, version] = reports_[next_report_];
  const ValueBuilder builder(bus_, into);
  // A key that was never written has no time of its own.
  builder.start(version.seq, version.time_ns != 0 ? version.time_ns : now_ns(),
                bus_.cache.types.tag(version.type), version.writer);
  builder.copy_name(watched->name);
  ValueBuilder::clear_matches(into);
  ValueBuilder::finish(into, kind, 0);
  ++next_report_;
  return true;
}

Clock::time_point Liveliness::due() const noexcept {
  if (has_unread_events() || held_ || next_report_ != reports_.size()) return kAtOnce;
  if (deadlines_.first_time() == kNever) return kNotUntilWoken;
  // A stored value may be from before the machine started.
  return std::max(kAtOnce, to_time_point(deadlines_.first_time(), bus_.header().suspended.get()));
}

// Deadlines -------------------------------------------------------------------------------------

void Liveliness::advance_to(std::uint64_t time_ns) {
  while (WatchedKey* const watched = deadlines_.due_by(time_ns)) {
    // If a later version is on its way, `note` will tell by its time whether it was late.
    if (Snapshot last{}; watched->key.read(last) && last.seq == watched->last.seq) {
      report(Kind::stale, *watched);
      watched->deadline_ns = kNever;
    }
    deadlines_.cancel(watched->place);
  }
}

// Publishers ------------------------------------------------------------------------------------

bool Liveliness::has_unread_events() const noexcept {
  return reports_writer_lost_ && bus_.channels.announcer.event_count() != next_event_;  // [sleep]
}

void Liveliness::read_events() {
  if (!has_unread_events()) return;
  const Announcer& announcer = bus_.channels.announcer;
  const std::uint64_t end = announcer.event_count();
  bool has_gap = end - next_event_ > Announcements::kEventsKept;
  bool needs_review = has_gap;
  if (has_gap) next_event_ = end;
  for (; next_event_ != end; ++next_event_) {
    std::optional<PublisherEvent> event = announcer.event(next_event_);
    for (int looks = 0; !event && looks < kLooksAtAnUnfinishedEvent; ++looks) {
      relax_cpu();
      event = announcer.event(next_event_);
    }
    has_gap = has_gap || !event;
    needs_review = needs_review || !event || event->kind == PublisherEvent::Kind::review;
    if (event) apply(*event);
  }
  if (needs_review) review(has_gap);
  note_events_read();
}

void Liveliness::note_events_read() const noexcept {
  // [events read] Pairs with the acquire in `Announcer::has_news_of`.
  subscription_.progress().body().events_read.store(next_event_ + 1, kRelease);
}

void Liveliness::apply(const PublisherEvent& event) {
  using enum PublisherEvent::Kind;
  if (event.kind == template_opened && !has_id(templates_, event.subject))
    templates_.push_back(event.subject);
  WatchedKey* const watched =
      event.kind == opened || event.kind == closed ? find_or_add(event.subject) : nullptr;
  if (watched == nullptr) return;
  if (event.kind == opened) {
    // Whatever publisher it was known to have before then must have gone.
    if (watched->has_publisher && event.time_ns > watched->has_publisher_since_ns)
      lose_publisher(*watched, event.seq);
    watched->has_publisher = true;
    watched->has_publisher_since_ns = std::max(watched->has_publisher_since_ns, event.time_ns);
  } else if (watched->has_publisher && !has_publisher_now(watched->key)) {
    // If it has one again, that one's event tells of this loss, whichever of the two comes first.
    lose_publisher(*watched, event.seq);
  }
}

void Liveliness::review(bool has_gap) {
  const std::vector<std::uint64_t> lost_templates = review_templates();
  subscription_.progress().for_each([&](const Progress& /*progress*/, const Key& key) {
    const bool is_new = !keys_.contains(key.id());
    WatchedKey* const watched = find_or_add(key.id());
    if (watched == nullptr) return;
    if (has_publisher_now(key)) {
      if (!std::exchange(watched->has_publisher, true)) watched->has_publisher_since_ns = now_ns();
      return;
    }
    Snapshot last{};
    if (!key.read(last)) return;
    const std::uint64_t source =
        PublisherEvent::template_id(last.version.writer, last.version.type);
    const bool was_published =
        has_id(lost_templates, source) || (has_gap && Claims::was_claimed(key));
    if (watched->has_publisher || (was_published && (is_new || last.seq > watched->accounted_seq)))
      lose_publisher(*watched, last.seq);
    // An event that is still unread may be that of the template which wrote this version.
    if (!has_id(templates_, source) && !has_unread_events()) watched->accounted_seq = last.seq;
  });
  for (auto& [id, watched] : keys_) {
    if (watched.has_publisher && !watched.key.exists()) lose_publisher(watched, watched.last.seq);
  }
}

std::vector<std::uint64_t> Liveliness::review_templates() {
  std::vector<std::uint64_t> open;
  for (const OpenPublisher& publisher : bus_.cache.claims.list_templates())
    open.push_back(PublisherEvent::template_id(publisher.owner, publisher.type));
  std::vector<std::uint64_t> lost = std::exchange(templates_, std::move(open));
  std::erase_if(lost, [this](std::uint64_t id) { return has_id(templates_, id); });
  return lost;
}

bool Liveliness::has_publisher_now(const Key& key) const noexcept {
  // A search can miss both a publisher that opens behind it and one that then closes ahead of it.
  const Claims& claims = bus_.cache.claims;
  for (int searches = 0; searches < 2; ++searches) {
    if (claims.is_claimed(key)) return key.exists();
  }
  return false;
}

void Liveliness::lose_publisher(WatchedKey& watched, Seq seq) {
  watched.losses.push_back(seq);
  watched.has_publisher = false;
  watched.accounted_seq = std::max(watched.accounted_seq, seq);
  report_losses_up_to(watched, watched.last.seq);
}

void Liveliness::report_losses_up_to(WatchedKey& watched, Seq seq) {
  const std::size_t count = std::erase_if(watched.losses, [seq](Seq each) { return each <= seq; });
  for (std::size_t index = 0; index < count; ++index) report(Kind::writer_lost, watched);
}

}  // namespace latchbus::detail
