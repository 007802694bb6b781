// Stored keys, streams and durables.
#include <poll.h>
#include <stdio.h>

#include "check.h"

#define STREAM_OPTIONS(...) LATCHBUS_OPTIONS(latchbus_stream_options, __VA_ARGS__)
#define DURABLE_OPTIONS(...) LATCHBUS_OPTIONS(latchbus_durable_options, __VA_ARGS__)

static latchbus_stream* open_orders(latchbus_bus* bus) {
  latchbus_stream* orders = NULL;
  CHECK_OK(latchbus_stream_open(bus, "orders", STREAM_OPTIONS(.pattern = "orders/#"), &orders));
  put_text(bus, "orders/1", "one");
  put_text(bus, "orders/2", "two");
  return orders;
}

static void stored_keys_outlive_their_bus(Fixture* f) {
  CHECK_OK(latchbus_persist(f->bus, "config/#", LATCHBUS_SYNC_ALWAYS));
  put_text(f->bus, "config/gain", "7");
  put_text(f->bus, "scratch", "x");
  CHECK_OK(latchbus_sync_own_writes(f->bus));
  CHECK_OK(latchbus_sync(f->bus));
  char copy[4096];
  snprintf(copy, sizeof copy, "%s.copy", f->store_dir);
  CHECK_OK(latchbus_backup(f->bus, copy));
  latchbus_close(f->bus);
  CHECK_OK(latchbus_remove("test", NULL));

  const latchbus_salvage_report* report = NULL;
  CHECK_OK(latchbus_salvage(f->store_dir, &report));
  CHECK(report->repairs.count == 0 && report->kept > 0 && report->lost == 0);
  latchbus_free(report);
  CHECK_OK(latchbus_salvage(copy, &report));
  CHECK(report->repairs.count == 0 && report->kept > 0);
  latchbus_free(report);

  CHECK_OK(latchbus_open("test", LATCHBUS_OPTIONS(latchbus_bus_options, .store_dir = f->store_dir),
                         &f->bus));
  CHECK_EMPTY(latchbus_get(f->bus, "scratch", f->value));
  CHECK_OK(latchbus_get(f->bus, "config/gain", f->value));
  CHECK(holds_text(f->value, "7"));
  const latchbus_strings* patterns = NULL;
  CHECK_OK(latchbus_persisted(f->bus, &patterns));
  CHECK(patterns->count == 1 && same_text(patterns->items[0], "config/#"));
  latchbus_free(patterns);
  CHECK_OK(latchbus_unpersist(f->bus, "config/#"));
  CHECK_EMPTY(latchbus_unpersist(f->bus, "config/#"));
}

static void a_stream_is_read_from_any_place(Fixture* f) {
  latchbus_stream* orders = open_orders(f->bus);
  latchbus_stream_reader* reader = NULL;
  CHECK_OK(latchbus_stream_reader_open(orders, &(latchbus_from){.offset = 2}, &reader));
  CHECK_OK(latchbus_stream_reader_try_next(reader, f->value));
  CHECK(latchbus_value_offset(f->value) == 2 && holds_text(f->value, "two"));
  CHECK_STATUS(LATCHBUS_INVALID_ARGUMENT, latchbus_ack(f->value));
  latchbus_stream_reader_close(reader);

  const latchbus_from later = {.wall_time_ns = latchbus_value_wall_time_ns(f->value) + 1};
  CHECK_OK(latchbus_stream_reader_open(orders, &later, &reader));
  latchbus_stream_reader_interrupt(reader);
  CHECK_EMPTY(latchbus_stream_reader_next(reader, LATCHBUS_FOREVER, f->value));
  struct pollfd ready = {.events = POLLIN};
  CHECK_OK(latchbus_stream_reader_fd(reader, &ready.fd));
  uint64_t offset = 0;
  CHECK_OK(latchbus_stream_append(orders, NULL, "three", 5, &offset));
  CHECK(offset == 3 && poll(&ready, 1, 60000) == 1);
  CHECK_OK(latchbus_stream_reader_next(reader, TIMEOUT_NS, f->value));
  CHECK(holds_text(f->value, "three") && same_text(latchbus_value_key(f->value), ""));
  latchbus_stream_reader_close(reader);

  CHECK_OK(latchbus_stream_reader_open(orders, &(latchbus_from){.offset = LATCHBUS_END}, &reader));
  CHECK_EMPTY(latchbus_stream_reader_try_next(reader, f->value));
  latchbus_stream_reader_close(reader);
  latchbus_stream_close(orders);
}

