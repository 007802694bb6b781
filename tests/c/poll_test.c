// Views that are lent to a handler, and counting a publisher's subscribers.
#include <string.h>

#include "check.h"

typedef struct Heard {
  uint64_t count;
  latchbus_value* last;
} Heard;

static void keep(const latchbus_value* update, void* context) {
  Heard* const heard = context;
  ++heard->count;
  CHECK_OK(latchbus_value_copy(update, heard->last));
}

/// Each value is its own sequence number.
static void check_and_keep(const latchbus_value* update, void* context) {
  const uint64_t expected = ((const Heard*)context)->count + 1;
  CHECK(same_text(latchbus_value_key(update), "k") && latchbus_value_seq(update) == expected);
  CHECK(latchbus_value_size(update) == sizeof expected);
  CHECK((uintptr_t)latchbus_value_data(update) % _Alignof(uint64_t) == 0);
  CHECK(*(const uint64_t*)latchbus_value_data(update) == expected);
  CHECK(latchbus_value_hash(update) == latchbus_hash_of(&expected, sizeof expected));
  CHECK(latchbus_value_kind(update) == (expected == 1 ? LATCHBUS_CREATED : LATCHBUS_UPDATED));
  CHECK(latchbus_value_missed(update) == 0 && latchbus_value_offset(update) == 0);
  CHECK(latchbus_value_time_ns(update) > 0 && latchbus_value_age_ns(update) < TIMEOUT_NS);
  uint64_t copied = 0;
  CHECK_OK(latchbus_value_as_unchecked(update, &copied, sizeof copied));
  CHECK(copied == expected);
  keep(update, context);
}

static void poll_hands_over_what_is_ready_in_order_up_to_its_limit(Fixture* f) {
  latchbus_subscriber* subscriber = NULL;
  latchbus_publisher* publisher = NULL;
  CHECK_OK(latchbus_subscribe(f->bus, "k", NULL, &subscriber));
  CHECK_OK(latchbus_publisher_open(f->bus, "k", NULL, &publisher));
  Heard heard = {.last = f->value};
  size_t count = 9;
  CHECK_EMPTY(latchbus_subscriber_poll(subscriber, check_and_keep, &heard, 256, &count));
  CHECK(count == 0);

  for (uint64_t n = 1; n <= 4; ++n) CHECK_OK(latchbus_publish(publisher, &n, sizeof n, NULL));
  const uint64_t batch[] = {5, 6, 7, 8};
  CHECK_OK(latchbus_publish_batch(publisher, batch, sizeof batch[0], 4, NULL));
  CHECK_EMPTY(latchbus_subscriber_poll(subscriber, check_and_keep, &heard, 0, NULL));
  CHECK_OK(latchbus_subscriber_poll(subscriber, check_and_keep, &heard, 6, &count));
  CHECK(count == 6 && heard.count == 6);
  CHECK_OK(latchbus_subscriber_poll(subscriber, check_and_keep, &heard, SIZE_MAX, &count));
  CHECK(count == 2 && heard.count == 8);
  latchbus_publisher_close(publisher);
  latchbus_subscriber_close(subscriber);
}

static void the_copy_of_a_view_outlives_its_handler_and_its_subscriber(Fixture* f) {
  static char text[5000];
  const size_t sizes[] = {3, 1024, 1025, sizeof text - 1};
  for (size_t i = 0; i < sizeof sizes / sizeof sizes[0]; ++i) {
    memset(text, 'a' + (int)i, sizes[i]);
    latchbus_subscriber* subscriber = NULL;
    CHECK_OK(latchbus_subscribe(f->bus, "k", NULL, &subscriber));
    put_text(f->bus, "k", "first");
    const uint64_t seq = put_text(f->bus, "k", text);
    Heard heard = {.last = f->value};
    CHECK_OK(latchbus_subscriber_poll(subscriber, keep, &heard, 256, NULL));
    latchbus_subscriber_close(subscriber);
    for (int later = 0; later < 200; ++later) put_text(f->bus, "k", "overwritten");
    CHECK(holds_text(f->value, text) && latchbus_value_seq(f->value) == seq);
    CHECK(same_text(latchbus_value_key(f->value), "k"));
    CHECK(latchbus_value_kind(f->value) == LATCHBUS_UPDATED);
  }
}

