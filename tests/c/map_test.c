// Buses, values, publishers and versions, and how calls fail.
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

static void values_are_put_got_and_erased(Fixture* f) {
  CHECK_EMPTY(latchbus_get(f->bus, "mode", f->value));
  CHECK(put_text(f->bus, "mode", "auto") == 1);
  CHECK_OK(latchbus_get(f->bus, "mode", f->value));
  CHECK(holds_text(f->value, "auto") && same_text(latchbus_value_key(f->value), "mode"));
  CHECK(latchbus_value_seq(f->value) == 1 && latchbus_value_kind(f->value) == 0);
  CHECK(latchbus_value_hash(f->value) == latchbus_hash_of("auto", 4));
  CHECK(latchbus_value_time_ns(f->value) > 0 && latchbus_value_age_ns(f->value) < TIMEOUT_NS);
  bool alive = false;
  CHECK_OK(latchbus_alive(f->bus, latchbus_value_writer(f->value), &alive));
  CHECK(alive);

  uint64_t seq = 0;
  CHECK_EMPTY(latchbus_put_if(f->bus, "mode", "x", 1, 0, &seq));
  CHECK_OK(latchbus_put_if(f->bus, "mode", NULL, 0, 1, &seq));
  CHECK_OK(latchbus_get(f->bus, latchbus_value_key(f->value), f->value));  // Its own key.
  CHECK(seq == 2 && latchbus_value_seq(f->value) == 2 && latchbus_value_size(f->value) == 0);

  CHECK_EMPTY(latchbus_erase_if(f->bus, "mode", 1));
  CHECK_OK(latchbus_erase(f->bus, "mode"));
  CHECK_EMPTY(latchbus_erase(f->bus, "mode"));
  CHECK_EMPTY(latchbus_get(f->bus, "mode", f->value));
  CHECK(latchbus_value_data(f->value) == NULL && same_text(latchbus_value_key(f->value), ""));
}

static void a_listing_is_in_key_order_and_keys_may_be_long(Fixture* f) {
  char longest[1025] = "a/";
  memset(longest + 2, 'z', 1022);
  const char* const keys[] = {"a/1", "a/2", longest};
  for (int i = 2; i >= 0; --i) put_text(f->bus, keys[i], "x");
  put_text(f->bus, "b", "x");

  latchbus_listing* listing = NULL;
  CHECK_OK(latchbus_listing_open(f->bus, "a/#", &listing));
  for (int i = 0; i < 3; ++i) {
    CHECK_OK(latchbus_listing_next(listing, f->value));
    CHECK(same_text(latchbus_value_key(f->value), keys[i]));
  }
  CHECK_EMPTY(latchbus_listing_next(listing, f->value));
  CHECK_EMPTY(latchbus_listing_next(listing, f->value));
  latchbus_listing_close(listing);
}

static void buses_are_named_and_removed(Fixture* f) {
  latchbus_bus* other = f->bus;
  CHECK_FAILS(LATCHBUS_NOT_FOUND, "other",
              latchbus_open(
                  "other", LATCHBUS_OPTIONS(latchbus_bus_options, .flags = LATCHBUS_BUS_MUST_EXIST),
                  &other));
  CHECK(other == NULL);
  CHECK_OK(latchbus_open("other", NULL, &other));
  uint64_t identities[2] = {0};
  CHECK_OK(latchbus_identity(f->bus, &identities[0]));
  CHECK_OK(latchbus_identity(other, &identities[1]));
  CHECK(identities[0] != identities[1]);
  const latchbus_strings* names = NULL;
  CHECK_OK(latchbus_names(NULL, &names));
  CHECK(names->count == 2 && same_text(names->items[0], latchbus_name(other)));
  latchbus_free(names);

  CHECK_OK(latchbus_remove("other", NULL));
  CHECK_EMPTY(latchbus_remove("other", NULL));
  CHECK_FAILS(LATCHBUS_REMOVED, "was removed", latchbus_put(other, "a", "", 0, NULL));
  latchbus_close(other);
}