static void a_streams_options_are_kept_and_reported(Fixture* f) {
  latchbus_stream* stream = NULL;
  CHECK_STATUS(LATCHBUS_NOT_FOUND,
               latchbus_stream_open(f->bus, "log",
                                    STREAM_OPTIONS(.flags = LATCHBUS_STREAM_MUST_EXIST), &stream));
  CHECK_FAILS(LATCHBUS_INVALID_ARGUMENT, "opposites",
              latchbus_stream_open(f->bus, "log",
                                   STREAM_OPTIONS(.flags = LATCHBUS_STREAM_SYNC_ALWAYS |
                                                           LATCHBUS_STREAM_SYNC_INTERVAL),
                                   &stream));
  const uint64_t flags = LATCHBUS_STREAM_SYNC_ALWAYS | LATCHBUS_STREAM_UNTIL_ACKNOWLEDGED;
  CHECK_OK(latchbus_stream_open(f->bus, "log", STREAM_OPTIONS(.flags = flags, .max_bytes = 1 << 20),
                                &stream));
  latchbus_stream_close(stream);
  CHECK_OK(latchbus_stream_open(f->bus, "log", NULL, &stream));
  CHECK_OK(latchbus_stream_append(stream, "k", "x", 1, NULL));
  CHECK_OK(latchbus_stream_sync(stream));

  const latchbus_stream_info* info = NULL;
  CHECK_OK(latchbus_stream_get_info(stream, &info));
  CHECK(same_text(info->name, latchbus_stream_name(stream)) && info->last == 1 &&
        info->synced == 1);
  CHECK(info->options->flags == flags && info->options->max_bytes == 1 << 20);
  CHECK(info->options->max_age_ns == LATCHBUS_NONE && same_text(info->failure, ""));
  latchbus_free(info);
  latchbus_stream_close(stream);

  const latchbus_streams* streams = NULL;
  CHECK_OK(latchbus_get_streams(f->bus, &streams));
  CHECK(streams->count == 1 && same_text(streams->items[0]->name, "log"));
  latchbus_free(streams);
  CHECK_OK(latchbus_remove_stream(f->bus, "log"));
  CHECK_EMPTY(latchbus_remove_stream(f->bus, "log"));
}

static void a_durable_delivers_until_acknowledged(Fixture* f) {
  latchbus_stream* orders = open_orders(f->bus);
  latchbus_durable* billing = NULL;
  CHECK_OK(latchbus_durable_open(orders, "billing",
                                 DURABLE_OPTIONS(.flags = LATCHBUS_DURABLE_ORDERED_BY_KEY,
                                                 .pattern = "orders/2", .max_deliveries = 9),
                                 &billing));
  CHECK_OK(latchbus_durable_next(billing, TIMEOUT_NS, f->value));
  CHECK(holds_text(f->value, "two") && latchbus_value_deliveries(f->value) == 1);
  CHECK_OK(latchbus_extend(f->value));
  CHECK_OK(latchbus_nack(f->value, 0));
  CHECK_OK(latchbus_durable_next(billing, TIMEOUT_NS, f->value));
  CHECK_OK(latchbus_durable_next(billing, TIMEOUT_NS, f->value));  // This drops it unsettled.
  CHECK(latchbus_value_deliveries(f->value) == 3);
  CHECK_OK(latchbus_ack(f->value));
  CHECK_EMPTY(latchbus_ack(f->value));
  CHECK_EMPTY(latchbus_durable_try_next(billing, f->value));
  CHECK_FAILS(LATCHBUS_INVALID_ARGUMENT, "no message", latchbus_ack(f->value));
  latchbus_durable_interrupt(billing);
  CHECK_EMPTY(latchbus_durable_next(billing, LATCHBUS_FOREVER, f->value));

  const latchbus_durable_info* info = NULL;
  CHECK_OK(latchbus_durable_get_info(billing, &info));
  CHECK(same_text(info->name, latchbus_durable_name(billing)));
  CHECK(info->acknowledged == 2 && info->redelivered == 2 && info->options->max_deliveries == 9);
  CHECK(info->options->flags == LATCHBUS_DURABLE_ORDERED_BY_KEY);
  latchbus_free(info);

  struct pollfd ready = {.events = POLLIN};
  CHECK_OK(latchbus_durable_fd(billing, &ready.fd));
  CHECK_OK(latchbus_stream_rewind(orders, "billing", NULL));
  CHECK(poll(&ready, 1, 60000) == 1);
  CHECK_OK(latchbus_durable_next(billing, TIMEOUT_NS, f->value));
  CHECK_OK(latchbus_stream_remove_durable(orders, "billing"));
  CHECK_STATUS(LATCHBUS_REMOVED, latchbus_durable_try_next(billing, f->value));
  latchbus_durable_close(billing);
  latchbus_stream_close(orders);
}

const Case stream_cases[] = {CASE(stored_keys_outlive_their_bus),
                             CASE(a_stream_is_read_from_any_place),
                             CASE(a_streams_options_are_kept_and_reported),
                             CASE(a_durable_delivers_until_acknowledged),
                             {NULL, NULL}};
