// Listing nodes, and waiting for them.
#include <unistd.h>

#include "handles.hpp"
#include "report.hpp"

using namespace latchbus;
using namespace latchbus::c;

struct latchbus_node_watch {
  NodeWatch source;
};

namespace {

latchbus_node node_for(Report& report, const Node& node) {
  return {static_cast<std::uint32_t>(node.id), node.pid, report.text(node.name)};
}

latchbus_node_list node_list_for(Report& report, const std::vector<Node>& nodes) {
  return {report.pointers(nodes, node_for), nodes.size()};
}

latchbus_node_event node_event_for(Report& report, const NodeEvent& event) {
  return {static_cast<latchbus_node_change>(event.change),
          report.copy(node_for(report, event.node))};
}

const latchbus_node_event* report_if_any(const std::optional<NodeEvent>& event) {
  return event ? report_of(*event, node_event_for) : nullptr;
}

}  // namespace

latchbus_status latchbus_own_node(const latchbus_bus* bus, const latchbus_node** node) {
  return create(node, [&] {
    return report_of(Node{bus_of(bus).writer_id(), getpid(), bus_of(bus).node()}, node_for);
  });
}

latchbus_status latchbus_nodes(const latchbus_bus* bus, const latchbus_node_list** nodes) {
  return create(nodes, [&] { return report_of(bus_of(bus).nodes(), node_list_for); });
}

latchbus_status latchbus_wait_for_node(const latchbus_bus* bus, const char* name,
                                       int64_t timeout_ns, const latchbus_node** node) {
  return call([&] {
    give(node, nullptr);
    const std::optional<Node> found =
        bus_of(bus).wait_for_node(text_of(name, "name"), duration_of(timeout_ns, "timeout_ns"));
    if (found && node != nullptr) *node = report_of(*found, node_for);
    return found.has_value();
  });
}

latchbus_status latchbus_wait_for_node_exit(const latchbus_bus* bus, const char* name,
                                            int64_t timeout_ns) {
  return call([&] {
    return bus_of(bus).wait_for_node_exit(text_of(name, "name"),
                                          duration_of(timeout_ns, "timeout_ns"));
  });
}

latchbus_status latchbus_watch_nodes(const latchbus_bus* bus, latchbus_node_watch** watch) {
  return create(watch, [&] { return new latchbus_node_watch{bus_of(bus).watch_nodes()}; });
}

void latchbus_node_watch_close(latchbus_node_watch* watch) { delete watch; }

latchbus_status latchbus_node_watch_try_next(latchbus_node_watch* watch,
                                             const latchbus_node_event** event) {
  return create(event, [&] { return report_if_any(given(watch, "watch").source.try_next()); });
}

latchbus_status latchbus_node_watch_next(latchbus_node_watch* watch, int64_t timeout_ns,
                                         const latchbus_node_event** event) {
  return create(event, [&] {
    return report_if_any(given(watch, "watch").source.next(duration_of(timeout_ns, "timeout_ns")));
  });
}

void latchbus_node_watch_interrupt(latchbus_node_watch* watch) { interrupt(watch); }

latchbus_status latchbus_node_watch_fd(latchbus_node_watch* watch, int* fd) {
  return descriptor_of(watch, fd);
}
