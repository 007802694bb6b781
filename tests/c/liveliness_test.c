#include <poll.h>

#include "check.h"

static void check_next_kind(Fixture* f, latchbus_subscriber* subscriber, latchbus_kind kind) {
  CHECK_OK(latchbus_subscriber_next(subscriber, TIMEOUT_NS, f->value));
  CHECK(latchbus_value_kind(f->value) == kind && same_text(latchbus_value_key(f->value), "imu"));
}

/// The child exits with its bus and its publisher still open.
static void publish_as_imu(Fixture* f) {
  (void)f;
  latchbus_bus* bus = NULL;
  latchbus_publisher* publisher = NULL;
  CHECK_OK(latchbus_open(
      "test",
      LATCHBUS_OPTIONS(latchbus_bus_options, .flags = LATCHBUS_BUS_NO_HOUSEKEEPING_THREAD,
                       .node = "driver"),
      &bus));
  CHECK_OK(latchbus_publisher_open(bus, "imu", NULL, &publisher));
  CHECK_OK(latchbus_publish(publisher, "1", 1, NULL));
}

static void a_deadline_is_reported_and_the_value_stays(Fixture* f) {
  latchbus_subscriber* subscriber = NULL;
  CHECK_OK(latchbus_subscribe(f->bus, "imu",
                              LATCHBUS_OPTIONS(latchbus_subscriber_options, .deadline_ns = 5000000),
                              &subscriber));
  const uint64_t seq = put_text(f->bus, "imu", "1");
  check_next_kind(f, subscriber, LATCHBUS_CREATED);
  check_next_kind(f, subscriber, LATCHBUS_STALE);
  CHECK(latchbus_value_seq(f->value) == seq && latchbus_value_age_ns(f->value) >= 5000000);
  CHECK_OK(latchbus_get(f->bus, "imu", f->value));
  CHECK(holds_text(f->value, "1"));
  latchbus_subscriber_close(subscriber);
}

static void check_next_change(latchbus_node_watch* watch, latchbus_node_change change,
                              const char* name) {
  const latchbus_node_event* event = NULL;
  CHECK_OK(latchbus_node_watch_next(watch, TIMEOUT_NS, &event));
  CHECK(event->change == change && same_text(event->node->name, name));
  latchbus_free(event);
}

static void a_death_is_told_to_a_subscriber_and_to_a_watch(Fixture* f) {
  latchbus_subscriber* subscriber = NULL;
  latchbus_node_watch* watch = NULL;
  const latchbus_node_event* none = NULL;
  struct pollfd ready = {.events = POLLIN};
  CHECK_OK(latchbus_subscribe(f->bus, "imu",
                              LATCHBUS_OPTIONS(latchbus_subscriber_options,
                                               .flags = LATCHBUS_SUBSCRIBER_REPORT_WRITER_LOST),
                              &subscriber));
  CHECK_OK(latchbus_watch_nodes(f->bus, &watch));
  CHECK_OK(latchbus_node_watch_fd(watch, &ready.fd));
  check_next_change(watch, LATCHBUS_NODE_ARRIVED, "c_test");
  CHECK_EMPTY(latchbus_node_watch_try_next(watch, &none));
  CHECK(poll(&ready, 1, 0) == 0);

  run_in_child(publish_as_imu, f);
  CHECK_OK(latchbus_maintain(f->bus));
  check_next_kind(f, subscriber, LATCHBUS_CREATED);
  check_next_kind(f, subscriber, LATCHBUS_WRITER_LOST);
  CHECK(poll(&ready, 1, 0) == 1);
  check_next_change(watch, LATCHBUS_NODE_ARRIVED, "driver");
  check_next_change(watch, LATCHBUS_NODE_DIED, "driver");
  latchbus_node_watch_interrupt(watch);
  CHECK_EMPTY(latchbus_node_watch_next(watch, LATCHBUS_FOREVER, &none));
  latchbus_node_watch_close(watch);
  latchbus_subscriber_close(subscriber);
}

static void nodes_are_listed_and_waited_for(Fixture* f) {
  latchbus_bus* other = NULL;
  latchbus_publisher* publisher = NULL;
  const latchbus_node* own = NULL;
  const latchbus_node* found = NULL;
  const latchbus_node_list* nodes = NULL;
  const latchbus_stats* stats = NULL;
  CHECK_EMPTY(latchbus_wait_for_node(f->bus, "arm", 1000, NULL));
  CHECK_OK(latchbus_open("test", LATCHBUS_OPTIONS(latchbus_bus_options, .node = "arm"), &other));
  CHECK_OK(latchbus_publisher_open(other, "arm/pose", NULL, &publisher));
  CHECK_OK(latchbus_own_node(other, &own));
  CHECK_OK(latchbus_wait_for_node(f->bus, "arm", TIMEOUT_NS, &found));
  CHECK(found->id == own->id && found->pid == own->pid && same_text(own->name, "arm"));
  CHECK_OK(latchbus_nodes(f->bus, &nodes));
  CHECK(nodes->count == 2 && same_text(nodes->items[1]->name, "arm"));
  CHECK_OK(latchbus_get_stats(f->bus, &stats));
  CHECK(stats->publisher_count == 1 && stats->publishers[0]->process == own->id);
  CHECK(same_text(stats->publishers[0]->key, "arm/pose") &&
        same_text(stats->publishers[0]->node, "arm"));
  CHECK_EMPTY(latchbus_wait_for_node_exit(f->bus, "arm", 1000));
  latchbus_publisher_close(publisher);
  latchbus_close(other);
  CHECK_OK(latchbus_wait_for_node_exit(f->bus, "arm", TIMEOUT_NS));
  CHECK_FAILS(LATCHBUS_INVALID_ARGUMENT, "name a node",
              latchbus_wait_for_node(f->bus, "", 0, NULL));
  latchbus_free(stats);
  latchbus_free(nodes);
  latchbus_free(found);
  latchbus_free(own);
}

const Case liveliness_cases[] = {
    CASE(a_deadline_is_reported_and_the_value_stays),
    CASE(a_death_is_told_to_a_subscriber_and_to_a_watch),
    CASE(nodes_are_listed_and_waited_for),
    {NULL, NULL},
};
