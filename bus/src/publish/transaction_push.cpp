#include "publish/transaction_push.hpp"

#include "channel/progress.hpp"

namespace latchbus::detail {

template <class Visit>
void TransactionPush::for_each_queue(Visit&& visit) const {
  for (Ref ref = first_; ref != 0;) {
    const ChannelView channel(channels_.cache.segment, ref);
    for (Queue& queue : channel.queues()) visit(channel, queue);
    ref = channel.queues().front().next_held;
  }
}

void TransactionPush::tell_of_loss(Member member) noexcept {
  SubscriberSlot* const slot = channels_.subscribers.listening(member);
  if (slot == nullptr) return;
  ring(*slot, member, Doorbell::kLoss);
  wakeups_.add(member.subscriber);
}

void TransactionPush::hold(const ChannelView& channel) noexcept {
  // [held] The marks of the frames, which follow, release this.
  for (Queue& queue : channel.queues()) queue.transaction.store(Queue::held(time_ns_), kRelaxed);
  add_to_list(channel);
}

void TransactionPush::add_to_list(const ChannelView& channel) noexcept {
  has_several_ = first_ != 0;
  channel.queues().front().next_held = std::exchange(first_, channel.ref());
}

void TransactionPush::find_channel(const Key& key) noexcept {
  do {
    fan_out_ = FanOutView(key);
    const ChannelPlan plan{key, fan_out_, false, key.current().writer, thread_};
    channel_ = fan_out_.ref() != 0 ? outbox_.channel_for(channels_.subscribers, slot_, plan)
                                   : ChannelView();
    if (channel_) break;
    // With no room for a channel, they go to the key. If the fan-out is freed meanwhile, some
    // subscriber is at worst told in vain.
    for (const std::atomic<Member>& member : fan_out_.members())
      tell_of_loss(member.load(kRelaxed));
  } while (!fan_out_.is_current(key));
  if (channel_ && channel_.queues().front().transaction.load(kRelaxed) != Queue::held(time_ns_))
    hold(channel_);
}

// No publisher-side filter is applied, since its verdict would have had to come before the commit.
void TransactionPush::append(Queue& queue, const Key& key) noexcept {
  const std::span<Position> members = channel_.positions_in(queue);
  if (members.empty()) return;
  const bool is_filtered = &queue != channel_.queues().data();
  Withheld withheld{};
  if (is_filtered) {
    const SubscriberSlot* const slot =
        channels_.subscribers.listening(members.front().member.load(kRelaxed));
    if (slot == nullptr) return;
    const Progress progress = ProgressTable(channels_.cache, *slot).find(key.number());
    if (!progress) return;
    // [verdict] Each version needs one. An old verdict's short number would come round again, and
    // one that a dead writer left for this number would pass for ours.
    if (ProgressDetail* const detail = progress.detail())
      detail->verdicts.store(progress.verdicts().then(key.seq(), false, false), kRelease);
    withheld = progress.verdicts().as_of(key.seq());
  }

  const Version& version = key.current();
  const Run run{key.bytes_of(version).data(), version.size()};
  const Frame::Shape shape =
      Appender::shape_of(key.number(), version.form, run, is_filtered).for_transaction();
  const Appender appender(channels_, channel_, queue);
  if (version.form == Form::held) static_cast<void>(appender.admit_value(version.footprint()));
  if (appender.make_room(shape.frame_bytes(), time_ns_)) [[unlikely]] {
    for (const Position& position : members) tell_of_loss(position.member.load(kRelaxed));
    return;
  }
  const Appender::Staged staged = appender.at_tail(1, shape.frame_bytes());
  appender.fetch_ahead(staged, shape.frame_bytes());
  appender.stage(staged, shape, key.seq(), version.form, version, run,
                 is_filtered ? &withheld : nullptr);
  appender.publish(staged);
}

[[gnu::flatten]] void TransactionPush::push(const Key& key) noexcept {
  if (!channel_ || !fan_out_.is_current(key)) find_channel(key);
  if (!channel_) return;
  for (Queue& queue : channel_.queues()) append(queue, key);
}

void TransactionPush::inherit(const ChannelView& channel) noexcept {
  // A queue that was released must stay so. Some keys may be unlocked, and their later versions
  // would overtake its frames.
  add_to_list(channel);
  for (Queue& queue : channel.queues()) {
    if (queue.count.load() != 0) queue.attention.store(1);
    for (const Position& position : channel.positions_in(queue)) {
      const Member member = position.member.load(kRelaxed);
      SubscriberSlot* const slot = channels_.subscribers.listening(member);
      if (slot == nullptr) continue;
      // It may have died between marking the position as ringing and putting it on the stack.
      if (Position::phase_of(position.state.load()) == Position::kRinging)
        ring(*slot, member, Doorbell::kSearch);
      wakeups_.add(member.subscriber);
    }
  }
}

void TransactionPush::attend_all() noexcept {
  full_fence();  // [attention]
  for_each_queue([this](const ChannelView& channel, Queue& queue) {
    const Appender appender(channels_, channel, queue);
    // A member that is rung looks for a term, and a queue that never had a frame may have none.
    if (appender.needs_attention() && queue.count.load(kRelaxed) != 0) appender.attend(wakeups_);
  });
}

void TransactionPush::release_all() noexcept {
  if (has_several_) attend_all();
  // [held] Pairs with the acquire in `Inbox::is_held`: whoever sees one queue released sees the
  // frames in all of them, and has been rung for those.
  for_each_queue([this](const ChannelView& /*channel*/, Queue& queue) {
    queue.transaction.store(Queue::released(time_ns_), kRelease);
  });
  attend_all();
}

}  // namespace latchbus::detail
