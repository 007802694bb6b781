// Request and reply.
#include <poll.h>
#include <string.h>

#include "check.h"

typedef struct Ends {
  latchbus_server* server;
  latchbus_client* client;
  latchbus_request* request;
  latchbus_call* call;
} Ends;

static Ends open_ends(Fixture* f, const latchbus_schema* schema) {
  Ends ends = {.request = latchbus_request_new(), .call = latchbus_call_new()};
  CHECK_OK(latchbus_server_open(f->bus, "work",
                                LATCHBUS_OPTIONS(latchbus_server_options, .request_schema = schema),
                                &ends.server));
  CHECK_OK(latchbus_client_open(
      f->bus, "work",
      LATCHBUS_OPTIONS(latchbus_client_options, .request_schema = schema, .max_calls = 1),
      &ends.client));
  return ends;
}

static void close_ends(const Ends* ends) {
  latchbus_client_close(ends->client);
  latchbus_server_close(ends->server);
  latchbus_request_free(ends->request);
  latchbus_call_free(ends->call);
}

static void start_call(const Ends* ends) {
  CHECK_OK(latchbus_client_send(ends->client, "go", 2, ends->call));
  CHECK_OK(latchbus_server_next(ends->server, TIMEOUT_NS, ends->request));
}

static bool is_readable(int fd) { return poll(&(struct pollfd){fd, POLLIN, 0}, 1, 0) == 1; }

static void a_call_brings_progress_and_a_reply(Fixture* f) {
  const Ends ends = open_ends(f, NULL);
  int requests = -1;
  int replies = -1;
  CHECK_EMPTY(latchbus_server_try_next(ends.server, ends.request));
  CHECK_OK(latchbus_server_fd(ends.server, &requests));
  CHECK_OK(latchbus_client_fd(ends.client, &replies));
  CHECK_OK(latchbus_client_clear_fd(ends.client));
  CHECK(!is_readable(requests) && !is_readable(replies));
  start_call(&ends);
  const latchbus_value* const asked = latchbus_request_value(ends.request);
  CHECK(holds_text(asked, "go") && same_text(latchbus_value_key(asked), "work"));
  CHECK_EMPTY(latchbus_call_try_get(ends.call, f->value));
  CHECK_FAILS(LATCHBUS_TIMEOUT, "still at work", latchbus_call_get(ends.call, 0, f->value));

  CHECK_OK(latchbus_request_progress(ends.request, NULL, "half", 4));
  CHECK(is_readable(requests) && is_readable(replies));
  CHECK_OK(latchbus_call_next_progress(ends.call, 0, f->value));
  CHECK(holds_text(f->value, "half"));
  CHECK_OK(latchbus_request_reply(ends.request, "done", 4));
  CHECK_EMPTY(latchbus_call_next_progress(ends.call, TIMEOUT_NS, f->value));
  CHECK_OK(latchbus_call_get(ends.call, TIMEOUT_NS, f->value));
  CHECK(holds_text(f->value, "done"));
  close_ends(&ends);
}

static void each_way_of_failing_has_its_status(Fixture* f) {
  Ends ends = open_ends(f, NULL);
  start_call(&ends);
  latchbus_call* const second = latchbus_call_new();
  CHECK_STATUS(LATCHBUS_FULL, latchbus_client_try_send(ends.client, "", 0, second));
  latchbus_call_free(second);
  CHECK_OK(latchbus_request_fail(ends.request, "no path"));
  CHECK_FAILS(LATCHBUS_REJECTED, "no path", latchbus_call_try_get(ends.call, f->value));

  start_call(&ends);
  latchbus_request_clear(ends.request);
  CHECK_FAILS(LATCHBUS_REJECTED, "dropped", latchbus_call_try_get(ends.call, f->value));

  start_call(&ends);
  bool withdrawn = true;
  CHECK(!latchbus_request_cancelled(ends.request));
  CHECK_OK(latchbus_call_cancel(ends.call, &withdrawn));
  CHECK(!withdrawn && latchbus_request_cancelled(ends.request));
  latchbus_call_clear(ends.call);
  CHECK_EMPTY(latchbus_request_reply(ends.request, "late", 4));

  CHECK_STATUS(LATCHBUS_TIMEOUT, latchbus_client_call(ends.client, "go", 2, 1000, f->value));
  CHECK_OK(latchbus_client_try_send(ends.client, "go", 2, ends.call));
  latchbus_server_close(ends.server);
  ends.server = NULL;
  CHECK_STATUS(LATCHBUS_SERVER_LOST, latchbus_call_get(ends.call, TIMEOUT_NS, f->value));
  CHECK_FAILS(LATCHBUS_INVALID_ARGUMENT, "server", latchbus_server_try_next(NULL, ends.request));
  CHECK_STATUS(LATCHBUS_INVALID_ARGUMENT, latchbus_request_reply(ends.request, "", 0));
  close_ends(&ends);
}