static const latchbus_schema double_schema = {
    "double", LATCHBUS_FLOATING, 0, sizeof(double), 1, NULL, 0};

static void check_type(const latchbus_value* update, void* bus) {
  double number = 0;
  CHECK_OK(latchbus_value_as(update, &double_schema, &number, sizeof number));
  CHECK(number == 0.5 && latchbus_value_type_tag(update) != 0);
  const latchbus_schema* schema = NULL;
  CHECK_OK(latchbus_schema_of(bus, update, &schema));
  CHECK(schema->kind == LATCHBUS_FLOATING);
  latchbus_free(schema);
}

static void a_view_has_its_type(Fixture* f) {
  latchbus_subscriber* subscriber = NULL;
  CHECK_OK(latchbus_subscribe(f->bus, "k", NULL, &subscriber));
  for (int i = 0; i < 3; ++i) {
    CHECK_OK(latchbus_put_as(f->bus, "k", &double_schema, &(double){0.5}, sizeof(double), NULL));
  }
  size_t count = 0;
  CHECK_OK(latchbus_subscriber_poll(subscriber, check_type, f->bus, 256, &count));
  CHECK(count == 3);
  latchbus_subscriber_close(subscriber);
}

static void take_again(const latchbus_value* update, void* subscriber) {
  latchbus_value* const inner = latchbus_value_new();
  CHECK_FAILS(LATCHBUS_INVALID_ARGUMENT, "handler",
              latchbus_subscriber_try_next(subscriber, inner));
  CHECK(holds_text(update, "x"));
  latchbus_value_free(inner);
}

static void a_wrong_use_of_poll_fails_and_loses_nothing(Fixture* f) {
  latchbus_subscriber* subscriber = NULL;
  CHECK_OK(latchbus_subscribe(f->bus, "k", NULL, &subscriber));
  for (int i = 0; i < 3; ++i) put_text(f->bus, "k", "x");
  size_t count = 9;
  CHECK_FAILS(LATCHBUS_INVALID_ARGUMENT, "handler",
              latchbus_subscriber_poll(subscriber, NULL, NULL, 1, &count));
  CHECK(count == 0);
  CHECK_FAILS(LATCHBUS_INVALID_ARGUMENT, "subscriber",
              latchbus_subscriber_poll(NULL, take_again, NULL, 1, NULL));
  CHECK_OK(latchbus_subscriber_poll(subscriber, take_again, subscriber, 256, &count));
  CHECK(count == 3);
  latchbus_subscriber_close(subscriber);
}

static size_t subscribers_of(const latchbus_publisher* publisher) {
  size_t count = 99;
  CHECK_OK(latchbus_publisher_subscriber_count(publisher, &count));
  return count;
}

static void a_publisher_counts_the_subscribers_to_its_key(Fixture* f) {
  latchbus_publisher* publisher = NULL;
  CHECK_OK(latchbus_publisher_open(f->bus, "a/1", NULL, &publisher));
  CHECK(subscribers_of(publisher) == 0);
  const char* const patterns[] = {"a/1", "a/#", "b"};
  latchbus_subscriber* subscribers[3] = {NULL};
  for (int i = 0; i < 3; ++i)
    CHECK_OK(latchbus_subscribe(f->bus, patterns[i], NULL, &subscribers[i]));
  CHECK(subscribers_of(publisher) == 2);
  for (int i = 0; i < 3; ++i) latchbus_subscriber_close(subscribers[i]);
  CHECK(subscribers_of(publisher) == 0);
  CHECK_FAILS(LATCHBUS_INVALID_ARGUMENT, "publisher",
              latchbus_publisher_subscriber_count(NULL, NULL));
  latchbus_publisher_close(publisher);
}

const Case poll_cases[] = {CASE(poll_hands_over_what_is_ready_in_order_up_to_its_limit),
                           CASE(the_copy_of_a_view_outlives_its_handler_and_its_subscriber),
                           CASE(a_view_has_its_type),
                           CASE(a_wrong_use_of_poll_fails_and_loses_nothing),
                           CASE(a_publisher_counts_the_subscribers_to_its_key),
                           {NULL, NULL}};
