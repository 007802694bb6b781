// Subscribers, scans and filters.
#include <poll.h>
#include <pthread.h>
#include <string.h>

#include "check.h"

#define SUBSCRIBER_OPTIONS(...) LATCHBUS_OPTIONS(latchbus_subscriber_options, __VA_ARGS__)

static bool comes_next(latchbus_subscriber* subscriber, latchbus_value* into, const char* key,
                       latchbus_kind kind) {
  return latchbus_subscriber_next(subscriber, TIMEOUT_NS, into) == LATCHBUS_OK &&
         same_text(latchbus_value_key(into), key) && latchbus_value_kind(into) == kind;
}

static void a_subscriber_hears_current_values_and_then_changes(Fixture* f) {
  put_text(f->bus, "a/1", "old");
  put_text(f->bus, "c", "late");
  const char* const patterns[] = {"a/#", "b"};
  latchbus_subscriber* subscriber = NULL;
  CHECK_OK(latchbus_subscribe_many(f->bus, patterns, 2, NULL, &subscriber));
  bool caught_up = true;
  CHECK_OK(latchbus_subscriber_caught_up(subscriber, &caught_up));
  CHECK(!caught_up);
  put_text(f->bus, "b", "new");
  CHECK_OK(latchbus_erase(f->bus, "a/1"));

  CHECK(comes_next(subscriber, f->value, "a/1", LATCHBUS_CREATED) && holds_text(f->value, "old"));
  CHECK(comes_next(subscriber, f->value, "b", LATCHBUS_CREATED));
  CHECK(comes_next(subscriber, f->value, "a/1", LATCHBUS_ERASED));
  CHECK_EMPTY(latchbus_subscriber_try_next(subscriber, f->value));
  CHECK_EMPTY(latchbus_subscriber_next(subscriber, 1000, f->value));
  CHECK_FAILS(LATCHBUS_INVALID_ARGUMENT, "LATCHBUS_FOREVER",
              latchbus_subscriber_next(subscriber, -1, f->value));
  CHECK_OK(latchbus_subscriber_add(subscriber, "c"));
  CHECK(comes_next(subscriber, f->value, "c", LATCHBUS_CREATED));
  CHECK_OK(latchbus_subscriber_restart(subscriber));
  CHECK(comes_next(subscriber, f->value, "b", LATCHBUS_CREATED));
  latchbus_subscriber_close(subscriber);
}

static void subscriber_options_take_effect(Fixture* f) {
  put_text(f->bus, "held", "same");
  const latchbus_key_hash known[] = {{"held", latchbus_hash_of("same", 4)}, {"gone", 5}};
  latchbus_subscriber* latest = NULL;
  latchbus_subscriber* notices = NULL;
  CHECK_OK(latchbus_subscribe(
      f->bus, "#",
      SUBSCRIBER_OPTIONS(.flags = LATCHBUS_SUBSCRIBER_LATEST, .known = known, .known_count = 2),
      &latest));
  CHECK_OK(latchbus_subscribe(
      f->bus, "#",
      SUBSCRIBER_OPTIONS(.flags = LATCHBUS_SUBSCRIBER_START_NOW | LATCHBUS_SUBSCRIBER_KEYS_ONLY,
                         .kinds = LATCHBUS_UPDATED | LATCHBUS_ERASED, .spin_ns = LATCHBUS_NONE),
      &notices));
  CHECK(comes_next(latest, f->value, "gone", LATCHBUS_ERASED));
  put_text(f->bus, "k", "1");
  CHECK(comes_next(latest, f->value, "k", LATCHBUS_CREATED));
  put_text(f->bus, "k", "2");
  put_text(f->bus, "k", "3");
  CHECK(comes_next(latest, f->value, "k", LATCHBUS_UPDATED) && holds_text(f->value, "3"));
  CHECK(latchbus_value_missed(f->value) == 1 && latchbus_subscriber_missed(latest) == 1);
  CHECK(comes_next(notices, f->value, "k", LATCHBUS_UPDATED));
  CHECK(latchbus_value_seq(f->value) == 2 && latchbus_value_size(f->value) == 0);
  latchbus_subscriber_close(latest);
  latchbus_subscriber_close(notices);
}

