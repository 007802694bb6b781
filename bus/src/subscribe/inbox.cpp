#include "subscribe/inbox.hpp"

namespace latchbus::detail {
namespace {

/// Polling this many positions costs less than the doorbell would, so they are never parked for
/// being idle.
constexpr std::uint32_t kFewActive = 2;
/// Otherwise a position is parked after this many polls, of any position, without a frame of its
/// own.
constexpr std::uint32_t kPollsToPark = 4096;

}  // namespace

Inbox::Inbox(const Channels& channels, std::uint32_t subscriber) noexcept
    : channels_(channels),
      segment_(channels.cache.segment),
      base_(segment_.at<std::byte>(0)),
      slot_(channels.subscribers.slot(subscriber)),
      subscriber_(subscriber) {
  reset();
}

void Inbox::reset() noexcept {
  member_ = channels_.subscribers.member_in(subscriber_);
  first_active_ = 0;
  active_count_ = 0;
  has_lost_ = false;
  followed_ = {};
}

bool Inbox::enter(Position& position, Ref term, std::uint64_t first) const noexcept {
  position.term.store(term);  // [term]
  if (segment_.at<Term>(term)->first.load() != first) return false;
  position.frame = first_frame_in(term);
  position.index = 0;
  position.next_mark = position.channel_id ^ first;
  return true;
}

void Inbox::seek(Position& position, std::uint64_t number) noexcept {
  const Queue& queue = *segment_.at<Queue>(position.queue);
  for (;;) {
    // The last term that starts by that number, or else the first that starts after it.
    Ref best = 0;
    std::uint64_t reached = Term::kInvalid;
    for_each_term(segment_, queue, [&](Ref ref, const Term& term) {
      const std::uint64_t first = term.first.load();
      if (reached > number ? first < reached : first <= number && first > reached) {
        best = ref;
        reached = first;
      }
      return true;
    });
    if (best == 0 || !enter(position, best, reached)) continue;

    while (reached < number && is_marked(position)) {
      const Frame::Shape shape = frame_at(position).shape;
      if (shape.kind == Frame::kJump) {  // Two terms start at one number if the first got no frame.
        if (enter(position, shape.key, reached)) continue;
        break;
      }
      if (number - reached < shape.count) {
        position.index = static_cast<std::uint32_t>(number - std::exchange(reached, number));
        break;
      }
      reached += shape.count;
      position.frame += static_cast<Ref>(shape.frame_bytes() / kRefBytes);
      position.next_mark = position.channel_id ^ reached;
    }
    if (reached < number) continue;  // The term that has it was added as we looked.
    has_lost_ = has_lost_ || reached != position.taken.load(kRelaxed);
    position.taken.store(reached, kRelease);  // [taken]
    return;
  }
}

bool Inbox::enter_at_tail(Position& position) const noexcept {
  const Queue& queue = *segment_.at<Queue>(position.queue);
  const Ref ref = queue.term.load();
  const Term& term = *segment_.at<Term>(ref);
  const std::uint64_t first = term.first.load();
  if (first == Term::kInvalid || !enter(position, ref, first)) return false;
  // [ready] The writer marks a frame, counts it, and then moves the tail. So if the frame at the
  // tail is still unmarked after we have read the count, that count is its number.
  const Ref tail = queue.tail.load(kAcquire);
  if (tail - ref >= term.bytes.load(kRelaxed) / kRefBytes) return false;
  const std::uint64_t count = queue.count.load(kAcquire);
  const std::uint64_t marked = at<Frame>(tail).mark.load(kAcquire) ^ position.channel_id;
  // Only a term's first frame has its first number. Elsewhere, that is the mark of an old jump.
  const std::uint64_t least = tail == first_frame_in(ref) ? first : first + 1;
  const std::uint64_t number = least <= marked && marked <= count ? marked : count;
  if (number < position.taken.load(kRelaxed)) return false;
  position.frame = tail;
  position.next_mark = position.channel_id ^ number;
  note_taken(position, number);
  return true;
}

void Inbox::skip_if_behind(Position& position, std::uint64_t most) noexcept {
  const std::uint64_t count = segment_.at<Queue>(position.queue)->count.load(kAcquire);
  if (count <= position.taken.load(kRelaxed) + most) return;
  if (!enter_at_tail(position)) seek(position, count);
  has_lost_ = true;
}

bool Inbox::find_frame(Position& position) noexcept {
  if (position.is_lapped.load(kRelaxed) != 0) [[unlikely]] {
    Queue& queue = *segment_.at<Queue>(position.queue);
    const std::uint64_t count = queue.count.load(kAcquire);
    const std::uint64_t oldest = count - std::min<std::uint64_t>(count, slot_.depth.load(kRelaxed));
    if (oldest > position.taken.load(kRelaxed)) seek(position, oldest);
    position.is_lapped.store(0);
    queue.attention.store(1);  // So that its writer minds our depth again.
  }
  while (is_marked(position)) {
    const Frame::Shape shape = frame_at(position).shape;
    if (shape.kind != Frame::kJump) return true;
    const std::uint64_t taken = position.taken.load(kRelaxed);
    if (!enter(position, shape.key, taken)) seek(position, taken);
  }
  return false;
}

bool Inbox::is_pushed_out(const Position& position) const noexcept {
  const Frame& frame = frame_at(position);
  const Frame& next = (&frame)[frame.shape.frame_bytes() / sizeof(Frame)];
  // One that keeps up need not take the writer's line to find out.
  if (next.mark.load(kAcquire) != (position.channel_id ^ (position.taken.load(kRelaxed) + 1)) ||
      segment_.at<Channel>(position.channel)->is_lossless.load(kRelaxed) != 0 ||
      !slot_.keeps_values()) {
    return false;
  }
  const std::uint64_t newer =
      segment_.at<Queue>(position.queue)->value_bytes.load(kRelaxed) - frame.words()[1];
  return newer != 0 && newer + frame.words()[2] > slot_.queue_bytes.load(kRelaxed);
}

Inbox::TransactionId Inbox::transaction_at(const Position& position) const noexcept {
  return {segment_.at<Channel>(position.channel)->writer_slot.load(kRelaxed),
          frame_at(position).time_ns};
}

bool Inbox::is_held(Position& position) const noexcept {
  const Frame& frame = frame_at(position);
  if (!frame.shape.in_transaction || position.transaction_seen > Queue::held(frame.time_ns))
      [[likely]] {
    return false;
  }
  // [held] Pairs with the release in `TransactionPush::release_all`.
  position.transaction_seen = segment_.at<Queue>(position.queue)->transaction.load(kAcquire);
  return position.transaction_seen <= Queue::held(frame.time_ns);
}

bool Inbox::awaits_release(Position& position) const noexcept {
  return is_marked(position) && is_held(position) &&
         Position::phase_of(position.state.load()) == Position::kParking;  // [attention] [sleep]
}

// Once one of its queues is released, the others need not be asked.
Position* Inbox::next_in_transaction() noexcept {
  if (followed_ == TransactionId()) return nullptr;
  if (has_news()) answer_doorbell();
  for (Ref ref = first_active_; ref != 0; ref = at(ref).next_active) {
    Position& position = at(ref);
    if (find_frame(position) && transaction_at(position) == followed_) return &position;
  }
  followed_ = {};
  return nullptr;
}

Position* Inbox::merge() noexcept {
  // A repair sends a key's last value again, alone. If that value is a transaction's, the
  // transaction's own frames have the same time, and must come first.
  const auto rank_of = [this](const Position& position) {
    return 2 * time_at(position) + (frame_at(position).shape.in_transaction ? 0 : 1);
  };
  // Seeing a frame shows us all that came before it, perhaps in a position already passed over. So
  // look again until the choice stands.
  for (Position* chosen = nullptr;;) {
    if (has_news()) answer_doorbell();
    Position* best = nullptr;
    std::uint64_t best_rank = kNever;
    for (Ref* link = &first_active_; *link != 0;) {
      Position& position = at(*link);
      if (!find_frame(position)) {
        position.idleness = std::min(position.idleness + active_count_, kPollsToPark);
        const bool is_idle = active_count_ > kFewActive && position.idleness == kPollsToPark;
        if ((is_idle || is_closed(position)) && try_park(*link, Biases::Wait::never)) continue;
      } else if (rank_of(position) < best_rank && !is_held(position)) {
        best = &position;
        best_rank = rank_of(position);
      }
      link = &position.next_active;
    }
    if (best == chosen) return best;
    chosen = best;
  }
}

std::uint64_t Inbox::time_of_others(const Position& position) noexcept {
  if (has_news()) answer_doorbell();
  std::uint64_t time = kNever;
  for (Ref ref = first_active_; ref != 0; ref = at(ref).next_active) {
    if (&at(ref) != &position && find_released_frame(at(ref)))
      time = std::min(time, time_at(at(ref)));
  }
  return time;
}

bool Inbox::activate(Ref ref, Ref& next) noexcept {
  if (!segment_.contains(ref, sizeof(Position))) return false;
  Position& position = at(ref);
  if (!position.change(Position::state_for(segment_.header(), ref, member_, Position::kRinging),
                       Position::kActive)) {
    return false;
  }
  next = position.next_ringing.load(kRelaxed);
  if (position.frame == 0) seek(position, 0);
  position.idleness = 0;
  position.next_active = std::exchange(first_active_, ref);
  ++active_count_;
  return true;
}

void Inbox::answer_doorbell() noexcept {
  const Ref news = slot_.doorbell.exchange({0, member_.incarnation}).news;  // [doorbell]
  has_lost_ = has_lost_ || (news & Doorbell::kLoss) != 0;
  // The stack breaks where a position has been freed, or was found by an earlier search.
  bool must_search = (news & Doorbell::kSearch) != 0;
  for (Ref ref = news & ~Doorbell::kFlags; ref != 0 && !must_search;)
    must_search = !activate(ref, ref);
  if (!must_search) return;
  for_each_channel(segment_, channels_.cache.heap, [this](const ChannelView& channel) {
    for (const Position& position : channel.positions()) {
      Ref next = 0;
      if (position.member.load(kRelaxed) == member_) activate(segment_.ref_of(&position), next);
    }
  });
}

bool Inbox::try_park(Ref& link, Biases::Wait wait) noexcept {
  Position& position = at(link);
  const std::uint64_t parking =
      Position::state_for(segment_.header(), link, member_, Position::kParking);
  if (position.state.load() != parking) {
    position.state.store(parking);
    segment_.at<Queue>(position.queue)->attention.store(1);
  }
  full_fence();  // [attention] [bias]
  if (!channels_.biases.revoke_on(position.channel, wait)) return false;
  // From the next line on it may be freed.
  const Ref next = position.next_active;
  if (find_frame(position) || !position.change(parking, Position::kParked)) return false;
  link = next;
  --active_count_;
  return true;
}

bool Inbox::may_have_any() const noexcept {
  for (Ref ref = first_active_; ref != 0; ref = at(ref).next_active) {
    if (is_marked(at(ref)) && !awaits_release(at(ref))) return true;
  }
  return has_lost_ || has_news();
}

bool Inbox::park_all() noexcept {
  bool is_sure = true;
  for (Ref* link = &first_active_; *link != 0;) {
    Position& position = at(*link);
    if (is_marked(position) && !is_held(position)) return false;
    if (try_park(*link, Biases::Wait::for_barrier)) continue;
    // One with a frame that is held stays active, so that the rest of the transaction can be found.
    is_sure = is_sure && awaits_release(position);
    link = &position.next_active;
  }
  return is_sure;
}

}  // namespace latchbus::detail
