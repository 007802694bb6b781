// The steps of a receive, and the decisions between them.
#include "subscribe/receiver.hpp"
#include "subscribe/selector.hpp"

namespace latchbus::detail {
namespace {

/// A look at how far behind it is takes a cache line from the writer.
constexpr std::uint32_t kStaleFramesBetweenLooks = 16;

/// A publisher can make updates faster than they can be turned down. So one call goes through all
/// that were there when it began, and only so many that came since.
class WorkBudget {
 public:
  /// After each update that is turned down.
  bool is_spent(std::uint64_t time_of_update_ns, std::size_t keys) noexcept {
    if (began_ns_ == 0) began_ns_ = now_ns();
    return time_of_update_ns > began_ns_ && ++late_ > 2 * keys + kSpare;
  }

 private:
  static constexpr std::size_t kSpare = 1024;

  std::uint64_t began_ns_ = 0;
  std::size_t late_ = 0;
};

/// The message at a position, as the key had it. A copied value's bytes stay in the frame.
Snapshot snapshot_at(const Position& position, const Frame& frame) {
  const Frame::Shape shape = frame.shape;
  Snapshot snapshot{};
  snapshot.seq = frame.seq() + position.index;
  Version& version = snapshot.version;
  version.time_ns = frame.time_ns + position.index;
  const Form form = shape.kind == Frame::kReference ? Form::held : Form::copied;
  version.describe(position.author, frame.type(), 0,
                   shape.kind == Frame::kErase ? Form::absent : form);
  if (form == Form::held) {
    std::memcpy(&version.data, frame.payload(), sizeof version.data);
  } else {
    version.place_in(0, shape.size, 0);
  }
  return snapshot;
}

Offer offer_at(const Position& position, const Frame& frame, const Progress& progress) {
  const Frame::Shape shape = frame.shape;
  return {snapshot_at(position, frame), shape.is_filtered
                                            ? std::bit_cast<Withheld>(frame.last_word(shape))
                                            : Withheld{progress.withheld_seen(), false, false}};
}

}  // namespace

bool Receiver::is_wanted(const Progress& progress, const Offer& offer) const noexcept {
  return selector_ ||
         subscription_.options().kinds.contains(progress.kind_of(offer.version.present()));
}

template <class Confirm>
bool Receiver::read(KeyNumber number, const Snapshot& snapshot, const void* copied_bytes,
                    Confirm&& confirm, Update& into) {
  const ValueBuilder builder(subscription_.bus(), into);
  builder.start(snapshot.seq, snapshot.version);
  if (takes_bytes_ && !builder.take_bytes(snapshot.version, copied_bytes, confirm)) return false;
  // Its name alone is read, since the writer is using the line that has its generation.
  const Key key(subscription_.bus().cache.segment, number, 0);
  if (!builder.take_name(key, [this] { return subscription_.is_open(); }))
    subscription_.throw_lagged();
  return true;
}

bool Receiver::read_frame(const Position& position, const Snapshot& snapshot, Update& into) {
  const Frame& frame = inbox_.frame_at(position);
  const Version& version = snapshot.version;
  const auto is_still_there = [&] {
    return version.form != Form::held ||
           subscription_.bus().cache.segment.at<ValueHeader>(version.block())->seal.load() ==
               ValueHeader::seal_for(snapshot.seq, version.time_ns);  // [seal]
  };
  const std::byte* const bytes = frame.payload() + std::size_t{position.index} * frame.shape.size;
  return read(frame.shape.key, snapshot, bytes, is_still_there, into);
}

bool Receiver::conclude(const Progress& progress, const Offer& offer, Update& update,
                        std::uint64_t joined_ns) {
  const SubscriberOptions& options = subscription_.options();
  const bool is_present = offer.version.present();
  const bool was_known = progress.is_known();
  Kind kind = progress.kind_of(is_present);
  bool is_delivered = options.kinds.contains(kind);
  bool is_known = is_present;
  last_offer_ns_ = offer.version.time_ns;
  ValueBuilder::clear_matches(update);
  if (selector_) {
    const std::uint64_t time_ns = std::max(offer.version.time_ns, joined_ns);
    const bool matches = is_present && selector_->select(update, time_ns);  // It may throw.
    is_delivered = is_delivered && (is_present ? matches : was_known);
    is_known = is_present && (matches || was_known);
    if (is_present && !matches && was_known && options.report_unmatched) {
      kind = Kind::unmatched;
      is_delivered = true;
      is_known = false;
    }
    if (!is_delivered || options.keys_only) ValueBuilder::drop_bytes(update);
  }

  std::uint64_t lost =
      progress.offered_before(subscription_.bus().cache.segment, offer.seq, offer.withheld);
  // A version that was never offered, and is delivered all the same, stands for one that was lost.
  if (offer.withheld.includes_last && is_delivered && lost != 0) --lost;
  const std::uint64_t unreported = subscription_.unreported(progress) + lost;
  const std::uint64_t flags =
      is_delivered ? 0 : subscription_.keep_unreported(progress, unreported);
  if (lost != 0) subscription_.progress().body().missed.fetch_add(lost, kRelaxed);
  if (is_delivered) ValueBuilder::finish(update, kind, unreported);
  if (liveliness_) liveliness_->note(progress, offer, is_known);
  progress.set(offer.seq, flags | (is_known ? 0 : Progress::kUnknown), offer.withheld.count);
  return is_delivered;
}

bool Receiver::take_ready(const InitialSnapshot::Ready& ready, Update& into) {
  const Progress progress = subscription_.progress().find(ready.key);
  if (!progress) subscription_.throw_lagged();
  note_last_value(progress, ready.offer);
  // A held value has had a hazard pointer since it was read.
  if (is_wanted(progress, ready.offer))
    read(ready.key, ready.offer, snapshot_.bytes_of(ready), [] { return true; }, into);
  const bool is_delivered = conclude(progress, ready.offer, into, snapshot_.joined_ns());
  snapshot_.pop_ready();
  return is_delivered;
}

bool Receiver::must_wait(const Progress& progress, const Offer& offer) noexcept {
  if (subscription_.options().delivery == Delivery::latest) return false;
  const bool predates_us = progress.is_in_snapshot() && offer.seq == progress.last_seq() + 1;
  // While the snapshot is being read, any loss is still to be recovered from.
  const bool is_on_its_way = offer.version.is_lossless || snapshot_.unread() != 0;
  if (is_on_its_way && !offer.withheld.includes_last && !predates_us) {
    note_awaited(progress, offer);
    return true;
  }
  // Asked after the key was read, so that all the frames that came before its version are in sight.
  const Position* const next = inbox_.earliest();
  if (next == nullptr || predates_us) return false;
  // A version with no writer comes from a store, and is older than the frames that it follows.
  if (offer.version.writer == 0 && store_seen_ns_ == 0) store_seen_ns_ = now_ns();
  const std::uint64_t time_ns = offer.version.writer != 0 ? offer.version.time_ns : store_seen_ns_;
  if (inbox_.time_at(*next) > time_ns) return false;
  recovery_.defer(time_ns);
  return true;
}

bool Receiver::take_last_value(const Progress& progress, Update& into, std::uint64_t joined_ns) {
  const Key key = subscription_.progress().key_of(progress);
  for (Offer offer{}; progress.read(key, offer) && offer.seq > progress.last_seq();) {
    if (must_wait(progress, offer)) return false;
    const auto is_current = [&] { return key.is_current(offer); };
    if (!is_wanted(progress, offer) || read(progress.number(), offer, nullptr, is_current, into)) {
      note_last_value(progress, offer);
      return conclude(progress, offer, into, joined_ns);
    }
  }
  return false;
}

bool Receiver::take_frame(Position& position, Update& into) {
  const Frame& frame = inbox_.frame_at(position);
  const Frame::Shape shape = frame.shape;
  const Segment& segment = subscription_.bus().cache.segment;
  if (shape.kind == Frame::kReference) {  // Two cache misses, which should overlap.
    const auto block = static_cast<Ref>(frame.words()[0]);
    prefetch_for_reading(segment.at<ValueHeader>(block));
    prefetch_for_reading(segment.at<ValueHeader>(block)->bytes());
  }
  const Progress progress = subscription_.progress().find(shape.key);
  note_frame(position, progress);
  const std::uint32_t left = shape.count - position.index;
  const Seq last_seq = progress ? progress.last_seq() : ~Seq{0};
  const bool takes_latest = subscription_.options().delivery == Delivery::latest;
  if (const Seq seq = frame.seq() + position.index; seq <= last_seq) {
    inbox_.advance(position,
                   static_cast<std::uint32_t>(std::min<Seq>(left - 1, last_seq - seq) + 1));
    // After a flood, looking at each of its keys costs less than passing each of their frames. But
    // a loss would put off the end of a transaction, for as long as the flood lasts.
    if (takes_latest && !has_kept_ && ++stale_frames_ % kStaleFramesBetweenLooks == 0) {
      inbox_.skip_if_behind(position, subscription_.progress().capacity());
    }
    return false;
  }
  if (takes_latest) {
    const bool is_delivered = take_last_value(progress, into);
    inbox_.advance(position, left);
    return is_delivered;
  }

  const Offer offer = offer_at(position, frame, progress);
  // Back-pressure loses nothing. So if it has replaced a value that was waiting its turn in the
  // initial snapshot, the subscriber joins at this version instead.
  if (progress.is_in_snapshot() &&
      segment.at<Channel>(position.channel)->is_lossless.load(kRelaxed) != 0 &&
      progress.offered_before(segment, offer.seq, offer.withheld) == 1) {
    progress.start_before(offer, progress.flags());
  }
  const bool is_whole = (shape.kind != Frame::kReference || !inbox_.is_pushed_out(position)) &&
                        (!is_wanted(progress, offer) || read_frame(position, offer, into));
  if (!is_whole) recovery_.request();  // It may have been its key's last.
  const bool is_delivered = is_whole && conclude(progress, offer, into);
  inbox_.advance(position, 1);
  return is_delivered;
}

[[gnu::noinline, gnu::flatten]] bool Receiver::take_large_value(Update& into) {
  const Snapshot snapshot = snapshot_at(*source_, inbox_.frame_at(*source_));
  if (snapshot.version.form != Form::held) __builtin_unreachable();
  if (!read_frame(*source_, snapshot, into)) {
    ValueBuilder::clear(into);
    return false;
  }
  ValueBuilder::clear_matches(into);
  ValueBuilder::finish(into, Kind::updated, 0);
  recent_.state->store(snapshot.seq, kRelease);  // [seen]
  inbox_.advance(*source_, 1);
  return true;
}

bool Receiver::take_next(Update& into, bool& is_empty) {
  if (const InitialSnapshot::Ready* const ready = snapshot_.ready())
    return take_ready(*ready, into);
  if (Update* const gone = snapshot_.take_gone()) {
    into = std::move(*gone);
    return true;
  }
  if (const KeyNumber number = snapshot_.unread()) {
    const Progress progress = subscription_.progress().find(number);
    const bool is_delivered = progress && progress.is_in_snapshot() &&
                              take_last_value(progress, into, snapshot_.joined_ns());
    snapshot_.pop_unread();
    return is_delivered;
  }
  Position* position = is_in_transaction_ ? inbox_.next_in_transaction() : nullptr;
  if (position == nullptr) position = inbox_.earliest();
  if (inbox_.take_loss()) recovery_.request();
  if (!recovery_.is_idle()) {
    const std::uint64_t frame_time =
        position != nullptr ? inbox_.time_at(*position) : Recovery::kNoFrame;
    if (const Progress progress = recovery_.front(subscription_.progress(), frame_time)) {
      const bool is_delivered = take_last_value(progress, into);
      recovery_.pop();
      return is_delivered;
    }
  }
  is_empty = position == nullptr;
  return !is_empty && take_frame(*position, into);
}

Receiver::Taken Receiver::take_update(Update& into, Until until) {
  for (WorkBudget budget; until == Until::empty || is_still_in_transaction();) {
    bool is_empty = false;
    if (take_next(into, is_empty)) return Taken::update;
    if (is_empty) {
      if (selector_) selector_->note_drained();
      if (awaited_.number == 0) is_in_transaction_ = false;
      return is_in_transaction_ && until != Until::empty ? Taken::gave_up : Taken::nothing;
    }
    if (budget.is_spent(last_offer_ns_, subscription_.progress().capacity())) return Taken::gave_up;
  }
  return Taken::nothing;
}

Receiver::Taken Receiver::take_update_or_report(Update& into, Until until) {
  if (!liveliness_) return take_update(into, until);
  if (until == Until::end_of_transaction && !is_still_in_transaction() &&
      !liveliness_->holds_update())
    return Taken::nothing;
  Taken taken = Taken::nothing;
  const bool has_either = liveliness_->take(into, [&](Update& update, bool& is_empty) {
    taken = take_update(update, until);
    is_empty = until == Until::empty && taken == Taken::nothing;
    return taken == Taken::update;
  });
  return has_either ? Taken::update : taken;
}

bool Receiver::take_carefully(Update& into) {
  leave_fast_path();
  subscription_.require_open();
  const bool is_delivered = take_and_mark(into);
  if (!is_delivered) ValueBuilder::clear(into);
  update_fast_path();
  return is_delivered;
}

}  // namespace latchbus::detail