static void a_full_queue_keeps_the_newest_and_counts_the_rest(Fixture* f) {
  latchbus_subscriber* slow = NULL;
  CHECK_OK(latchbus_subscribe(f->bus, "k", SUBSCRIBER_OPTIONS(.queue_depth = 4), &slow));
  for (int i = 0; i < 100; ++i) put_text(f->bus, "k", "x");
  for (uint64_t seq = 97; seq <= 100; ++seq) {
    CHECK_OK(latchbus_subscriber_try_next(slow, f->value));
    CHECK(latchbus_value_seq(f->value) == seq);
    CHECK(latchbus_value_missed(f->value) == (seq == 97 ? 96 : 0));
  }
  CHECK_EMPTY(latchbus_subscriber_try_next(slow, f->value));
  CHECK(latchbus_subscriber_missed(slow) == 96);
  latchbus_subscriber_close(slow);
}

static void* fail_and_interrupt(void* subscriber) {
  CHECK_FAILS(LATCHBUS_INVALID_ARGUMENT, "$other", latchbus_validate_key("$other"));
  latchbus_subscriber_interrupt(subscriber);
  return NULL;
}

static void waits_end_by_descriptor_or_interrupt_and_errors_are_per_thread(Fixture* f) {
  latchbus_subscriber* subscriber = NULL;
  CHECK_OK(latchbus_subscribe(f->bus, "#", NULL, &subscriber));
  CHECK_FAILS(LATCHBUS_INVALID_ARGUMENT, "$mine", latchbus_validate_key("$mine"));
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, fail_and_interrupt, subscriber) == 0);
  CHECK_EMPTY(latchbus_subscriber_next(subscriber, LATCHBUS_FOREVER, f->value));
  CHECK(pthread_join(thread, NULL) == 0);
  CHECK(strstr(latchbus_last_error(), "$mine") != NULL);

  struct pollfd ready = {.events = POLLIN};
  CHECK_OK(latchbus_subscriber_fd(subscriber, &ready.fd));
  CHECK(poll(&ready, 1, 0) == 0);
  put_text(f->bus, "k", "x");
  CHECK(poll(&ready, 1, 0) == 1);
  CHECK_OK(latchbus_subscriber_try_next(subscriber, f->value));
  latchbus_subscriber_close(subscriber);
}

static void hashes_and_cursors_find_changes(Fixture* f) {
  put_text(f->bus, "a", "1");
  put_text(f->bus, "b", "2");
  const latchbus_key_hash seen[] = {{"a", latchbus_hash_of("1", 1)}, {"b", 0}};
  const latchbus_changes* first = NULL;
  CHECK_OK(latchbus_changed(f->bus, seen, 2, &first));
  CHECK(first->count == 1 && same_text(first->keys[0].key, "b"));
  CHECK(first->keys[0].hash == latchbus_hash_of("2", 1));
  latchbus_free(first);

  const latchbus_changes* second = NULL;
  CHECK_OK(latchbus_changes_since(f->bus, NULL, "#", &first));
  CHECK(first->reset && first->count == 2);
  CHECK_OK(latchbus_erase(f->bus, "a"));
  CHECK_OK(latchbus_changes_since(f->bus, first->cursor, "#", &second));
  CHECK(!second->reset && second->count == 1 && second->keys[0].hash == 0);
  latchbus_free(first);
  latchbus_free(second);
  CHECK_FAILS(LATCHBUS_INVALID_ARGUMENT, "column",
              latchbus_changes_since(f->bus, "x", "#", &first));
}

