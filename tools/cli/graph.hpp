// Who publishes, subscribes, serves and calls what, and the three forms in which `graph` prints it.
#pragma once

#include <string>
#include <vector>

#include <latchbus/bus.hpp>

namespace latchbus::tools::cli {

class Graph {
 public:
  /// It leaves out the node that asks, which is not part of the system being looked at.
  explicit Graph(const Bus& bus);
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  /// Node, pid, role, key or service, and type, with tabs between.
  [[nodiscard]] std::vector<std::string> lines() const;
  [[nodiscard]] std::string json() const;
  /// For Graphviz.
  [[nodiscard]] std::string dot() const;

 private:
  /// All of it points into `stats_`.
  struct Roles {
    const ProcessStats* node = nullptr;
    std::vector<const PublisherStats*> publishes{};
    std::vector<const std::string*> subscribes{};
    std::vector<const ServiceStats*> serves{};
    std::vector<const ServiceStats*> calls{};
  };

  std::string bus_name_;
  Stats stats_;
  std::vector<Roles> nodes_;  ///< By name, and then by pid.
};

}  // namespace latchbus::tools::cli
