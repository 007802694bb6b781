// A program written against release 0.1's C interface. It works on ./store.
#include <latchbus/latchbus.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(...) check((__VA_ARGS__), #__VA_ARGS__, __LINE__)
#define OK(...) CHECK((__VA_ARGS__) == LATCHBUS_OK)

typedef struct {
  int64_t cents;
  char currency[4];
} Price;
static const latchbus_field price_fields[] = {LATCHBUS_FIELD(Price, cents),
                                              LATCHBUS_ARRAY_FIELD(Price, currency)};
static const latchbus_schema price_schema = LATCHBUS_SCHEMA("shop::Price", Price, price_fields);

static void check(bool holds, const char* condition, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s does not hold: %s\n", line, condition, latchbus_last_error());
  _Exit(1);
}

static void use_as_a_map(latchbus_bus* bus, latchbus_value* value) {
  uint64_t seq = 0;
  OK(latchbus_get(bus, "config/mode", value));
  CHECK(latchbus_value_size(value) == 4 && memcmp(latchbus_value_data(value), "auto", 4) == 0);
  CHECK(latchbus_value_hash(value) == latchbus_hash_of("auto", 4));
  OK(latchbus_put_if(bus, "config/mode", "off", 3, latchbus_value_seq(value), &seq));
  CHECK(seq == 3 && latchbus_get(bus, "absent", value) == LATCHBUS_EMPTY);
  CHECK(latchbus_put(bus, "prices/tea", "free", 4, NULL) == LATCHBUS_TYPE_MISMATCH);

  const latchbus_diff* diff = NULL;
  const latchbus_bytes* target = NULL;
  OK(latchbus_diff_versions(bus, "config/mode", 2, 3, &diff));
  OK(latchbus_diff_apply(diff, "auto", 4, &target));
  CHECK(target->size == 3 && diff->edit_count > 0);
  latchbus_free(target);
  latchbus_free(diff);
  OK(latchbus_configure(bus, "prices/#", LATCHBUS_OPTIONS(latchbus_key_options, .history = 2)));
}

static void publish_and_follow(latchbus_bus* bus, latchbus_value* value) {
  latchbus_subscriber* dear = NULL;
  latchbus_watch_set* set = NULL;
  latchbus_publisher* coffee = NULL;
  const char* const keys[] = {"prices/absent", "prices/coffee"};
  OK(latchbus_subscribe(
      bus, "prices/#",
      LATCHBUS_OPTIONS(latchbus_subscriber_options, .flags = LATCHBUS_SUBSCRIBER_LATEST,
                       .spin_ns = LATCHBUS_NONE, .where = "cents > 400"),
      &dear));
  OK(latchbus_watch(bus, keys, 2,
                    LATCHBUS_OPTIONS(latchbus_watch_options, .flags = LATCHBUS_WATCH_SEQUENCES),
                    &set));
  OK(latchbus_publisher_open(
      bus, "prices/coffee",
      LATCHBUS_OPTIONS(latchbus_publisher_options, .flags = LATCHBUS_PUBLISHER_EXCLUSIVE,
                       .schema = &price_schema),
      &coffee));

  latchbus_loan* loan = latchbus_loan_new();
  OK(latchbus_borrow(coffee, sizeof(Price), loan));
  *(Price*)latchbus_loan_data(loan) = (Price){450, "EUR"};
  OK(latchbus_publish_loan(coffee, loan, NULL));
  latchbus_loan_free(loan);

  Price price;
  OK(latchbus_subscriber_next(dear, 60000000000, value));
  OK(latchbus_value_as(value, &price_schema, &price, sizeof price));
  CHECK(price.cents == 450 && latchbus_value_kind(value) == LATCHBUS_CREATED);
  const size_t* positions = NULL;
  size_t count = 0;
  OK(latchbus_watch_set_scan(set, &positions, &count));
  CHECK(count == 1 && positions[0] == 1);
  const latchbus_changes* changes = NULL;
  OK(latchbus_changes_since(bus, NULL, "prices/#", &changes));
  CHECK(changes->reset && changes->count == 2 && strcmp(changes->keys[1].key, "prices/tea") == 0);
  latchbus_free(changes);

  const Price batch[] = {{460, "EUR"}, {470, "EUR"}};
  OK(latchbus_try_publish_batch(coffee, batch, sizeof(Price), 2, &count));
  CHECK(count == 2);

  const latchbus_stats* stats = NULL;
  OK(latchbus_get_stats(bus, &stats));
  CHECK(stats->keys == 8 && stats->subscriber_count == 1 && stats->subscribers[0]->latest);
  latchbus_free(stats);
  latchbus_publisher_close(coffee);
  latchbus_watch_set_close(set);
  latchbus_subscriber_close(dear);
}

static void consume(latchbus_bus* bus, latchbus_value* value) {
  latchbus_stream* orders = NULL;
  latchbus_durable* audit = NULL;
  OK(latchbus_stream_open(
      bus, "orders",
      LATCHBUS_OPTIONS(latchbus_stream_options, .flags = LATCHBUS_STREAM_MUST_EXIST,
                       .segment_bytes = 128 << 10),
      &orders));
  OK(latchbus_durable_open(
      orders, "audit",
      LATCHBUS_OPTIONS(latchbus_durable_options, .from = {.offset = 6}, .max_pending = 10),
      &audit));
  OK(latchbus_durable_try_next(audit, value));
  CHECK(latchbus_value_offset(value) == 6 && strcmp(latchbus_value_key(value), "orders/6") == 0);
  OK(latchbus_ack(value));

  const latchbus_stream_info* info = NULL;
  OK(latchbus_stream_get_info(orders, &info));
  CHECK(info->last == 8 && info->options->segment_bytes == 128 << 10 && info->durable_count == 3);
  CHECK(info->durables[0]->options->max_pending == 10 && info->durables[1]->acknowledged == 2);
  latchbus_free(info);
  latchbus_durable_close(audit);
  latchbus_stream_close(orders);
}

int main(void) {
  latchbus_bus* bus = NULL;
  latchbus_value* value = latchbus_value_new();
  OK(latchbus_open("shop",
                   LATCHBUS_OPTIONS(latchbus_bus_options, .store_dir = "store", .directory = "."),
                   &bus));
  use_as_a_map(bus, value);
  publish_and_follow(bus, value);
  consume(bus, value);
  latchbus_value_free(value);
  latchbus_close(bus);
  OK(latchbus_remove("shop", NULL));
}
