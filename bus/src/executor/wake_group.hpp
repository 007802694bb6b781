// The one slot through which an executor sleeps for all of its handles on one attachment.
// channel/wake.hpp has the writers' side.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "subscribe/waitable.hpp"

namespace latchbus::detail {

class WakeGroup {
 public:
  explicit WakeGroup(Context& bus);

  [[nodiscard]] Context& bus() const noexcept { return claimed_.bus(); }
  [[nodiscard]] std::uint32_t slot_number() const noexcept { return claimed_.number(); }
  [[nodiscard]] Sleeper& sleeper() noexcept { return sleeper_; }
  [[nodiscard]] bool empty() const noexcept { return parts_.empty(); }

  void add(std::uint32_t slot, Waitable::Observer& member);
  void remove(std::uint32_t slot) noexcept;

  /// Gives that epoll instance a descriptor for this group, unless it has one.
  void register_in(const Alarm& alarm);
  /// Asks to be woken through that epoll instance. Call `take_ready` afterwards.
  void arm_in(const Alarm& alarm);

  /// Tells the members that writers have woken since the last call, and returns whether there were
  /// any. It reads one word for up to 64 members.
  bool take_ready() noexcept;

 private:
  /// The members whose bits are in one word.
  struct Part {
    Word* ready;
    std::uint64_t mask;
    std::unique_ptr<std::array<Waitable::Observer*, 64>> members;
  };

  [[nodiscard]] Word& word_of(std::uint32_t slot) const noexcept {
    return bus().channels.header().ready[slot / 64];
  }

  ClaimedSlot claimed_;
  Sleeper sleeper_;
  bool is_in_epoll_ = false;
  std::vector<Part> parts_;
};

}  // namespace latchbus::detail
