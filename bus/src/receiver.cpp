#include "receiver.hpp"

#include "value_builder.hpp"

namespace latchbus::detail {
Receiver::Receiver(const std::shared_ptr<Attachment>& bus, std::span<const std::string> patterns,
                   const SubscriberOptions& options)
    : subscription_(bus, options),
      sleeper_(bus->store.segment, subscription_.slot(), subscription_.number()) {
  subscription_.add(patterns, owed_);
}

void Receiver::add(std::string_view pattern) {
  subscription_.require_open();
  subscription_.add(std::array{std::string(pattern)}, owed_);
  signal_if_ready();
}

void Receiver::restart() {
  lanes_.reset();
  dirty_ = {};
  recent_ = {};
  pending_.reset();
  subscription_.restart(owed_);
  signal_if_ready();
}

bool Receiver::caught_up() {
  subscription_.require_open();
  // A key that changed before its turn may have come by a lane already.
  const auto is_unheard = [interests = subscription_.interests()](std::uint32_t index) {
    return interests.progress(index).last_seq.load(kRelaxed) == 0;
  };
  while (owed_.next_unread != owed_.unread.size() && !is_unheard(owed_.unread[owed_.next_unread])) {
    ++owed_.next_unread;
  }
  return owed_.empty() && !(pending_ && pending_->owed && is_unheard(pending_->interest));
}

bool Receiver::wants(const Progress& progress, bool present) const noexcept {
  return subscription_.options().kinds.contains(progress.kind_of(present));
}

void Receiver::record(Progress& progress, Seq seq, bool present, Update* update) noexcept {
  constexpr std::uint64_t kFlags = Progress::kPresent | Progress::kDelivered;
  std::uint64_t delivered = progress.notes & Progress::kDelivered;
  std::uint64_t missed = progress.notes & ~kFlags;
  if (delivered != 0) missed += seq - progress.last_seq.load(kRelaxed) - 1;
  if (update != nullptr) {
    ValueBuilder::finish(*update, progress.kind_of(present), missed);
    if (missed != 0) [[unlikely]] {
      missed_ += std::exchange(missed, 0);
      subscription_.interests().body().missed.store(missed_, kRelaxed);
    }
    delivered = Progress::kDelivered;
  }
  progress.notes = (present ? Progress::kPresent : 0) | delivered | missed;
  // [seen] Pairs with the acquire in the collector, which may now drop the key and reuse all this.
  progress.last_seq.store(seq, kRelease);
}

[[gnu::noinline]] void Receiver::take_ready(Update& into) {
  OwedValues::Ready& ready = owed_.ready[owed_.next_ready++];
  into = std::move(ready.update);
  if (ready.interest) {
    record(subscription_.interests().progress(*ready.interest), into.seq(), true, &into);
  } else {
    ValueBuilder::finish(into, Kind::erased, 0);
  }
}

bool Receiver::take_entry(LaneReader& lane, Update& into) {
  Attachment& bus = subscription_.bus();
  const LaneEntry& entry = lane.entry();
  const Version& version = entry.version;
  if (entry.interest != recent_.interest) {
    recent_ = {entry.interest, &subscription_.interests().progress(entry.interest)};
  }
  Progress& progress = *recent_.progress;
  const Key key = Key::from_id(bus.store.segment, progress.key.load(kRelaxed));
  if (version.form == Form::held) [[unlikely]] {
    // Three cache misses, which should overlap.
    prefetch_for_reading(bus.store.segment.at<ValueHeader>(version.block())->bytes());
    bus.store.holds.prefetch(version.block());
    lane.begin_pop();
  }
  if (entry.seq <= progress.last_seq.load(kRelaxed)) [[unlikely]] {
    lane.pop();
    return false;
  }
  const bool wanted = wants(progress, version.present());
  if (wanted) [[likely]] {
    // The key and the block stay for as long as we are open and have not passed them. So there is
    // no need to look at the key's lock, whose line the writer is using.
    const auto confirm = [this] { return subscription_.is_open(); };
    const ValueBuilder builder(bus, into);
    builder.start(entry.seq, version);
    const bool whole = key &&
                       (subscription_.options().keys_only ||
                        builder.take_bytes(version, &version.data, confirm)) &&
                       builder.take_name(key, confirm);
    if (!whole) subscription_.throw_lagged();
  }
  record(progress, entry.seq, version.present(), wanted ? &into : nullptr);
  lane.pop();
  return wanted;
}

// No key unless it has a version that the subscriber has not passed.
Key Receiver::read_key(const Progress& progress, Snapshot& last) const noexcept {
  const Key key = Key::from_id(subscription_.bus().store.segment, progress.key.load());
  return key && key.read(last) && last.seq > progress.last_seq.load(kRelaxed) ? key : Key{};
}

[[gnu::noinline]] void Receiver::choose_pending() noexcept {
  const Interests interests = subscription_.interests();
  while (!pending_) {
    const bool owed = owed_.next_unread != owed_.unread.size();
    const std::optional<std::uint32_t> index =
        owed ? owed_.unread[owed_.next_unread++] : dirty_.next(subscription_.slot(), interests);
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
    const bool wanted = wants(progress, last.version.present());
    if (wanted) {
      builder.start(last.seq, last.version);
      const bool whole =
          (subscription_.options().keys_only ||
           builder.take_bytes(last.version, nullptr, [&] { return key.is_current(last.seq); })) &&
          builder.take_name(key, [&] { return key.exists(); });
      if (!whole) continue;
    }
    record(progress, last.seq, last.version.present(), wanted ? &into : nullptr);
    pending_.reset();
    return wanted;
  }
  pending_.reset();
  return false;
}

// All that can be is looked at before the lanes, so that little is left to do once an entry lands.
[[gnu::flatten]] std::optional<Update> Receiver::poll() {
  std::optional<Update> update(std::in_place);  // g++ would zero all of one that starts empty.
  if (is_routine()) [[likely]] {
    LaneReader* const lane =
        lanes_.earliest(subscription_.bus().store.segment, subscription_.slot());
    if (lane != nullptr && take_entry(*lane, *update)) return update;
    if (lane == nullptr && !sleeper_.has_fifo()) {
      update.reset();
      return update;
    }
  }
  if (!poll(*update)) update.reset();
  return update;
}

[[gnu::flatten]] bool Receiver::take(Update& into) {
  subscription_.require_open();
  if (owed_.next_ready != owed_.ready.size()) [[unlikely]] {
    take_ready(into);
    return true;
  }
  SubscriberSlot& slot = subscription_.slot();
  for (;;) {
    if (!owed_.empty() || dirty_.may_have_any(slot)) [[unlikely]]
      choose_pending();
    LaneReader* const lane = lanes_.earliest(subscription_.bus().store.segment, slot);
    if (pending_ && (lane == nullptr || lane->entry().version.time_ns > pending_->time_ns)) {
      if (take_pending(into)) return true;
    } else if (lane == nullptr) {
      return false;
    } else if (take_entry(*lane, into)) {
      return true;
    }
  }
}

}  // namespace latchbus::detail
