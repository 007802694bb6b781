#include "publish/fast_path.hpp"

#include "keys/history.hpp"

namespace latchbus::detail {
namespace {

constexpr Duration kDrainingTime = std::chrono::microseconds(4);
/// A publisher that takes longer to earn a bias would gain too little by it.
constexpr std::uint64_t kLongestEarningNs = 10'000'000;

constexpr Word kAlwaysZero = 0;

}  // namespace

void FastPath::on_commit(Writer& writer, const Key& key, const Push& push,
                         bool key_is_plain) noexcept {
  thread_ = &kNoThread;
  // Read before all that depends on them, so that a change in between shows next time.
  settings_ = settings_of(key);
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
  description_ = Version::description(self_, key.cell().type.load(kRelaxed), is_lossless_);
  writer_ = &writer;
  stamp_ = &key.stamp();
  route_ = &key.route_word();
  thread_ = writer.thread;
  if (publishes_to_bias_ == 0) publishes_to_bias_ = kPublishesForBias;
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

bool FastPath::try_to_bias() noexcept {
  publishes_to_bias_ = kPublishesForBias;
  const Version& last = key_.current();
  const bool is_flood =
      last.time_ns - std::exchange(counting_since_ns_, last.time_ns) < kLongestEarningNs;
  if (!may_bias_ || !is_flood || last.form == Form::held || key_.cell().ttl_ms.load(kRelaxed) != 0)
    return false;

  const Heap& heap = bus_.cache.heap;
  const Block spare =
      last.block() != 0 ? recycler_.allocate(heap, sizeof(ValueHeader) + last.size()) : Block();
  if (last.block() != 0 && !spare) return false;
  if (spare) key_.adopt(spare, 0, last);
  bias_form_ = last.form;
  bias_bytes_ =
      spare ? std::min(spare.capacity(), heap.locate(last.block()).capacity()) - sizeof(ValueHeader)
            : Version::kEmbeddedBytes;
  bias_blocks_[key_.seq() % 2] = last.block();
  bias_blocks_[1 - key_.seq() % 2] = spare.ref();
  bias_ =
      bus_.channels.biases.grant(key_, writer_->number, channel_.ref(), spare.ref(), bias_state_);
  if (bias_ == nullptr && spare) heap.free(spare);
  return bias_ != nullptr;
}

[[gnu::noinline]] std::size_t FastPath::follow_up(const std::byte* first, std::size_t size,
                                                  std::size_t count) noexcept {
  Push push(bus_, *writer_, key_, defers_wakes_, fan_out_, channel_);
  push.follow_up({first, size, count});
  // A subscriber that sleeps between messages would only have to revoke it.
  if (push.has_sleepers()) publishes_to_bias_ = kPublishesForBias;
  if (publishes_to_bias_ != 0 || !try_to_bias()) key_.unlock();
  writer_->leave();
  push.wake();
  return count;
}

[[gnu::noinline]] std::size_t FastPath::follow_up_biased(const std::byte* first, std::size_t size,
                                                         std::size_t count) noexcept {
  full_fence();  // [fan-out] [attention]
  if (is_still_biased() && fan_out_.is_current(key_)) {
    Wakeups wakeups(bus_.channels.waker, defers_wakes_);
    if (appender_) appender_.attend(wakeups);
    writer_->leave();
    wakeups.make();
    return count;
  }
  // While we are busy nobody takes the lock from the bias, unless we are taken for dead.
  Bias& bias = *std::exchange(bias_, nullptr);
  repeater_.stop();
  if (!key_.pass_lock(bias.holder.load(), self_)) {
    writer_->leave();
    return count;
  }
  bus_.channels.biases.end(bias, key_);
  return follow_up(first, size, count);
}

[[gnu::noinline]] Seq FastPath::follow_up_repeat(const std::byte* bytes, Seq seq) noexcept {
  follow_up_biased(bytes, repeater_.size(), 1);
  return seq;
}

}  // namespace latchbus::detail