static void a_loan_is_read_in_place_and_outlives_its_handles(Fixture* f) {
  latchbus_publisher* camera = NULL;
  latchbus_loan* loan = latchbus_loan_new();
  CHECK_OK(latchbus_publisher_open(f->bus, "camera", NULL, &camera));
  CHECK(same_text(latchbus_publisher_key(camera), "camera"));
  CHECK_OK(latchbus_borrow(camera, 1 << 20, loan));
  char* const memory = latchbus_loan_data(loan);
  memset(memory, 7, latchbus_loan_size(loan));
  CHECK_FAILS(LATCHBUS_INVALID_ARGUMENT, "shrink", latchbus_loan_shrink(loan, 2 << 20));
  CHECK_OK(latchbus_loan_shrink(loan, 2000));
  CHECK_OK(latchbus_publish_loan(camera, loan, NULL));
  CHECK(latchbus_loan_data(loan) == NULL);
  CHECK_FAILS(LATCHBUS_INVALID_ARGUMENT, "already", latchbus_publish_loan(camera, loan, NULL));

  latchbus_value* kept = latchbus_value_new();
  CHECK_OK(latchbus_get(f->bus, "camera", f->value));
  CHECK_OK(latchbus_value_copy(f->value, kept));
  latchbus_value_clear(f->value);
  for (uint64_t expected = 2; expected < 20; ++expected) {
    uint64_t seq = 0;
    CHECK_OK(latchbus_try_borrow(camera, 1 << 20, loan));
    memset(latchbus_loan_data(loan), 9, 2000);
    CHECK_OK(latchbus_try_publish_loan(camera, loan, &seq));
    CHECK(seq == expected);
  }
  CHECK_FAILS(LATCHBUS_FULL, "full", latchbus_try_borrow(camera, 100 << 20, loan));
  CHECK_OK(latchbus_borrow(camera, 100, loan));
  latchbus_publisher_close(camera);
  latchbus_loan_free(loan);
  CHECK(latchbus_value_data(kept) == memory && latchbus_value_size(kept) == 2000);
  CHECK(memory[1999] == 7);
  latchbus_value_free(kept);
}

static void publisher_options_take_effect(Fixture* f) {
  latchbus_publisher* publisher = NULL;
  latchbus_subscriber* slow = NULL;
  const uint64_t flags = LATCHBUS_PUBLISHER_EXCLUSIVE | LATCHBUS_PUBLISHER_BACKPRESSURE |
                         LATCHBUS_PUBLISHER_SKIP_UNCHANGED;
  CHECK_OK(latchbus_publisher_open(f->bus, "k",
                                   LATCHBUS_OPTIONS(latchbus_publisher_options, .flags = flags,
                                                    .backpressure_timeout_ns = LATCHBUS_NONE),
                                   &publisher));
  CHECK_OK(latchbus_subscribe(
      f->bus, "k", LATCHBUS_OPTIONS(latchbus_subscriber_options, .queue_depth = 4), &slow));
  CHECK_FAILS(LATCHBUS_EXCLUSIVE, "pid", latchbus_put(f->bus, "k", "", 0, NULL));

  uint64_t seq = 0;
  CHECK_OK(latchbus_publish(publisher, "a", 1, NULL));
  CHECK_OK(latchbus_try_publish(publisher, "a", 1, &seq));
  CHECK(seq == 1);
  int sent = 0;
  while (sent < 1000 && latchbus_try_publish(publisher, &sent, sizeof sent, NULL) == 0) ++sent;
  CHECK(sent < 1000);
  CHECK_FAILS(LATCHBUS_FULL, "queue", latchbus_publish(publisher, "b", 1, NULL));
  latchbus_subscriber_close(slow);
  latchbus_publisher_close(publisher);
}

