#include "stream/backlog.hpp"

#include <algorithm>

namespace latchbus::detail {

void Backlog::keep_in_order(Offset offset, Hash key) {
  if (key == 0) return;
  if (const auto [queue, is_first] = followers_.try_emplace(key); is_first) {
    heads_.emplace(offset, key);
  } else {
    queue->second.push_back(offset);
  }
}

void Backlog::look_now(Offset offset) {
  ready_.push_back(offset);
  std::ranges::push_heap(ready_, std::greater{});
}

void Backlog::look_at(std::uint64_t time_ms, Offset offset) {
  timers_.push_back({time_ms, offset});
  std::ranges::push_heap(timers_, std::greater{}, &Timer::time_ms);
}

void Backlog::advance_to(std::uint64_t time_ms) {
  while (due_ms() <= time_ms) {
    look_now(timers_.front().offset);
    std::ranges::pop_heap(timers_, std::greater{}, &Timer::time_ms);
    timers_.pop_back();
  }
}

void Backlog::look_at_all(const AckTable& acks) {
  for (const Timer& timer : timers_) ready_.push_back(timer.offset);
  timers_.clear();
  for (Offset& offset : ready_) offset = first_unsettled(offset, acks);
  std::erase(ready_, 0);
  std::ranges::sort(ready_);  // Which is also a heap.
  ready_.erase(std::ranges::unique(ready_).begin(), ready_.end());
  prune_at_size_ = 2 * ready_.size() + kLeastSizeToPrune;
}

std::optional<Offset> Backlog::next(const AckTable& acks) {
  while (!ready_.empty()) {
    const Offset offset = first_unsettled(ready_.front(), acks);
    if (offset == ready_.front()) return offset;
    pass();
    if (offset != 0) look_now(offset);
  }
  return std::nullopt;
}

void Backlog::pass() noexcept {
  const Offset passed = ready_.front();
  while (!ready_.empty() && ready_.front() == passed) {
    std::ranges::pop_heap(ready_, std::greater{});
    ready_.pop_back();
  }
}

Offset Backlog::first_unsettled(Offset offset, const AckTable& acks) {
  while (acks.state_of(offset).phase() == AckState::kSettled) {
    auto head = heads_.extract(offset);
    if (!head) return 0;
    const auto queue = followers_.find(head.mapped());
    if (queue->second.empty()) {
      followers_.erase(queue);
      return 0;
    }
    offset = head.key() = queue->second.front();
    queue->second.pop_front();
    heads_.insert(std::move(head));
  }
  return offset;
}

}  // namespace latchbus::detail
