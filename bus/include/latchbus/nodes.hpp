// Who is on a bus. A node is one `Bus::open`, which `BusOptions::node` names.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <latchbus/export.hpp>
#include <latchbus/types.hpp>

namespace latchbus {

class Bus;
class Executor;
namespace detail {
class NodeWatcher;
}

/// Throws `Errc::invalid_argument` unless a node could have that name.
LATCHBUS_API void validate_node_name(std::string_view name);

struct Node {
  WriterId id{};  ///< The `writer()` of its values.
  int pid = 0;    ///< As the process itself sees it.
  std::string name;
};

enum class NodeChange : std::uint8_t {
  arrived = 0,
  closed = 1,  ///< Its `Bus`, and every handle and value that came from it, has been destroyed.
  died = 2,    ///< Its process ended, or executed another program, with the bus still open.
};

struct NodeEvent {
  NodeChange change = NodeChange::arrived;
  Node node;
};

/// Hears of nodes as they come and go. It starts with an arrival for each that is there, its own
/// included. Of nodes that both come and go between two calls, it may miss some.
class LATCHBUS_API NodeWatch {
 public:
  NodeWatch(NodeWatch&&) noexcept;
  NodeWatch& operator=(NodeWatch&&) noexcept;
  ~NodeWatch();

  /// As for a `Subscriber`.
  std::optional<NodeEvent> try_next();
  std::optional<NodeEvent> next(Duration timeout = kForever);
  void interrupt() noexcept;
  int fd();

 private:
  friend class Bus;
  friend class Executor;
  explicit NodeWatch(std::unique_ptr<detail::NodeWatcher> watcher) noexcept;

  std::unique_ptr<detail::NodeWatcher> watcher_;
};

}  // namespace latchbus