static void a_batch_is_published_in_order_as_far_as_there_is_room(Fixture* f) {
  latchbus_publisher* publisher = NULL;
  latchbus_subscriber* slow = NULL;
  CHECK_OK(latchbus_publisher_open(
      f->bus, "k",
      LATCHBUS_OPTIONS(latchbus_publisher_options, .flags = LATCHBUS_PUBLISHER_BACKPRESSURE),
      &publisher));
  CHECK_OK(latchbus_subscribe(
      f->bus, "k", LATCHBUS_OPTIONS(latchbus_subscriber_options, .queue_depth = 4), &slow));
  uint64_t seq = 0;
  CHECK_OK(latchbus_publish_batch(publisher, "aabb", 2, 2, &seq));
  CHECK(seq == 2);
  CHECK_OK(latchbus_subscriber_try_next(slow, f->value));
  CHECK(holds_text(f->value, "aa"));

  static const char many[1000];
  size_t published = 0;
  CHECK_OK(latchbus_try_publish_batch(publisher, many, 1, sizeof many, &published));
  CHECK_OK(latchbus_get(f->bus, "k", f->value));
  CHECK(published > 0 && published < sizeof many && latchbus_value_seq(f->value) == 2 + published);
  CHECK_STATUS(LATCHBUS_FULL, latchbus_try_publish_batch(publisher, many, 1, 1, &published));
  CHECK(published == 0);

  CHECK_OK(latchbus_publish_batch(publisher, NULL, 8, 0, &seq));
  CHECK(seq == 0);
  CHECK_FAILS(LATCHBUS_INVALID_ARGUMENT, "of 0 bytes",
              latchbus_publish_batch(publisher, many, 0, 3, NULL));
  CHECK_FAILS(LATCHBUS_INVALID_ARGUMENT, "a batch",
              latchbus_publish_batch(publisher, many, 2, SIZE_MAX / 2 + 2, NULL));
  latchbus_subscriber_close(slow);
  latchbus_publisher_close(publisher);
}

static void deferred_wakes_come_when_they_are_asked_for(Fixture* f) {
  latchbus_bus* bus = NULL;
  CHECK_FAILS(
      LATCHBUS_INVALID_ARGUMENT, "wake",
      latchbus_open("test", LATCHBUS_OPTIONS(latchbus_bus_options, .wake_interval_ns = 1), &bus));
  CHECK_OK(latchbus_open(
      "quiet", LATCHBUS_OPTIONS(latchbus_bus_options, .flags = LATCHBUS_BUS_NO_HOUSEKEEPING_THREAD),
      &bus));
  latchbus_publisher* publisher = NULL;
  latchbus_subscriber* sleeper = NULL;
  CHECK_OK(latchbus_publisher_open(
      bus, "k",
      LATCHBUS_OPTIONS(latchbus_publisher_options, .flags = LATCHBUS_PUBLISHER_DEFER_WAKES),
      &publisher));
  CHECK_OK(latchbus_subscribe(bus, "k", NULL, &sleeper));
  struct pollfd woken = {.events = POLLIN};
  CHECK_OK(latchbus_subscriber_fd(sleeper, &woken.fd));
  CHECK_EMPTY(latchbus_subscriber_try_next(sleeper, f->value));

  CHECK_OK(latchbus_publish(publisher, "x", 1, NULL));
  CHECK(poll(&woken, 1, 0) == 0);
  CHECK_OK(latchbus_wake_sleepers(bus));
  CHECK(poll(&woken, 1, 0) == 1);
  latchbus_subscriber_close(sleeper);
  latchbus_publisher_close(publisher);
  latchbus_close(bus);
}

static void residency_shows_what_was_preallocated_and_locked(Fixture* f) {
  (void)f;
  latchbus_bus* bus = NULL;
  const latchbus_status status =
      latchbus_open("locked",
                    LATCHBUS_OPTIONS(latchbus_bus_options, .flags = LATCHBUS_BUS_LOCK_MEMORY,
                                     .preallocate_bytes = 4 << 20),
                    &bus);
  if (status != LATCHBUS_OK) {  // This user may not lock so much.
    CHECK_FAILS(LATCHBUS_LIMIT, "lock", status);
    return;
  }
  const latchbus_residency* residency = NULL;
  CHECK_OK(latchbus_get_residency(bus, &residency));
  CHECK(residency->mapped_bytes >= 4 << 20 && residency->locked_bytes == residency->mapped_bytes);
  CHECK(residency->huge_page_bytes > 0 || residency->huge_page_refusal[0] != '\0');
  latchbus_free(residency);
  latchbus_close(bus);
}

