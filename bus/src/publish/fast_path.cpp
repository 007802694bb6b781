#include "publish/fast_path.hpp"

#include "keys/history.hpp"

namespace latchbus::detail {
namespace {

constexpr Duration kDrainingTime = std::chrono::microseconds(4);

constexpr Word kAlwaysZero = 0;

}  // namespace

void FastPath::on_commit(Writer& writer, const Key& key, const Push& push,
                         bool key_is_plain) noexcept {
  thread_ = &kNoThread;
  // Read before all that depends on them, so that a change in between shows next time.
  settings_ = {settings_of(key, 0), settings_of(key, 1)};
  fan_out_ = push.fan_out();
  channel_ = push.channel();
  const bool is_simple = channel_ ? channel_.queues().size() == 1 : fan_out_.ref() == 0;
  if (!key_is_plain || !is_simple || HistoryWriter::applies_to(key.cell()) ||
      static_cast<Ref>(settings_[0]) != fan_out_.ref()) {
    return;
  }
  appender_ = channel_ ? Appender(bus_.channels, channel_, channel_.queues().front()) : Appender();
  channel_state_ = channel_ ? &channel_->state : &kAlwaysZero;
  channel_id_ = channel_ ? channel_->id() : 0;
  key_ = key;
  self_ = bus_.self();
  type_ = key.cell().type.load(kRelaxed);
  description_ = Version::description(self_, static_cast<TypeId>(type_), is_lossless_);
  writer_ = &writer;
  slot_ = writer.slot;
  versions_ = {&key.cell().versions[0], &key.cell().versions[1]};
  stamp_ = &key.stamp();
  route_ = &key.route_word();
  thread_ = writer.thread;
}

[[gnu::noinline]] std::size_t FastPath::room_when_crowded(std::size_t wanted) noexcept {
  const std::size_t room = appender_.room_for(wanted);
  is_held_back_ = appender_.is_nearly_full();
  return is_held_back_ ? 0 : room;
}

bool FastPath::let_queue_drain() noexcept {
  if (!std::exchange(is_held_back_, false)) return false;
  for (const auto until = deadline_after(kDrainingTime); Clock::now() < until;) relax_cpu();
  return true;
}

[[gnu::noinline]] Seq FastPath::follow_up(const std::byte* first, std::size_t size,
                                          std::size_t count, Seq seq) noexcept {
  Push push(bus_, *writer_, key_, defers_wakes_, fan_out_, channel_);
  push.follow_up({first, size, count});
  // A subscriber that sleeps between messages would only have to revoke it.
  if (push.has_sleepers()) bias_.restart_count();
  if (!bias_.is_due() || !bias_.try_to_earn(bus_, recycler_, *writer_, key_, channel_.ref()))
    key_.unlock();
  slot_->leave();
  push.wake();
  return seq;
}

[[gnu::noinline]] Seq FastPath::follow_up_biased(const std::byte* first, std::size_t size,
                                                 std::size_t count, Seq seq) noexcept {
  full_fence();  // [fan-out] [attention]
  if (bias_.is_unrevoked() && fan_out_.is_current(key_)) {
    Wakeups wakeups(bus_.channels.waker, defers_wakes_);
    if (appender_) appender_.attend(wakeups);
    slot_->leave();
    wakeups.make();
    return seq;
  }
  // While we are busy nobody takes the lock from the bias, unless we are taken for dead.
  Bias& bias = bias_.forget();
  if (!key_.pass_lock(bias.holder.load(), self_)) {
    slot_->leave();
    return seq;
  }
  bus_.channels.biases.end(bias, key_);
  return follow_up(first, size, count, seq);
}

}  // namespace latchbus::detail
