#include "publish/retry.hpp"

#include <thread>

#include "publish/commit.hpp"
#include "segment/growth.hpp"

namespace latchbus::detail {
namespace {

constexpr Duration kLookAfterNap = std::chrono::microseconds(10);
/// Well under a page's worth, so that the next page never has to grow the bus.
constexpr std::uint64_t kKeysBetweenLooksAhead = 32;

}  // namespace

bool RetryPolicy::allows_retry(const Status& status) {
  const auto has_died = [&] { return !bus_.cache.participants.is_alive(status.blocker); };
  switch (status.code) {
    case Status::key_locked:
      return (locks_.sleeping() && has_died()) || locks_.wait();
    case Status::setup_locked:
      if (locks_.sleeping() && has_died()) return true;
      if (!locks_.wait()) return false;
      // One who is making keys lets go only for moments, which a single look would seldom find.
      if (locks_.sleeping()) bus_.cache.setup.spin_until_free(kLookAfterNap);
      return true;
    case Status::log_locked:
      if (!locks_.sleeping() || !has_died()) return locks_.wait();
      release_orphaned_logs(bus_);
      // The log should now be free, which is worth a try even if the time is up.
      return !std::exchange(cleaned_, true) || locks_.wait();
    case Status::exclusive:
      return has_died();
    case Status::queue_full:
      locks_ = Backoff(bus_.lock_timeout());
      bus_.channels.waker
          .pay_if_owing();  // The subscriber may be asleep, and this the thread to wake it.
      if (queues_.sleeping() && has_died()) bus_.maintenance.maintain();
      return queues_.wait();
    case Status::type_mismatch:  // The key may be held to its type only by a dead publisher.
    case Status::no_writer:
    case Status::no_subscriber:
      if (std::exchange(cleaned_, true)) return false;
      bus_.maintenance.maintain();
      return true;
    case Status::no_room:
      if (std::exchange(cleaned_, true)) return false;
      bus_.maintenance.make_room();
      return true;
    case Status::store_failed:
      if (code_of(status) != Errc::full || cleaned_) return false;
      // One more try either way: another process may have compacted, and a try renews the error.
      cleaned_ = !bus_.maintenance.make_room_on_disk();
      return true;
    default:
      return false;
  }
}

bool BriefRetry::allows_retry(const Status& status) noexcept {
  constexpr int kLooksAtALockedKey = 64;
  constexpr int kLooksAtALockedLog = 128;
  // A log's holder may be in a system call, to map pages or to name a segment. Or this thread may
  // have taken its processor, and then no spinning would let it finish.
  constexpr int kNapsForALog = 8;
  constexpr Duration kNap = std::chrono::microseconds(30);
  relax_cpu();
  if (status.code == Status::key_locked) return ++looks_at_key_ < kLooksAtALockedKey;
  if (status.code != Status::log_locked || ++looks_at_log_ > kLooksAtALockedLog + kNapsForALog)
    return false;
  if (looks_at_log_ > kLooksAtALockedLog) std::this_thread::sleep_for(kNap);
  return true;
}

void grow_ahead_of_keys(const Cache& cache) noexcept {
  const Segment& segment = cache.segment;
  if (segment.header().birth_count.load(kRelaxed) % kKeysBetweenLooksAhead != 0 ||
      segment.chunk_count() * kChunkBytes < kLargeBusBytes ||
      segment.chunk_count() == segment.chunk_limit()) {
    return;
  }
  if (const Block block = cache.heap.allocate(kChunkBytes)) cache.heap.free(block);
}

void in_setup(Context& bus, const Attempt& attempt, const std::function<Status()>& step) {
  retry(bus, attempt, [&]() -> Status {
    if (const Status::Code code = bus.usability(); code != Status::done) return code;
    const SetupScope setup(bus.cache);
    return setup ? step() : Status(Status::setup_locked, setup.blocker());
  });
}

void in_slices(Context& bus, const Attempt& attempt, const std::function<Status(Slice&)>& step) {
  Slice slice(bus.cache.heap);
  bool is_done = false;
  const auto one_slice = [&]() -> Status {
    const Status status = step(slice);
    is_done = status.ok();
    if (status.code != Status::no_room) return status;
    if (slice.lacks_block()) return Status::unmet;
    slice.forget_refusal();
    return status;
  };
  for (;; slice.renew()) {
    in_setup(bus, attempt, one_slice);
    if (is_done) return;
    bus.cache.setup.give_way();
  }
}

}  // namespace latchbus::detail
