#include "channel/appender.hpp"

namespace latchbus::detail {
namespace {

constexpr std::uint64_t kUnlimited = ~std::uint64_t{0};

/// A term's header, and the line for its jump.
constexpr std::size_t kTermOverheadBytes = sizeof(Term) + 64;
constexpr std::size_t kSmallestTermBytes = 1024;
constexpr std::size_t kLargestTermBytes = std::size_t{256} << 10;
/// A ring may always grow to this, so that those who lag cannot starve those who do not.
constexpr std::size_t kUnchargedRingBytes = std::size_t{16} << 10;
constexpr std::uint64_t kQuotaRetryNs = 10'000'000;

// A ring that is lapped this fast grows though its members keep up. Its writer then looks at their
// positions less often, and between distant cores a ring that outgrows the caches is quicker still.
constexpr std::uint64_t kBriefLapNs = 5'000'000;
constexpr std::size_t kBusyRingBytes = std::size_t{64} << 10;
constexpr std::size_t kBusyBytesPerPlace =
    16;  // So only a deeper queue than the default gets more.
constexpr std::size_t kBiasedRingBytes = std::size_t{4} << 20;

}  // namespace

template <class Visit>
void Appender::for_each_member(Visit&& visit) const {
  for (Position& position : channel_.positions_in(*queue_)) {
    if (SubscriberSlot* const slot =
            channels_->subscribers.listening(position.member.load(kRelaxed))) {
      visit(position, *slot);
    }
  }
}

void Appender::renew_limit() const noexcept {
  const std::uint64_t count = queue_->count.load(kRelaxed);
  std::uint64_t limit = kUnlimited;
  std::uint32_t least_depth = kMaxQueueDepth;
  for_each_member([&](Position& position, const SubscriberSlot& slot) {
    // One that is lapped raises the attention as it catches up.
    if (!slot.queues() || position.is_lapped.load() != 0) return;
    const std::uint64_t own = position.taken.load(kAcquire) + slot.depth.load(kRelaxed);  // [taken]
    if (own < count && !is_lossless()) {
      position.is_lapped.store(1);
    } else {
      limit = std::min(limit, own);
      least_depth = std::min(least_depth, slot.depth.load(kRelaxed));
    }
  });
  queue_->limit = limit;
  queue_->least_depth = least_depth;
}

ParticipantId Appender::slowest() const noexcept {
  std::uint64_t least = kUnlimited;
  ParticipantId owner = channel_->owner.load(kRelaxed);  // If it has just gone.
  for_each_member([&](const Position& position, const SubscriberSlot& slot) {
    const std::uint64_t own = position.taken.load(kRelaxed) + slot.depth.load(kRelaxed);
    if (!slot.queues() || own >= least) return;
    least = own;
    owner = slot.load_state().owner();
  });
  return owner;
}

Refusal Appender::admit_value(std::size_t footprint) const noexcept {
  const Quota& quota = channels_->quota;
  const std::uint64_t carried = queue_->value_bytes.load(kRelaxed);
  if (footprint > queue_->largest_value_bytes.load(kRelaxed)) {
    queue_->largest_value_bytes.store(footprint, kRelaxed);
  }
  const bool is_due = quota.is_due(carried, footprint);
  if (is_due) queue_->value_quota.store(quota.for_values(channel_, *queue_), kRelaxed);
  if (!is_lossless() || (!is_due && carried + footprint <= queue_->value_limit)) return {};

  Refusal refusal;
  queue_->value_limit = kUnlimited;
  for_each_member([&](const Position& position, const SubscriberSlot& slot) {
    const std::uint64_t taken = position.taken_bytes.load(kRelaxed);
    const std::uint64_t allowed =
        std::min(slot.queue_bytes.load(kRelaxed), queue_->value_quota.load(kRelaxed));
    if (slot.queues()) queue_->value_limit = std::min(queue_->value_limit, taken + allowed);
    // An empty queue takes any value, or one that is larger than the quota would wait for ever.
    if (slot.keeps_values() && taken != carried && carried + footprint > taken + allowed) {
      refusal = {true, slot.load_state().owner()};
    }
  });
  return refusal;
}

void Appender::note_value(Frame& frame, const Version& version) const noexcept {
  const std::uint64_t carried = queue_->value_bytes.load(kRelaxed) + version.footprint();
  queue_->value_bytes.store(carried, kRelaxed);
  frame.words()[1] = carried;
  ValueHeader& header = *segment().at<ValueHeader>(version.block());
  const Ref first = header.channels[0].load(kRelaxed);
  header.channels[first == 0 || first == channel_.ref() ? 0 : 1].store(channel_.ref(), kRelaxed);
  if (first == 0) header.frame.store(queue_->tail.load(kRelaxed), kRelaxed);
}

Appender::Backlog Appender::backlog() const noexcept {
  const std::uint64_t count = queue_->count.load(kRelaxed);
  Backlog backlog{kUnlimited, kUnlimited, 0};
  for_each_member([&](const Position& position, const SubscriberSlot& slot) {
    const std::uint64_t taken = position.taken.load(kAcquire);  // [taken]
    const std::uint64_t depth = slot.depth.load(kRelaxed);
    backlog.deepest = std::max(backlog.deepest, depth);
    if (is_lossless() && slot.queues())
      backlog.required_from = std::min(backlog.required_from, taken);
    backlog.wanted_from = std::min({backlog.wanted_from, backlog.required_from,
                                    std::max(taken, count - std::min(count, depth))});
  });
  return backlog;
}

bool Appender::is_being_read(Ref term) const noexcept {
  return std::ranges::any_of(channel_.positions_in(*queue_), [&](const Position& position) {
    return position.term.load() == term &&  // [term]
           channels_->subscribers.attached(position.member.load(kRelaxed)) != nullptr;
  });
}

std::size_t Appender::next_term_bytes(std::size_t frame_bytes) const noexcept {
  const std::size_t share = std::bit_floor(queue_->ring_bytes.load(kRelaxed) / 4);
  const std::size_t usual = std::clamp(share, kSmallestTermBytes, kLargestTermBytes);
  return Heap::capacity_for(std::max(usual, 2 * frame_bytes + kTermOverheadBytes));
}

Ref Appender::add_term(std::size_t bytes) const noexcept {
  const Block block = channels_->cache.heap.allocate(bytes);
  if (!block) return 0;
  const Ref newest = queue_->term.load(kRelaxed);
  Term& term = *segment().at<Term>(block.ref());
  term.first.store(Term::kInvalid, kRelaxed);
  term.bytes.store(static_cast<std::uint32_t>(bytes), kRelaxed);
  term.next.store(newest != 0 ? segment().at<Term>(newest)->next.load(kRelaxed) : block.ref(),
                  kRelaxed);
  queue_->ring_bytes.store(queue_->ring_bytes.load(kRelaxed) + bytes, kRelaxed);
  // Dying between the next three lines leaves a term that only this link names.
  queue_->loose_term.store(block.ref(), kRelease);
  block.set(channel_.as_parent());
  // [ring] Pairs with the loads in `for_each_term`.
  (newest != 0 ? segment().at<Term>(newest)->next : queue_->term).store(block.ref(), kRelease);
  return block.ref();
}

Ref Appender::add_term_within_quota(std::size_t frame_bytes, std::uint64_t now) const noexcept {
  const std::size_t bytes = next_term_bytes(frame_bytes);
  if (now - queue_->quota_refused_ns < kQuotaRetryNs) return 0;
  bool is_admitted = queue_->ring_bytes.load(kRelaxed) + bytes <= kUnchargedRingBytes;
  // [quota] Each writer counts what it asks for before it adds up, so two cannot both miss the
  // other.
  queue_->ring_bytes.fetch_add(bytes);
  is_admitted =
      is_admitted || channels_->quota.admits(channels_->quota.use_of(channel_, *queue_), 0);
  const Ref term = is_admitted ? add_term(bytes) : 0;
  queue_->ring_bytes.fetch_sub(bytes);
  if (term == 0) queue_->quota_refused_ns = now;
  return term;
}

Refusal Appender::choose_term(std::size_t frame_bytes, std::uint64_t now, bool is_biased,
                              Ref& chosen) const noexcept {
  const Ref newest = queue_->term.load(kRelaxed);
  const Backlog kept = backlog();
  const std::size_t busy_bytes =
      is_biased ? kBiasedRingBytes
                : std::clamp(kept.deepest * kBusyBytesPerPlace, kBusyRingBytes, kBiasedRingBytes);
  const bool is_small =
      queue_->ring_bytes.load(kRelaxed) < std::min(busy_bytes, kept.deepest * frame_bytes);
  chosen = newest;
  while (newest != 0 && (chosen = segment().at<Term>(chosen)->next.load(kRelaxed)) != newest) {
    Term& oldest = *segment().at<Term>(chosen);
    if (oldest.first.load(kRelaxed) != Term::kInvalid) {
      const std::uint64_t end = oldest.end.load(kRelaxed);
      if (end > kept.wanted_from ||
          (is_small && now - oldest.start_ns.load(kRelaxed) < kBriefLapNs)) {
        if (const Ref added = add_term_within_quota(frame_bytes, now)) {
          chosen = added;
          return {};
        }
      }
      if (end > kept.required_from) return {true, slowest()};
      // [term] A member names the term and then reads this. We store this and then read their
      // names.
      oldest.first.store(Term::kInvalid);
    }
    if (oldest.bytes.load(kRelaxed) >= frame_bytes + kTermOverheadBytes && !is_being_read(chosen)) {
      return {};
    }
  }
  chosen = add_term(next_term_bytes(frame_bytes));
  return {chosen == 0, 0};
}

Refusal Appender::start_term(std::size_t frame_bytes, std::uint64_t now,
                             bool is_biased) const noexcept {
  const Ref last = queue_->term.load(kRelaxed);
  Ref next = 0;
  if (const Refusal refusal = choose_term(frame_bytes, now, is_biased, next)) return refusal;
  const std::uint64_t count = queue_->count.load(kRelaxed);
  Term& term = *segment().at<Term>(next);
  const std::size_t bytes = term.bytes.load(kRelaxed);
  for (std::size_t line = 0; line < std::min(bytes, kFetchAheadBytes); line += 64) {
    prefetch_for_writing(segment().at<std::byte>(next) + line);
  }
  // A jump that was here before, in a term that got no frame, would have this very mark.
  segment().at<Frame>(first_frame_in(next))->mark.store(~id_, kRelaxed);
  term.start_ns.store(now, kRelaxed);
  term.first.store(count, kRelease);  // [term] Pairs with the load in `Inbox::enter`.
  if (last != 0) {
    segment().at<Term>(last)->end.store(count, kRelaxed);
    tail().shape = Frame::Shape::of(next, 0, 0, Frame::kJump, false);
    tail().mark.store(id_ ^ count, kRelease);  // [ready]
  }
  queue_->term.store(next, kRelease);
  queue_->tail.store(first_frame_in(next), kRelease);
  queue_->end = next + static_cast<Ref>((bytes - 64) / kRefBytes);
  return {};
}

void Appender::finish_for_the_dead(KeyNumber key, Seq seq, std::uint64_t time_ns) const noexcept {
  if (queue_->staged_count.load() <= queue_->count.load() ||
      !segment().contains(queue_->tail.load(), sizeof(Frame)))
    return;
  if (tail().ends_with(key, seq, time_ns)) publish_tail();
}

void Appender::attend(Wakeups& wakeups) const noexcept {
  // Dying after this line leaves the key locked, and its repair comes here again.
  const bool is_asked = queue_->attention.load() != 0 && queue_->attention.exchange(0) != 0;
  renew_limit();
  if (!is_asked) return;
  for_each_member([&](Position& position, SubscriberSlot& slot) {
    const Member member = position.member.load(kRelaxed);
    for (;;) {
      const std::uint64_t state = position.state.load();  // [attention]
      const Position::Phase phase = Position::phase_of(state);
      if (phase == Position::kRinging || phase == Position::kActive) return;
      if (!position.change(state,
                           phase == Position::kParked ? Position::kRinging : Position::kActive)) {
        continue;
      }
      if (phase == Position::kParked) {
        ring(slot, member, segment().ref_of(&position), &position.next_ringing);
      }
      return wakeups.add(member.subscriber);
    }
  });
}

}  // namespace latchbus::detail
