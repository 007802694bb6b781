// A program written against what release 0.2 added to the C interface. It works on ./store.
#include <latchbus/latchbus.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(...) check((__VA_ARGS__), #__VA_ARGS__, __LINE__)
#define OK(...) CHECK((__VA_ARGS__) == LATCHBUS_OK)
#define MINUTE 60000000000

typedef struct {
  uint8_t mode;
  char joints[2][8];
  int64_t period;
} Arm;
static const latchbus_field modes[] = {LATCHBUS_NAMED("idle", 0), LATCHBUS_NAMED("moving", 3)};
static const latchbus_field arm_fields[] = {LATCHBUS_ENUM_FIELD(Arm, mode, modes),
                                            LATCHBUS_MATRIX_FIELD(Arm, joints),
                                            LATCHBUS_FIELD(Arm, period)};
static const latchbus_schema arm_schema = LATCHBUS_SCHEMA("rover::Arm", Arm, arm_fields);

typedef struct {
  double speed;
  int retries;
} Settings;
static const latchbus_field settings_fields[] = {
    LATCHBUS_FIELD(Settings, speed), LATCHBUS_FIELD(Settings, retries), LATCHBUS_EVOLVES_MARK};
static const latchbus_schema settings_schema =
    LATCHBUS_SCHEMA("rover::Settings", Settings, settings_fields);

static void check(bool holds, const char* condition, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s does not hold: %s\n", line, condition, latchbus_last_error());
  _Exit(1);
}

static bool has_text(const latchbus_value* value, const char* text) {
  return latchbus_value_size(value) == strlen(text) &&
         memcmp(latchbus_value_data(value), text, strlen(text)) == 0;
}

static void use_types(latchbus_bus* bus, latchbus_value* value) {
  Arm arm;
  OK(latchbus_get(bus, "config/arm", value));
  OK(latchbus_value_as(value, &arm_schema, &arm, sizeof arm));
  CHECK(arm.mode == 3 && strcmp(arm.joints[1], "wrist") == 0 && arm.period == 20);
  const latchbus_schema* type = NULL;
  OK(latchbus_detailed_schema_of(bus, value, &type));
  const latchbus_field* unit = &type->fields[2].fields[0];
  CHECK(unit->kind == LATCHBUS_UNIT && strcmp(unit->name, "ms") == 0);
  latchbus_free(type);

  Settings settings = {.retries = 3};
  OK(latchbus_get(bus, "config/settings", value));
  OK(latchbus_value_as(value, &settings_schema, &settings, sizeof settings));
  CHECK(settings.speed == 0.5 && settings.retries == 3);

  latchbus_tensor gains;
  OK(latchbus_get(bus, "config/gains", value));
  OK(latchbus_value_tensor(value, &gains));
  CHECK(gains.dtype == LATCHBUS_FLOAT32 && gains.rank == 2 && gains.shape[1] == 3);
  CHECK(gains.count == 6 && ((const float*)gains.data)[5] == 5.5F);

  latchbus_publisher* arms = NULL;
  latchbus_loan* loan = latchbus_loan_new();
  latchbus_array parts;
  OK(latchbus_array_schema(&arm_schema, NULL, &type));
  OK(latchbus_publisher_open(bus, "arms",
                             LATCHBUS_OPTIONS(latchbus_publisher_options, .schema = type), &arms));
  OK(latchbus_borrow_array(arms, type, 2, loan, &parts));
  ((Arm*)parts.items)[1] = arm;
  OK(latchbus_publish_loan(arms, loan, NULL));
  OK(latchbus_get(bus, "arms", value));
  OK(latchbus_value_array(value, type, &parts));
  CHECK(parts.header == NULL && parts.count == 2 && ((const Arm*)parts.items)[1].period == 20);
  latchbus_loan_free(loan);
  latchbus_publisher_close(arms);
  latchbus_free(type);
}

static void count_ends(const latchbus_value* update, void* ends) {
  *(int*)ends += latchbus_value_ends_transaction(update);
}

static void change_several_keys(latchbus_bus* bus, latchbus_value* value) {
  const char* const keys[] = {"cash", "position"};
  latchbus_subscriber* mirror = NULL;
  latchbus_transaction* change = NULL;
  OK(latchbus_subscribe_many(bus, keys, 2, NULL, &mirror));
  OK(latchbus_transaction_open(bus, &change));
  OK(latchbus_transaction_expect(change, "trip/to", 1));
  OK(latchbus_transaction_put(change, "cash", NULL, "90", 2));
  OK(latchbus_transaction_put(change, "position", NULL, "1", 1));
  OK(latchbus_transaction_commit(change));
  OK(latchbus_transaction_expect(change, "cash", 0));
  OK(latchbus_transaction_erase(change, "position"));
  CHECK(latchbus_transaction_commit(change) == LATCHBUS_EMPTY);
  latchbus_transaction_close(change);

  int ends = 0;
  size_t count = 0;
  OK(latchbus_subscriber_poll(mirror, count_ends, &ends, 256, &count));
  CHECK(count == 2 && ends == 1);
  latchbus_subscriber_close(mirror);

  latchbus_group_publisher* group = NULL;
  const latchbus_bytes next[] = {{"80", 2}, {"2", 1}};
  latchbus_value* const now[] = {value, latchbus_value_new()};
  int64_t sum = 0;
  OK(latchbus_group_publisher_open(bus, keys, NULL, 2, NULL, &group));
  OK(latchbus_group_publish(group, next, 2, NULL));
  OK(latchbus_add(bus, "cash", 5, &sum));
  OK(latchbus_get_many(bus, keys, 2, now));
  CHECK(sum == 85 && has_text(now[0], "85") && has_text(now[1], "2"));
  latchbus_value_free(now[1]);
  latchbus_group_publisher_close(group);
}

