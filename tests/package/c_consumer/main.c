// Does what the C++ consumer does, so the linker must find the C++ run-time by itself.
#include <inttypes.h>
#include <latchbus/latchbus.h>
#include <stdio.h>
#include <string.h>

typedef struct {
  double x, y;
} Pose;
static const latchbus_field pose_fields[] = {LATCHBUS_FIELD(Pose, x), LATCHBUS_FIELD(Pose, y)};
static const latchbus_schema pose_schema = LATCHBUS_SCHEMA("Pose", Pose, pose_fields);

static bool publish(latchbus_bus* bus) {
  const Pose pose = {.x = 1.5, .y = 2};
  return latchbus_put_as(bus, "arm/pose", &pose_schema, &pose, sizeof pose, NULL) == LATCHBUS_OK;
}

static bool subscribe(const latchbus_bus* bus) {
  latchbus_subscriber* arm = NULL;
  latchbus_value* update = latchbus_value_new();
  Pose pose;
  const bool heard = latchbus_subscribe(bus, "arm/#", NULL, &arm) == LATCHBUS_OK &&
                     latchbus_subscriber_next(arm, 60000000000, update) == LATCHBUS_OK &&
                     latchbus_value_as(update, &pose_schema, &pose, sizeof pose) == LATCHBUS_OK;
  if (heard) {
    printf("%s #%" PRIu64 ": x %g\n", latchbus_value_key(update), latchbus_value_seq(update),
           pose.x);
  }
  latchbus_value_free(update);
  latchbus_subscriber_close(arm);
  return heard;
}

int main(int argc, char** argv) {
  latchbus_bus* bus = NULL;
  const bool done = argc == 2 && latchbus_open("consumer", NULL, &bus) == LATCHBUS_OK &&
                    (strcmp(argv[1], "publish") == 0 ? publish(bus) : subscribe(bus));
  if (!done) fprintf(stderr, "%s\n", latchbus_last_error());
  latchbus_close(bus);
  return done ? 0 : 1;
}
