#include "stream/durable_state.hpp"

#include <latchbus/message.hpp>

#include "base/messages.hpp"
#include "publish/appending.hpp"

namespace latchbus {
namespace detail {
namespace {

constexpr Duration kLongestWait = std::chrono::years(100);
constexpr Duration kFirstBackoff = std::chrono::milliseconds(10);
constexpr std::uint32_t kMostDoublings = 32;  // Over a year, and far from overflow.

const Lease& require_lease(const std::shared_ptr<Lease>& lease) {
  if (lease) return *lease;
  fail(Errc::invalid_argument, "this message is not from a durable, or has been moved from, so ",
       "there is nothing to settle. Consume the stream through Stream::durable");
}

}  // namespace

Duration backoff_after(std::uint32_t deliveries, const DurableOptions& options) noexcept {
  const std::uint32_t limit = *options.max_deliveries;
  if (deliveries < 2 || (limit != 0 && deliveries >= limit)) return Duration::zero();
  const std::int64_t factor = std::int64_t{1} << std::min(deliveries - 2, kMostDoublings);
  return std::min(kFirstBackoff * factor, *options.ack_wait);
}

DurableState::DurableState(std::shared_ptr<Context> bus, std::shared_ptr<const Log> log,
                           const StoredLog& stream, const StoredDurable& durable)
    : bus_(std::move(bus)),
      log_(std::move(log)),
      control_(bus_->store.get().control()),
      acks_(log_->files().disk(), stream.file_of(durable), *durable.options.max_pending),
      id_(durable.id),
      ordered_(*durable.options.ordered_by_key) {
  bus_->store.get().note_written(log_->number());
}

std::uint64_t DurableState::deadline_after(Duration wait) const noexcept {
  const auto wait_ns = static_cast<std::uint64_t>(std::min(wait, kLongestWait).count());
  return (control_.store_now() + wait_ns) / 1'000'000 + 1;
}

bool DurableState::is_current() const {
  const std::uint64_t version = control_.catalog_version.load();
  if (version == current_at_version_.load(kRelaxed)) [[likely]]
    return true;
  const std::shared_ptr<const Catalog> catalog = bus_->store.get().catalog();
  const StoredLog* const stream = find_by(catalog->logs, &StoredLog::id, log_->id());
  if (stream == nullptr || find_by(stream->durables, &StoredDurable::id, id_) == nullptr) {
    return false;
  }
  current_at_version_.store(version, kRelaxed);
  return true;
}

// Dying or stopping before this delays nobody past the deadline that they saw.
void DurableState::announce_change(Offset offset) const noexcept {
  acks_.note_change(offset);  // [sleep]
  wake_listeners(bus_->channels, log_->slot(), log_->number());
}

bool DurableState::settle(Offset offset, AckState seen) const noexcept {
  // Read first, since from the change on anyone may move the floor, and only we wake for it.
  const Offset before = acks_.floor();
  if (!acks_.change(offset, seen, seen.then(AckState::kSettled))) return false;
  acks_.raise_floor();
  // [stalled] A consumer stores this and then reads the floor. One of the two sees the other.
  const bool awaited = acks_.floor() != before && acks_.header().stalled_at.load() > before;
  set_bits(log_->slot().acks_unsynced, 1);
  if (awaited || (ordered_ && seen.phase() != AckState::kFresh)) announce_change(offset);
  return true;
}

bool DurableState::give_back(Offset offset, AckState seen, Duration delay) const noexcept {
  const bool delayed = delay > Duration::zero();
  const AckState next = seen.then(delayed ? AckState::kHeld : AckState::kReturned);
  // First, or dying just after the change would leave it to wait a whole `ack_wait`.
  if (delayed) acks_.set_deadline(offset, seen, next, deadline_after(delay));
  if (!acks_.change(offset, seen, next)) return false;
  set_bits(log_->slot().acks_unsynced, 1);
  announce_change(offset);
  return true;
}

std::uint64_t DurableState::write_off_dropped() const noexcept {
  AckHeader& header = acks_.header();
  for (;;) {
    const Offset floor = acks_.floor();
    const Offset dropped = log_->first() - 1;
    if (floor >= dropped) [[likely]]
      return 0;
    // Counted first, so that a death here counts them twice rather than not at all.
    const std::uint64_t lost = dropped - floor - acks_.tally(floor, dropped).settled;
    header.lost.fetch_add(lost);
    if (header.floor.replace_if(floor, dropped)) {
      acks_.raise_floor();
      set_bits(log_->slot().acks_unsynced, 1);
      announce_change(AckTable::kAnyOffset);
      return lost;
    }
    header.lost.fetch_sub(lost);
    if (!header.floor.is_whole()) return 0;  // Damage, which the next opener reports.
  }
}

Lease::~Lease() {
  if (durable_state_->bus().usability() == Status::done && is_held()) {
    static_cast<void>(durable_state_->give_back(offset_, held_, backoff_));
  }
}

bool Lease::is_usable() const {
  durable_state_->bus().require_usable();
  return is_held() && durable_state_->is_current();
}

bool Lease::extend() const {
  if (!is_usable()) return false;
  durable_state_->acks().extend_deadline(offset_, held_, durable_state_->deadline_after(ack_wait_));
  return is_held();
}

DurableInfo describe_durable(const Log& log, const StoredDurable& durable, const AckTable& acks) {
  const AckHeader& header = acks.header();
  const std::uint64_t lost = header.lost.load();
  const Offset floor = acks.floor();
  const Offset start = std::max(floor, log.first() - 1);
  const Offset last = log.last();
  const AckTable::Tally dropped = acks.tally(floor, start);
  const AckTable::Tally all = acks.tally(floor, last);
  const auto excess = [](std::uint64_t whole, std::uint64_t part) {
    return whole - std::min(whole, part);
  };
  return {.name = durable.name,
          .options = durable.options,
          .acknowledged = floor,
          .lag = excess(last - start, excess(all.settled, dropped.settled)),
          .pending = excess(all.handed_out, dropped.handed_out),
          .redelivered = header.redelivered.load(),
          .dead_letters = header.dead_letters.load(),
          .lost = lost + start - floor - dropped.settled};
}

}  // namespace detail

bool Message::ack() const { return detail::require_lease(lease_).ack(); }
bool Message::nack(Duration delay) const { return detail::require_lease(lease_).nack(delay); }
bool Message::extend() const { return detail::require_lease(lease_).extend(); }

}  // namespace latchbus