static void versions_are_kept_and_diffed(Fixture* f) {
  CHECK_OK(latchbus_configure(
      f->bus, "o/#",
      LATCHBUS_OPTIONS(latchbus_key_options, .history = 2, .ttl_ns = LATCHBUS_NONE)));
  const latchbus_rules* rules = NULL;
  CHECK_OK(latchbus_get_rules(f->bus, &rules));
  CHECK(rules->count == 1 && same_text(rules->items[0]->pattern, "o/#"));
  CHECK(rules->items[0]->options->history == 2 &&
        rules->items[0]->options->ttl_ns == LATCHBUS_NONE);
  latchbus_free(rules);

  put_text(f->bus, "o/7", "new");
  put_text(f->bus, "o/7", "paid");
  put_text(f->bus, "o/7", "paid and sent");
  const latchbus_seqs* seqs = NULL;
  CHECK_OK(latchbus_history(f->bus, "o/7", &seqs));
  CHECK(seqs->count == 2 && seqs->items[0] == 2 && seqs->items[1] == 3);
  latchbus_free(seqs);
  latchbus_version_state state = LATCHBUS_VERSION_KEPT;
  CHECK_OK(latchbus_get_version_state(f->bus, "o/7", 1, &state));
  CHECK(state == LATCHBUS_VERSION_GONE);
  CHECK_OK(latchbus_get_version(f->bus, "o/7", 2, f->value));
  CHECK(holds_text(f->value, "paid"));

  const latchbus_diff* diff = NULL;
  const latchbus_diff* sent = NULL;
  const latchbus_bytes* target = NULL;
  CHECK_EMPTY(latchbus_diff_versions(f->bus, "o/7", 1, 3, &diff));
  CHECK_OK(latchbus_diff_versions(f->bus, "o/7", 2, 3, &diff));
  CHECK_OK(latchbus_diff_from_bytes(diff->data, diff->size, &sent));
  CHECK(sent->base_hash == latchbus_value_hash(f->value) && sent->edit_count == 1);
  CHECK_FAILS(LATCHBUS_CONFLICT, "", latchbus_diff_apply(sent, "lost", 4, &target));
  CHECK_OK(latchbus_diff_apply(sent, "paid", 4, &target));
  CHECK(target->size == 13 && memcmp(target->data, "paid and sent", 13) == 0);
  latchbus_free(target);
  latchbus_free(sent);
  latchbus_free(diff);
  CHECK_OK(latchbus_diff_between("same", 4, "same", 4, &diff));
  CHECK(diff->edit_count == 0 && diff->target_hash == diff->base_hash);
  latchbus_free(diff);
}

static void stats_name_processes_and_subscribers(Fixture* f) {
  latchbus_subscriber* subscriber = NULL;
  CHECK_OK(latchbus_subscribe(
      f->bus, "a/#",
      LATCHBUS_OPTIONS(latchbus_subscriber_options, .flags = LATCHBUS_SUBSCRIBER_LATEST),
      &subscriber));
  put_text(f->bus, "a/1", "x");
  CHECK_OK(latchbus_maintain(f->bus));
  CHECK_OK(latchbus_trim(f->bus, NULL));
  const latchbus_stats* stats = NULL;
  CHECK_OK(latchbus_get_stats(f->bus, &stats));
  CHECK(stats->keys == 1 && stats->capacity_bytes == 32 << 20);
  CHECK(same_text(stats->store_dir, f->store_dir));
  CHECK(stats->store_remembered && same_text(stats->store_failure, "") && !stats->unlogged_writes);
  CHECK(stats->process_count == 1 && stats->processes[0]->pid == getpid());
  const latchbus_subscriber_stats* const only = stats->subscribers[0];
  CHECK(only->latest && only->lag == 1 && same_text(only->patterns.items[0], "a/#"));
  latchbus_free(stats);
  latchbus_subscriber_close(subscriber);
}

static void options_from_older_and_newer_headers_are_understood(Fixture* f) {
  latchbus_bus* bus = NULL;
  // What lies past an older struct's end must not be read.
  latchbus_bus_options older = {.struct_size = offsetof(latchbus_bus_options, capacity_bytes),
                                .capacity_bytes = 8 << 20};
  CHECK_OK(latchbus_open(latchbus_name(f->bus), &older, &bus));
  latchbus_close(bus);
  older.struct_size = sizeof older;
  CHECK_FAILS(LATCHBUS_CONFLICT, "8 MiB", latchbus_open("test", &older, &bus));

  struct {
    latchbus_bus_options known;
    uint64_t later;
  } newer = {.known.struct_size = sizeof newer};
  CHECK_OK(latchbus_open("test", &newer.known, &bus));
  latchbus_close(bus);
  newer.later = 1;
  CHECK_FAILS(LATCHBUS_INCOMPATIBLE, latchbus_version(), latchbus_open("test", &newer.known, &bus));
  CHECK_FAILS(
      LATCHBUS_INCOMPATIBLE, "flags",
      latchbus_open("test", LATCHBUS_OPTIONS(latchbus_bus_options, .flags = 1 << 20), &bus));
  CHECK_FAILS(LATCHBUS_INVALID_ARGUMENT, "struct_size",
              latchbus_open("test", &(latchbus_bus_options){0}, &bus));
}

