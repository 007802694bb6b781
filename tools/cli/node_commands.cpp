// Who is on the bus: graph and wait.
#include "commands.hpp"
#include "common/json_object.hpp"
#include "common/quantities.hpp"
#include "common/text.hpp"
#include "graph.hpp"

namespace latchbus::tools::cli {

Status run_graph(const Request& request, Output& output) {
  if (request.dot && request.json) throw std::invalid_argument("give --dot or --json, not both");
  const Graph graph(request.open_bus());
  if (request.dot) {
    output.write(graph.dot());
  } else if (request.json) {
    output.line(graph.json());
  } else {
    for (const std::string& line : graph.lines()) output.line(line);
  }
  return Status::success;
}

Status run_wait(const Request& request, Output& output) {
  validate_node_name(request.node);
  // Under a name of its own, so that it can wait for another of this program.
  const BusOptions options{.node = "latchbus wait"};
  const auto time_out = [&](const char* state) {
    return NotThere("node " + quote(request.node) + ' ' + state + " after " +
                    seconds_text(request.timeout) + " s");
  };
  const Bus bus = request.open(request.bus_name, options);
  if (request.waits_for_exit) {
    if (!bus.wait_for_node_exit(request.node, request.timeout)) throw time_out("is still there");
    return Status::success;
  }
  const std::optional<Node> node = bus.wait_for_node(request.node, request.timeout);
  if (!node) throw time_out("has not come");
  const std::string pid = std::to_string(node->pid);
  output.line(request.json ? JsonObject().text("name", node->name).json("pid", pid).str() : pid);
  return Status::success;
}

}  // namespace latchbus::tools::cli