static void loans_go_both_ways_with_no_copy(Fixture* f) {
  const Ends ends = open_ends(f, NULL);
  latchbus_loan* const loan = latchbus_loan_new();
  CHECK_OK(latchbus_client_borrow(ends.client, 5000, loan));
  const void* place = latchbus_loan_data(loan);
  CHECK_OK(latchbus_client_send_loan(ends.client, loan, ends.call));
  CHECK_OK(latchbus_server_try_next(ends.server, ends.request));
  CHECK(latchbus_value_data(latchbus_request_value(ends.request)) == place);

  CHECK_OK(latchbus_request_borrow(ends.request, 9000, loan));
  place = latchbus_loan_data(loan);
  CHECK_OK(latchbus_request_reply_loan(ends.request, loan));
  CHECK(latchbus_loan_data(loan) == NULL);
  CHECK_OK(latchbus_call_try_get(ends.call, f->value));
  CHECK(latchbus_value_data(f->value) == place && latchbus_value_size(f->value) == 9000);
  latchbus_loan_free(loan);
  close_ends(&ends);
}

static void call_with_the_last_reply(Fixture* f) {
  latchbus_bus* bus = NULL;
  latchbus_client* client = NULL;
  CHECK_OK(latchbus_open(
      "test", LATCHBUS_OPTIONS(latchbus_bus_options, .flags = LATCHBUS_BUS_NO_HOUSEKEEPING_THREAD),
      &bus));
  CHECK_OK(latchbus_client_open(bus, "work", NULL, &client));
  CHECK_OK(latchbus_client_call(client, "abc", 3, TIMEOUT_NS, f->value));
  CHECK_OK(latchbus_client_call(client, latchbus_value_data(f->value),
                                latchbus_value_size(f->value), TIMEOUT_NS, f->value));
  CHECK(holds_text(f->value, "c"));
}

static void a_blocking_call_may_send_the_value_that_it_reads_into(Fixture* f) {
  const Ends ends = open_ends(f, NULL);
  const pid_t child = start_child(call_with_the_last_reply, f);
  for (int calls = 0; calls < 2; ++calls) {
    CHECK_OK(latchbus_server_next(ends.server, TIMEOUT_NS, ends.request));
    const latchbus_value* const asked = latchbus_request_value(ends.request);
    CHECK_OK(latchbus_request_reply(ends.request, (const char*)latchbus_value_data(asked) + 1,
                                    latchbus_value_size(asked) - 1));
  }
  CHECK(has_passed(child));
  latchbus_server_interrupt(ends.server);
  CHECK_EMPTY(latchbus_server_next(ends.server, LATCHBUS_FOREVER, ends.request));
  close_ends(&ends);
}

typedef struct Goal {
  double x;
} Goal;

static void types_are_checked_and_listed(Fixture* f) {
  const latchbus_field fields[] = {LATCHBUS_FIELD(Goal, x)};
  const latchbus_schema schema = LATCHBUS_SCHEMA("Goal", Goal, fields);
  const Ends ends = open_ends(f, &schema);
  latchbus_client* untyped = NULL;
  CHECK_FAILS(LATCHBUS_TYPE_MISMATCH, "Goal", latchbus_client_open(f->bus, "work", NULL, &untyped));
  CHECK_STATUS(LATCHBUS_TYPE_MISMATCH, latchbus_client_send(ends.client, "go", 2, ends.call));
  Goal goal = {1.5};
  CHECK_OK(latchbus_client_send(ends.client, &goal, sizeof goal, ends.call));

  const latchbus_service_list* services = NULL;
  CHECK_OK(latchbus_services(f->bus, &services));
  const latchbus_service_stats* const work = services->items[0];
  CHECK(services->count == 1 && same_text(work->name, "work") && work->server_count == 1);
  CHECK(same_text(work->request_schema->fields[0].name, "x") && work->reply_schema == NULL);
  CHECK(work->client_count == 1 && work->clients[0]->waiting == 1);
  latchbus_free(services);
  size_t servers = 0;
  CHECK_OK(latchbus_client_server_count(ends.client, &servers));
  CHECK(servers == 1);

  CHECK_OK(latchbus_server_try_next(ends.server, ends.request));
  CHECK_OK(latchbus_value_as(latchbus_request_value(ends.request), &schema, &goal, sizeof goal));
  goal.x *= 2;
  CHECK_OK(latchbus_request_progress(ends.request, &schema, &goal, sizeof goal));
  CHECK_OK(latchbus_call_next_progress(ends.call, 0, f->value));
  goal.x = 0;
  CHECK_OK(latchbus_value_as(f->value, &schema, &goal, sizeof goal));
  CHECK(goal.x == 3);
  close_ends(&ends);
}

const Case services_cases[] = {
    CASE(a_call_brings_progress_and_a_reply),
    CASE(each_way_of_failing_has_its_status),
    CASE(loans_go_both_ways_with_no_copy),
    CASE(a_blocking_call_may_send_the_value_that_it_reads_into),
    CASE(types_are_checked_and_listed),
    {NULL, NULL},
};
