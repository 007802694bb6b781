#include "executor/wake_group.hpp"

#include <sys/epoll.h>

#include <algorithm>

#include "base/messages.hpp"

namespace latchbus::detail {

WakeGroup::WakeGroup(Context& bus)
    : claimed_(bus.shared_from_this(), {.log = LogNumber{0}}),
      sleeper_(bus.cache.segment, claimed_.slot(), claimed_.number()) {}

void WakeGroup::add(std::uint32_t slot, Waitable::Observer& member) {
  auto part = std::ranges::find(parts_, &word_of(slot), &Part::ready);
  if (part == parts_.end()) {
    part = parts_.insert(
        part, {&word_of(slot), 0, std::make_unique<std::array<Waitable::Observer*, 64>>()});
  }
  part->mask |= bit(slot);
  (*part->members)[slot % 64] = &member;
}

void WakeGroup::remove(std::uint32_t slot) noexcept {
  const auto part = std::ranges::find(parts_, &word_of(slot), &Part::ready);
  if (part == parts_.end()) return;
  part->mask &= ~bit(slot);
  if (part->mask == 0) parts_.erase(part);
}

void WakeGroup::register_in(const Alarm& alarm) {
  if (is_in_epoll_) return;
  if (!sleeper_.has_fifo()) sleeper_.open_fifo();
  bus().channels.waker.keep_own_fifo(slot_number());
  if (const int error = alarm.watch(sleeper_.descriptor(), EPOLLIN))
    fail_system(error, "wait for a bus in an executor");
  is_in_epoll_ = true;
}

void WakeGroup::arm_in(const Alarm& alarm) {
  register_in(alarm);
  sleeper_.rearm_fifo();
}

bool WakeGroup::take_ready() noexcept {
  bool found = false;
  for (const Part& part : parts_) {
    // [sleep] Pairs with `Waker::mark_ready`. A bit is cleared before its member is looked at.
    const std::uint64_t ready = part.ready->load() & part.mask;
    if (ready == 0) continue;
    part.ready->fetch_and(~ready);
    for_each_bit(ready, 0, [&](std::uint32_t index) { (*part.members)[index]->on_change(); });
    found = true;
  }
  return found;
}

}  // namespace latchbus::detail
