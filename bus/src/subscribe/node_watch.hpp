// What is behind a `NodeWatch`. Whenever the bus's count of changes moves, it compares the table of
// participants with its own copy.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include <latchbus/nodes.hpp>

#include "subscribe/waiter.hpp"

namespace latchbus::detail {

/// Those that are attached, as far as is known without asking the kernel.
std::vector<Node> list_nodes(const Participants& participants);

class NodeWatcher {
 public:
  explicit NodeWatcher(const std::shared_ptr<Context>& bus);

  [[nodiscard]] Waiter<NodeWatcher>& waiter() noexcept { return waiter_; }

  // For the waiter.
  bool take(NodeEvent& into);
  [[nodiscard]] bool may_have_any() const noexcept;

 private:
  struct Known {
    Node node;
    bool is_present = false;
  };

  void compare();
  void note_departure(Known& known);

  ClaimedSlot claimed_;
  const Participants& participants_;
  std::uint64_t seen_changes_;
  std::vector<Known> known_;  // The latest node of each slot.
  std::deque<NodeEvent> events_;
  Waiter<NodeWatcher> waiter_;
};

}  // namespace latchbus::detail