static void call_a_service(latchbus_bus* bus, latchbus_value* value) {
  latchbus_server* server = NULL;
  latchbus_client* client = NULL;
  latchbus_request* request = latchbus_request_new();
  latchbus_call* call = latchbus_call_new();
  OK(latchbus_server_open(
      bus, "ping", LATCHBUS_OPTIONS(latchbus_server_options, .spin_ns = LATCHBUS_NONE), &server));
  OK(latchbus_client_open(bus, "ping", LATCHBUS_OPTIONS(latchbus_client_options, .max_calls = 4),
                          &client));

  OK(latchbus_client_send(client, "ping", 4, call));
  OK(latchbus_server_next(server, MINUTE, request));
  CHECK(has_text(latchbus_request_value(request), "ping"));
  const latchbus_service_list* services = NULL;
  OK(latchbus_services(bus, &services));
  const latchbus_client_stats* caller = services->items[0]->clients[0];
  CHECK(services->count == 1 && caller->running == 1 && caller->max_calls == 4);
  latchbus_free(services);
  OK(latchbus_request_reply(request, "pong", 4));
  OK(latchbus_call_get(call, MINUTE, value));
  CHECK(has_text(value, "pong"));

  OK(latchbus_client_send(client, "ping", 4, call));
  OK(latchbus_server_next(server, MINUTE, request));
  OK(latchbus_request_fail(request, "tired"));
  CHECK(latchbus_call_get(call, MINUTE, value) == LATCHBUS_REJECTED);
  CHECK(strcmp(latchbus_last_error(), "tired") == 0);
  latchbus_call_free(call);
  latchbus_request_free(request);
  latchbus_client_close(client);
  latchbus_server_close(server);
}

static void watch_a_driver(latchbus_bus* bus, latchbus_value* value) {
  const latchbus_node* node = NULL;
  OK(latchbus_wait_for_node(bus, "supervisor", MINUTE, &node));
  latchbus_publisher* imu = NULL;
  latchbus_subscriber* alarms = NULL;
  size_t count = 0;
  OK(latchbus_publisher_open(bus, "imu", NULL, &imu));
  OK(latchbus_subscribe(
      bus, "imu",
      LATCHBUS_OPTIONS(latchbus_subscriber_options, .flags = LATCHBUS_SUBSCRIBER_REPORT_WRITER_LOST,
                       .kinds = LATCHBUS_STALE, .deadline_ns = 1000000),
      &alarms));
  OK(latchbus_publisher_subscriber_count(imu, &count));
  OK(latchbus_publish(imu, "level", 5, NULL));
  OK(latchbus_subscriber_next(alarms, MINUTE, value));
  CHECK(count == 1 && latchbus_value_kind(value) == LATCHBUS_STALE);
  latchbus_publisher_close(imu);
  OK(latchbus_subscriber_next(alarms, MINUTE, value));
  CHECK(latchbus_value_kind(value) == LATCHBUS_WRITER_LOST);
  CHECK(latchbus_value_writer(value) == node->id);
  latchbus_subscriber_close(alarms);
  latchbus_free(node);
}

int main(void) {
  latchbus_bus* bus = NULL;
  latchbus_value* value = latchbus_value_new();
  OK(latchbus_open(
      "rover", LATCHBUS_OPTIONS(latchbus_bus_options, .store_dir = "store", .node = "supervisor"),
      &bus));
  use_types(bus, value);
  change_several_keys(bus, value);
  call_a_service(bus, value);
  watch_a_driver(bus, value);
  OK(latchbus_trim(bus, NULL));
  OK(latchbus_sync_own_writes(bus));
  OK(latchbus_backup(bus, "copy"));
  latchbus_close(bus);

  OK(latchbus_open("copy", LATCHBUS_OPTIONS(latchbus_bus_options, .store_dir = "copy"), &bus));
  OK(latchbus_get(bus, "trip/to", value));
  CHECK(has_text(value, "lab"));
  latchbus_value_free(value);
  latchbus_close(bus);
}
