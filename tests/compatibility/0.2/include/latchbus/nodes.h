// Who is on a bus. A node is one `latchbus_open`, which the option `node` names. latchbus.h
// includes this header, and has the conventions.
#ifndef LATCHBUS_NODES_H
#define LATCHBUS_NODES_H

#include <stddef.h>
#include <stdint.h>

#ifndef LATCHBUS_LATCHBUS_H
#error "Include <latchbus/latchbus.h>, which includes this header"
#endif

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct latchbus_node_watch latchbus_node_watch;

typedef struct latchbus_node {
  uint32_t id;  ///< The writer of its values.
  int pid;
  const char* name;
} latchbus_node;

typedef struct latchbus_node_list {
  const latchbus_node* const* items;
  size_t count;
} latchbus_node_list;

typedef enum latchbus_node_change {
  LATCHBUS_NODE_ARRIVED = 0,
  LATCHBUS_NODE_CLOSED = 1,
  LATCHBUS_NODE_DIED = 2,
} latchbus_node_change;

typedef struct latchbus_node_event {
  latchbus_node_change change;
  const latchbus_node* node;
} latchbus_node_event;

// Nodes, lists and events are reports.

/// This attachment's own.
latchbus_status latchbus_own_node(const latchbus_bus* bus, const latchbus_node** node);
latchbus_status latchbus_nodes(const latchbus_bus* bus, const latchbus_node_list** nodes);
/// These two are empty if the time runs out. The first takes NULL for `node`.
latchbus_status latchbus_wait_for_node(const latchbus_bus* bus, const char* name,
                                       int64_t timeout_ns, const latchbus_node** node);
latchbus_status latchbus_wait_for_node_exit(const latchbus_bus* bus, const char* name,
                                            int64_t timeout_ns);

/// It starts with an arrival for each node that is there. Its calls are as for a subscriber.
latchbus_status latchbus_watch_nodes(const latchbus_bus* bus, latchbus_node_watch** watch);
void latchbus_node_watch_close(latchbus_node_watch* watch);
latchbus_status latchbus_node_watch_try_next(latchbus_node_watch* watch,
                                             const latchbus_node_event** event);
latchbus_status latchbus_node_watch_next(latchbus_node_watch* watch, int64_t timeout_ns,
                                         const latchbus_node_event** event);
void latchbus_node_watch_interrupt(latchbus_node_watch* watch);
latchbus_status latchbus_node_watch_fd(latchbus_node_watch* watch, int* fd);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif  // LATCHBUS_NODES_H
