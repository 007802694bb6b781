// Listing nodes, and watching them.
#include "bindings.hpp"

namespace latchbus::python {
namespace {

py::object node_for(const Node& node) {
  return record("Node",
                {{"id", static_cast<unsigned>(node.id)}, {"pid", node.pid}, {"name", node.name}});
}

py::object nodes_for(const std::vector<Node>& nodes) { return list_of(nodes, node_for); }

}  // namespace

py::object wrap(std::optional<NodeEvent>&& event, const Bus& /*bus*/) {
  if (!event) return py::none();
  return record("NodeEvent", {{"change", member_of("NodeChange", event->change)},
                              {"node", node_for(event->node)}});
}

void bind_nodes(py::module_& module, BusClass& bus_class) {
  using Self = const Handle<Bus>&;
  bind_source<NodeWatch>(module, "NodeWatch");
  module.def("validate_node_name",
             [](py::handle name) { validate_node_name(text_of(name, "name")); });
  bus_class.def("node", [](Self self) { return to_python(self.bus().node()); })
      .def("nodes", [](Self self) { return report(self, &Bus::nodes, nodes_for); })
      .def("watch_nodes",
           [](Self self) { return open_from(self, std::mem_fn(&Bus::watch_nodes)); });
}

}  // namespace latchbus::python