static void a_watch_set_gives_the_positions_that_changed(Fixture* f) {
  const char* const keys[] = {"a", "b"};
  latchbus_watch_set* set = NULL;
  CHECK_OK(latchbus_watch(
      f->bus, keys, 2, LATCHBUS_OPTIONS(latchbus_watch_options, .flags = LATCHBUS_WATCH_SEQUENCES),
      &set));
  size_t added = 0;
  CHECK_OK(latchbus_watch_set_add(set, "c", &added));
  CHECK_OK(latchbus_watch_set_remove(set, 0));
  put_text(f->bus, "a", "1");
  put_text(f->bus, "c", "3");

  const size_t* positions = NULL;
  size_t count = 0;
  const char* key = NULL;
  uint64_t hash = 0;
  CHECK_OK(latchbus_watch_set_scan(set, &positions, &count));
  CHECK(count == 1 && positions[0] == added && latchbus_watch_set_size(set) == 2);
  CHECK_OK(latchbus_watch_set_key(set, added, &key));
  CHECK_OK(latchbus_watch_set_hash(set, added, &hash));
  CHECK_OK(latchbus_watch_set_get(set, added, f->value));
  CHECK(same_text(key, "c") && hash == 1 && holds_text(f->value, "3"));
  CHECK_STATUS(LATCHBUS_INVALID_ARGUMENT, latchbus_watch_set_get(set, 99, f->value));
  CHECK(strstr("avx512 avx2 neon portable", latchbus_scan_instructions()) != NULL);
  latchbus_watch_set_close(set);
}

typedef struct Quote {
  double price;
} Quote;
static const latchbus_field quote_fields[] = {LATCHBUS_FIELD(Quote, price)};
static const latchbus_schema quote_schema = LATCHBUS_SCHEMA("Quote", Quote, quote_fields);

static void put_quote(latchbus_bus* bus, double price) {
  CHECK_OK(latchbus_put_as(bus, "q", &quote_schema, &(Quote){price}, sizeof(Quote), NULL));
}

static void a_subscriber_takes_what_its_filters_match(Fixture* f) {
  latchbus_subscriber* alerts = NULL;
  CHECK_OK(latchbus_subscribe(
      f->bus, "q",
      SUBSCRIBER_OPTIONS(.flags = LATCHBUS_SUBSCRIBER_REPORT_UNMATCHED, .where = "price > 50"),
      &alerts));
  latchbus_filter_id cheap = 0;
  CHECK_OK(latchbus_subscriber_add_filter(alerts, "price < 5", &cheap));
  put_quote(f->bus, 20);
  put_quote(f->bus, 1);
  CHECK(comes_next(alerts, f->value, "q", LATCHBUS_CREATED) && latchbus_value_seq(f->value) == 2);
  size_t count = 0;
  const latchbus_filter_id* const matches = latchbus_value_matches(f->value, &count);
  CHECK(count == 1 && matches[0] == cheap && cheap != 0);

  CHECK_OK(latchbus_subscriber_remove_filter(alerts, cheap));
  CHECK_EMPTY(latchbus_subscriber_remove_filter(alerts, cheap));
  put_quote(f->bus, 2);
  CHECK(comes_next(alerts, f->value, "q", LATCHBUS_UNMATCHED));
  latchbus_subscriber_close(alerts);
}

static uint32_t attribute(latchbus_event* event, const char* name) {
  uint32_t number = 0;
  CHECK_OK(latchbus_event_attribute(event, name, &number));
  return number;
}

