#include "publish/push.hpp"

#include "channel/publisher_filter.hpp"

namespace latchbus::detail {

Push::Push(Context& bus, Writer& writer, const Key& key, bool defers_wakes,
           const FanOutView& fan_out, const ChannelView& channel) noexcept
    : Push(bus, writer, key, defers_wakes) {
  fan_out_ = fan_out;
  channel_ = channel;
  if (channel_) channel_.queues().front().plan = Queue::Plan::push;
}

template <class FindChannel>
void Push::find_way(const Version& version, FindChannel&& find_channel) noexcept {
  do {
    fan_out_ = FanOutView(key_);
    const ChannelPlan plan{key_, fan_out_, version.is_lossless, version.writer,
                           writer_.thread_number};
    channel_ = fan_out_.ref() != 0 ? find_channel(plan) : ChannelView();
  } while (!channel_ && !fan_out_.is_current(key_));
}

// A subscriber's memory stays until each of its keys has been seen with no writer in it.
Push::Filtered Push::filtered_of(const Queue& queue) const noexcept {
  const SubscriberSlot* const slot =
      channels_.subscribers.listening(channel_.positions_in(queue).front().member.load(kRelaxed));
  if (slot == nullptr) return {};
  return {slot, ProgressTable(channels_.cache, *slot).find(key_.number()).detail()};
}

bool Push::passes(Queue& queue, const Version& version, const Run& run) const noexcept {
  const auto [slot, progress] = filtered_of(queue);
  if (progress == nullptr) return false;
  queue.has_failed_filter =
      version.present() &&
      fails_publisher_filter(channels_.cache.segment, ProgressTable(channels_.cache, *slot).body(),
                             version.type, {run.first, run.size});
  const bool ends_a_match = (slot->flags.load(kRelaxed) & SubscriberSlot::kReportsUnmatched) != 0 &&
                            key_.current().present() &&
                            !progress->verdicts.load(kRelaxed).as_of(key_.seq()).last_failed;
  return !queue.has_failed_filter || ends_a_match;
}

Status Push::plan(const Version& version, const Run& run, std::uint64_t now,
                  Timing timing) const noexcept {
  const bool is_late = timing == Timing::after_commit;
  const bool may_refuse = version.is_lossless && !is_late;
  if (!channel_) return may_refuse && fan_out_.ref() != 0 ? Status::no_room : Status::done;
  for (Queue& queue : channel_.queues()) {
    const bool is_wanted = is_shared(queue) ? !channel_.positions_in(queue).empty()
                                            : is_late || passes(queue, version, run);
    queue.plan = is_wanted ? Queue::Plan::push : Queue::Plan::skip;
    if (!is_wanted) continue;
    const Appender appender = appender_of(queue);
    if (may_refuse && appender.room_for(1) == 0) return {Status::queue_full, appender.slowest()};
    Refusal refusal =
        version.form == Form::held ? appender.admit_value(version.footprint()) : Refusal();
    if (!refusal || is_late) {
      const Frame::Shape shape =
          Appender::shape_of(key_.number(), version.form, run, !is_shared(queue));
      refusal = appender.make_room(shape.frame_bytes(), now);
    }
    if (refusal && may_refuse)
      return {refusal.slowest != 0 ? Status::queue_full : Status::no_room, refusal.slowest};
    if (refusal) queue.plan = Queue::Plan::lose;
  }
  return Status::done;
}

Status Push::reserve(const Version& version, const Run& run, std::uint64_t now) noexcept {
  find_way(version, [this](const ChannelPlan& plan) {
    return writer_.outbox.channel_for(channels_.subscribers, *writer_.slot, plan);
  });
  return plan(version, run, now, Timing::before_commit);
}

void Push::stage(Seq seq, const Version& last, const Run& run) const noexcept {
  stage(seq, last, run, Timing::before_commit);
}

void Push::stage(Seq seq, const Version& last, const Run& run, Timing timing) const noexcept {
  if (!channel_) return;
  for (Queue& queue : channel_.queues()) {
    ProgressDetail* const progress = is_shared(queue) ? nullptr : filtered_of(queue).progress;
    if (progress != nullptr && timing == Timing::before_commit) {
      // [verdict] Pairs with the fence in `Key::is_current`, by way of `Progress::read`.
      progress->verdicts.store(progress->verdicts.load(kRelaxed).then(
                                   seq, queue.plan == Queue::Plan::skip, queue.has_failed_filter),
                               kRelease);
    }
    if (queue.plan != Queue::Plan::push) continue;
    const Appender appender = appender_of(queue);
    const Frame::Shape shape = Appender::shape_of(key_.number(), last.form, run, !is_shared(queue));
    const Withheld withheld =
        progress != nullptr ? progress->verdicts.load(kRelaxed).as_of(seq) : Withheld{};
    const Appender::Staged staged = appender.at_tail(run.count, shape.frame_bytes());
    appender.fetch_ahead(staged, shape.frame_bytes());
    appender.stage(staged, shape, seq, last.form, last, run,
                   is_shared(queue) ? nullptr : &withheld);
  }
}

void Push::publish() const noexcept {
  if (!channel_) return;
  for (Queue& queue : channel_.queues()) {
    if (queue.plan == Queue::Plan::push) appender_of(queue).publish_tail();
  }
}

void Push::tell_of_loss(Member member) noexcept {
  SubscriberSlot* const slot = channels_.subscribers.listening(member);
  if (slot == nullptr) return;
  ring(*slot, member, Doorbell::kLoss);
  wakeups_.add(member.subscriber);
}

void Push::report_loss() noexcept {
  key_.note_loss();
  // If the fan-out is freed meanwhile, some subscriber is at worst told in vain.
  do {
    fan_out_ = FanOutView(key_);
    for (const std::atomic<Member>& member : fan_out_.members())
      tell_of_loss(member.load(kRelaxed));
  } while (!fan_out_.is_current(key_));
}

void Push::attend() noexcept {
  if (!channel_) {
    if (fan_out_.ref() != 0) report_loss();
    return;
  }
  for (Queue& queue : channel_.queues()) {
    if (queue.plan == Queue::Plan::lose) {
      key_.note_loss();
      for (const Position& position : channel_.positions_in(queue))
        tell_of_loss(position.member.load(kRelaxed));
    } else if (const Appender appender = appender_of(queue);
               queue.plan == Queue::Plan::push && appender.needs_attention()) {
      appender.attend(wakeups_);
    }
  }
}

// Members that have had the run already drop it by its numbers.
void Push::push_late(const Run& run) noexcept {
  const Version& last = key_.current();
  static_cast<void>(plan(last, run, last.time_ns, Timing::after_commit));
  stage(key_.seq(), last, run, Timing::after_commit);
  publish();
  full_fence();  // [attention]
  attend();
}

void Push::follow_up(const Run& run) noexcept {
  const FanOutView pushed_to = fan_out_;
  attend();
  if (pushed_to.is_current(key_)) [[likely]]  // [fan-out]
    return;
  // Whoever has just joined may have read the key before the commit. Any who join later will not.
  // [closing] If we die, only the first channel has the whole run, so it must stay.
  writer_.slot->first_channel.store(channel_.ref());
  find_way(key_.current(), [this](const ChannelPlan& plan) {
    return writer_.outbox.channel_for(channels_.subscribers, *writer_.slot, plan);
  });
  push_late(run);
  writer_.slot->first_channel.store(0);
}

ChannelView Push::channel_of(const WriterSlot& dead, Ref ref) const noexcept {
  const ChannelView channel = ChannelView::find(channels_.cache.segment, channels_.cache.heap, ref);
  // The slot may name a channel that was freed before this publish, and is now another's.
  const bool is_its_own =
      channel && channel->owner.load() == dead.owner.load() &&
      &channels_.header().writers[channel->writer_slot.load() % kMaxWriters] == &dead;
  return is_its_own && channel->phase() != Channel::kClosed ? channel : ChannelView();
}

void Push::finish_for(const WriterSlot& dead) noexcept {
  channel_ = channel_of(dead, dead.channel.load());
  if (!channel_) return;
  for (Queue& queue : channel_.queues()) {
    const Appender appender = appender_of(queue);
    appender.finish_for_the_dead(key_.number(), key_.seq(), key_.current().time_ns);
    if (queue.count.load() == 0) continue;
    queue.attention.store(1);
    appender.attend(wakeups_);
    for (const Position& position : channel_.positions_in(queue)) {
      const Member member = position.member.load(kRelaxed);
      SubscriberSlot* const slot = channels_.subscribers.listening(member);
      if (slot == nullptr || position.taken.load() >= queue.count.load()) continue;
      // It may have died between marking the position as ringing and putting it on the stack.
      if (Position::phase_of(position.state.load()) == Position::kRinging)
        ring(*slot, member, Doorbell::kSearch);
      wakeups_.add(member.subscriber);
    }
  }
}

template <class Visit>
void Push::for_each_dead_writer(Visit&& visit) const {
  ChannelHeader& header = channels_.header();
  for (WriterSlot& slot : std::span(header.writers).first(header.writer_limit.load())) {
    // In this order: a slot that is busy is not freed, and so cannot pass to a live thread
    // meanwhile.
    if (slot.busy.load() != key_.number()) continue;
    const ParticipantId owner = slot.owner.load();
    if (owner != 0 && channels_.cache.participants.is_gone(owner)) visit(slot);
  }
}

Run Push::last_run() const noexcept {
  const std::span<const std::byte> bytes = key_.bytes_of(key_.current());
  Run run{bytes.data(), bytes.size()};
  for_each_dead_writer([&](const WriterSlot& dead) {
    for (const Ref ref : {dead.channel.load(), dead.first_channel.load()}) {
      const ChannelView channel = channel_of(dead, ref);
      const Frame* const frame =
          channel ? last_frame_of(channels_.cache.segment, channel.queues().front()) : nullptr;
      if (frame != nullptr && frame->shape.count > 1 &&
          frame->ends_with(key_.number(), key_.seq(), key_.current().time_ns)) {
        run = {frame->payload(), frame->shape.size, frame->shape.count};
      }
    }
  });
  return run;
}

void Push::repair() noexcept {
  for_each_dead_writer([this](const WriterSlot& dead) { finish_for(dead); });
  if (key_.current().was_written()) push_again(last_run());
  // Last, since this lets their channels go.
  for_each_dead_writer([](WriterSlot& dead) {
    dead.first_channel.store(0);
    dead.busy.store(0);
  });
}

void Push::push_again(const Run& run) noexcept {
  // A channel's times must rise, so an old version gets one of its own.
  const bool was_busy = writer_.slot->busy.load(kRelaxed) != 0;
  writer_.enter(key_);
  find_way(key_.current(), [this](const ChannelPlan& plan) {
    return make_channel(channels_.subscribers, *writer_.slot, plan);
  });
  push_late(run);
  if (channel_) channel_->state.fetch_or(Channel::kClosing);
  if (!was_busy) writer_.leave();
}

}  // namespace latchbus::detail
