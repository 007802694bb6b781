#include "publish/large_value.hpp"

#include <algorithm>

#include "base/backoff.hpp"

namespace latchbus::detail {
namespace {

// A turn is one hold of the locks. Two are enough unless others end the segment, or use up its
// room, in between.
constexpr int kTurnsInActiveSegment = 4;
constexpr int kMostTurns = 12;

/// Giving up wastes the copy, so this outlasts a holder that the scheduler has set aside.
constexpr Duration kWaitAfterCopying = std::chrono::milliseconds(50);

}  // namespace

LargeValue::LargeValue(Context& bus, std::size_t key_bytes, std::span<const std::byte> value,
                       RoomFor purpose)
    : bus_(bus),
      store_(bus.store.get()),
      unlocked_write_(store_),
      key_bytes_(key_bytes),
      value_(value),
      purpose_(purpose),
      is_given_up_(bus.usability() != Status::done) {}  // [withdraw]

void LargeValue::add(LogNumber number) {
  if (std::shared_ptr<const Log> log = store_.log_in(number)) {
    is_given_up_ = is_given_up_ || !Extent::suits(log->slot(), value_.size());
    extents_.emplace_back(store_, std::move(log), key_bytes_, value_, purpose_);
  }
}

template <class Step>
void LargeValue::on_each_extent(const Step& step) noexcept {
  try {
    if (!is_given_up_) std::ranges::for_each(extents_, step);
  } catch (const std::exception&) {
    is_given_up_ = true;
  }
  if (is_given_up_) extents_.clear();
}

Status LargeValue::lock_with_retries(const Locks& locks) const {
  Status status = locks.lock();
  if (std::ranges::none_of(extents_, &Extent::is_filled)) return status;
  Backoff backoff(std::min(bus_.lock_timeout(), kWaitAfterCopying));
  while (status.code == Status::log_locked && backoff.wait()) status = locks.lock();
  return status;
}

bool LargeValue::install_if_confirmed() {
  extents_.remove_if([](const Extent& extent) { return extent.log().is_removed(); });
  bool are_confirmed = true;
  on_each_extent([&](Extent& extent) {
    LogWriter* const writer = store_.writer_for(extent.log().number());
    if (writer == nullptr) extent.log().throw_removed();
    are_confirmed = extent.confirm(*writer) && are_confirmed;
  });
  if (are_confirmed) extents_.remove_if([](Extent& extent) { return !extent.install(); });
  return are_confirmed || extents_.empty();
}

// All or none, or each retry of a publish that one log refuses would take room in the others.
Status LargeValue::claim_all() noexcept {
  for (const Extent& extent : extents_) {
    if (const ParticipantId blocker = extent.blocker()) return {Status::log_locked, blocker};
  }
  for (Extent& extent : extents_) extent.claim(bus_.self());
  return Status::done;
}

Status LargeValue::place_and_lock(const Locks& locks) noexcept {
  for (int turn = 1;; ++turn) {
    is_given_up_ = is_given_up_ || turn > kMostTurns;
    on_each_extent([&](Extent& extent) { extent.prepare(turn > kTurnsInActiveSegment); });
    if (const Status locked = lock_with_retries(locks); !locked.ok()) return locked;
    if (install_if_confirmed()) return Status::done;
    const Status claimed = claim_all();
    locks.unlock();
    if (!claimed.ok()) return claimed;
    on_each_extent([](Extent& extent) { extent.fill(); });
  }
}

const Extent* LargeValue::extent_in(const Log& log) const noexcept {
  const auto found =
      std::ranges::find(extents_, log.id(), [](const Extent& extent) { return extent.log().id(); });
  return found != extents_.end() ? &*found : nullptr;
}

}  // namespace latchbus::detail