static void a_filter_tests_attributes_of_each_kind(Fixture* f) {
  (void)f;
  const char* const text =
      "b == true and i == -1 and u == 18446744073709551615 and d > 0.5 and s == 'x'";
  latchbus_filter* filter = NULL;
  CHECK_FAILS(LATCHBUS_INVALID_ARGUMENT, "column", latchbus_filter_new("a >", &filter));
  CHECK_OK(latchbus_filter_new(text, &filter));
  const latchbus_strings* names = NULL;
  CHECK_OK(latchbus_filter_attributes(filter, &names));
  CHECK(names->count == 5 && same_text(latchbus_filter_text(filter), text));
  latchbus_free(names);
  CHECK_FAILS(LATCHBUS_INVALID_ARGUMENT, "Quote", latchbus_filter_check(filter, &quote_schema));

  latchbus_event* event = NULL;
  bool matches = false;
  CHECK_OK(latchbus_event_new(NULL, &event));
  CHECK_OK(latchbus_event_set_bool(event, attribute(event, "b"), true));
  CHECK_OK(latchbus_event_set_int(event, attribute(event, "i"), -1));
  CHECK_OK(latchbus_event_set_uint(event, attribute(event, "u"), UINT64_MAX));
  CHECK_OK(latchbus_event_set_double(event, attribute(event, "d"), 0.75));
  CHECK_OK(latchbus_event_set_string(event, attribute(event, "s"), "x"));
  CHECK_OK(latchbus_filter_matches(filter, event, &matches));
  CHECK(matches);
  latchbus_event_clear(event);
  CHECK_OK(latchbus_filter_matches(filter, event, &matches));
  CHECK(!matches);
  CHECK_STATUS(LATCHBUS_INVALID_ARGUMENT, latchbus_event_set_int(event, 99, 1));
  latchbus_event_free(event);
  latchbus_filter_free(filter);
}

static void an_index_matches_structs_and_json(Fixture* f) {
  (void)f;
  latchbus_filter_index* index = NULL;
  CHECK_OK(latchbus_filter_index_new(
      LATCHBUS_OPTIONS(latchbus_filter_index_options, .flags = LATCHBUS_FILTER_INDEX_NOT_ADAPTIVE),
      &index));
  latchbus_filter_id dear = 0;
  latchbus_filter_id cheap = 0;
  CHECK_OK(latchbus_filter_index_add(index, "price > 50", &dear));
  CHECK_OK(latchbus_filter_index_add(index, "price < 5", &cheap));
  CHECK_OK(latchbus_filter_index_check(index, &quote_schema));
  CHECK_OK(latchbus_filter_index_rebuild(index));

  latchbus_event* event = NULL;
  const latchbus_filter_id* ids = NULL;
  size_t count = 0;
  const Quote quote = {1};
  CHECK_OK(latchbus_event_new(&quote_schema, &event));
  CHECK_OK(latchbus_event_read_struct(event, &quote, sizeof quote));
  CHECK_OK(latchbus_filter_index_match(index, event, &ids, &count));
  CHECK(count == 1 && ids[0] == cheap);
  if (latchbus_can_read_json()) {
    CHECK_EMPTY(latchbus_event_read_json(event, "[]", 2));
    CHECK_OK(latchbus_event_read_json(event, "{\"price\":60}", 12));
    CHECK_OK(latchbus_filter_index_match(index, event, &ids, &count));
    CHECK(count == 1 && ids[0] == dear);
  }
  latchbus_event_free(event);

  CHECK_OK(latchbus_filter_index_remove(index, dear));
  CHECK_EMPTY(latchbus_filter_index_remove(index, dear));
  const latchbus_filter_index_stats* stats = NULL;
  CHECK_OK(latchbus_filter_index_get_stats(index, &stats));
  CHECK(stats->filters == 1 && latchbus_filter_index_size(index) == 1);
  latchbus_free(stats);
  latchbus_filter_index_free(index);
}

const Case following_cases[] = {
    CASE(a_subscriber_hears_current_values_and_then_changes),
    CASE(subscriber_options_take_effect),
    CASE(a_full_queue_keeps_the_newest_and_counts_the_rest),
    CASE(waits_end_by_descriptor_or_interrupt_and_errors_are_per_thread),
    CASE(hashes_and_cursors_find_changes),
    CASE(a_watch_set_gives_the_positions_that_changed),
    CASE(a_subscriber_takes_what_its_filters_match),
    CASE(a_filter_tests_attributes_of_each_kind),
    CASE(an_index_matches_structs_and_json),
    {NULL, NULL}};
