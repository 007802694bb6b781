// `Bus`'s calls about nodes.
#include <algorithm>

#include <latchbus/bus.hpp>

#include "subscribe/node_watch.hpp"

namespace latchbus {
namespace {

std::optional<Node> find_node(const Bus& bus, std::string_view name) {
  std::vector<Node> nodes = bus.nodes();
  const auto found = std::ranges::find(nodes, name, &Node::name);
  return found != nodes.end() ? std::optional(std::move(*found)) : std::nullopt;
}

/// Whether an event came, before the deadline, that `is_awaited`.
template <class Predicate>
bool await_event(NodeWatch& watch, Clock::time_point deadline, Predicate&& is_awaited) {
  while (const std::optional<NodeEvent> event = watch.next(deadline - Clock::now())) {
    if (is_awaited(*event)) return true;
  }
  return false;
}

}  // namespace

std::string Bus::node() const {
  const detail::Context& bus = detail::usable(attachment_);
  return bus.cache.participants.name_of(bus.self());
}

std::vector<Node> Bus::nodes() const {
  const detail::Participants& participants = detail::usable(attachment_).cache.participants;
  participants.check_liveness();
  return detail::list_nodes(participants);
}

NodeWatch Bus::watch_nodes() const {
  detail::usable(attachment_);
  return NodeWatch(std::make_unique<detail::NodeWatcher>(attachment_));
}

std::optional<Node> Bus::wait_for_node(std::string_view name, Duration timeout) const {
  validate_node_name(name);
  NodeWatch watch = watch_nodes();
  std::optional<Node> found;
  await_event(watch, detail::deadline_after(timeout), [&](const NodeEvent& event) {
    if (event.node.name == name) found = event.node;
    return found.has_value();
  });
  return found;
}

bool Bus::wait_for_node_exit(std::string_view name, Duration timeout) const {
  validate_node_name(name);
  NodeWatch watch = watch_nodes();
  if (!find_node(*this, name)) return true;
  // The events are counted, since a node that is restarted at once has exited all the same.
  std::size_t present = 0;
  return await_event(watch, detail::deadline_after(timeout), [&](const NodeEvent& event) {
    if (event.node.name != name) return false;
    present = event.change == NodeChange::arrived ? present + 1 : present - 1;
    return present == 0;
  });
}

}  // namespace latchbus