static void bad_arguments_are_errors(Fixture* f) {
  const latchbus_status bad = LATCHBUS_INVALID_ARGUMENT;
  CHECK_FAILS(bad, "bus must not be NULL", latchbus_put(NULL, "k", "", 0, NULL));
  CHECK_FAILS(bad, "key must not be NULL", latchbus_put(f->bus, NULL, "", 0, NULL));
  CHECK_FAILS(bad, "data must not be NULL", latchbus_put(f->bus, "k", NULL, 1, NULL));
  CHECK_FAILS(bad, "NULL", latchbus_get(f->bus, "k", NULL));
  CHECK_FAILS(bad, "NULL", latchbus_open("test", NULL, NULL));
  CHECK_FAILS(bad, "NULL", latchbus_subscriber_try_next(NULL, f->value));
  CHECK_FAILS(bad, "a/#", latchbus_validate_key("a/#"));
  CHECK_FAILS(bad, "#/a", latchbus_validate_pattern("#/a"));
  CHECK(latchbus_matches("a/+", "a/b") && !latchbus_matches("a/+", "b") &&
        !latchbus_matches("#", NULL));

  const latchbus_schema* schema = NULL;
  CHECK_FAILS(bad, "nothing was read", latchbus_schema_of(f->bus, f->value, &schema));
  latchbus_field cycle = {"Loop", LATCHBUS_STRUCTURE, 0, 8, 1, &cycle, 1};
  CHECK_FAILS(bad, "contains itself", latchbus_validate_schema(&cycle));
  latchbus_watch_set* set = NULL;
  CHECK_FAILS(bad, "count", latchbus_watch(f->bus, &cycle.name, SIZE_MAX, NULL, &set));

  latchbus_close(NULL);
  latchbus_free(NULL);
  CHECK(latchbus_value_seq(NULL) == 0 && latchbus_loan_size(NULL) == 0);
  CHECK(same_text(latchbus_status_name(LATCHBUS_IO), "io"));
  CHECK(same_text(latchbus_status_name(LATCHBUS_EMPTY), "empty"));
}

static void use_inherited_and_own_bus(Fixture* inherited) {
  CHECK_FAILS(LATCHBUS_FORKED, "fork", latchbus_put(inherited->bus, "k", "", 0, NULL));
  latchbus_close(inherited->bus);
  latchbus_bus* own = NULL;
  CHECK_OK(latchbus_open(
      "test", LATCHBUS_OPTIONS(latchbus_bus_options, .flags = LATCHBUS_BUS_NO_HOUSEKEEPING_THREAD),
      &own));
  put_text(own, "k", "from the child");
}

static void a_forked_child_opens_its_own_bus(Fixture* f) {
  run_in_child(use_inherited_and_own_bus, f);
  CHECK_OK(latchbus_get(f->bus, "k", f->value));
  CHECK(holds_text(f->value, "from the child"));
}

const Case map_cases[] = {CASE(values_are_put_got_and_erased),
                          CASE(a_listing_is_in_key_order_and_keys_may_be_long),
                          CASE(buses_are_named_and_removed),
                          CASE(a_loan_is_read_in_place_and_outlives_its_handles),
                          CASE(publisher_options_take_effect),
                          CASE(a_batch_is_published_in_order_as_far_as_there_is_room),
                          CASE(deferred_wakes_come_when_they_are_asked_for),
                          CASE(residency_shows_what_was_preallocated_and_locked),
                          CASE(versions_are_kept_and_diffed),
                          CASE(stats_name_processes_and_subscribers),
                          CASE(options_from_older_and_newer_headers_are_understood),
                          CASE(bad_arguments_are_errors),
                          CASE(a_forked_child_opens_its_own_bus),
                          {NULL, NULL}};
