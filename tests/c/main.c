// Runs every case of one suite: c_test SUITE.
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

void check(bool holds, const char* text, const char* file, int line) {
  if (holds) return;
  fprintf(stderr, "%s:%d: failed: %s\n", file, line, text);
  _exit(1);
}

void check_status(latchbus_status expected, const char* words, latchbus_status found,
                  const char* text, const char* file, int line) {
  if (found == expected && strstr(latchbus_last_error(), words) != NULL) return;
  fprintf(stderr, "expected %s with '%s', found %s; the last error is: %s\n",
          latchbus_status_name(expected), words, latchbus_status_name(found),
          latchbus_last_error());
  check(false, text, file, line);
}

bool same_text(const char* left, const char* right) { return strcmp(left, right) == 0; }

bool holds_text(const latchbus_value* value, const char* text) {
  return latchbus_value_size(value) == strlen(text) &&
         memcmp(latchbus_value_data(value), text, strlen(text)) == 0;
}

uint64_t put_text(latchbus_bus* bus, const char* key, const char* text) {
  uint64_t seq = 0;
  CHECK_OK(latchbus_put(bus, key, text, strlen(text), &seq));
  return seq;
}

bool has_passed(pid_t child) {
  int status = 0;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

pid_t start_child(void (*work)(Fixture*), Fixture* inherited) {
  const pid_t child = fork();
  if (child == 0) {
    work(inherited);
    _exit(0);
  }
  return child;
}

void run_in_child(void (*work)(Fixture*), Fixture* inherited) {
  CHECK(has_passed(start_child(work, inherited)));
}

static void run_on_a_fresh_bus(const Case* test, const char* directory) {
  char store_dir[PATH_MAX];
  snprintf(store_dir, sizeof store_dir, "%s/store", directory);
  setenv("LATCHBUS_DIR", directory, 1);
  setenv("XDG_STATE_HOME", directory, 1);
  Fixture fixture = {.value = latchbus_value_new(), .store_dir = store_dir};
  // With no housekeeping thread, since what that is freeing counts as loaned for a moment.
  CHECK_OK(latchbus_open(
      "test",
      LATCHBUS_OPTIONS(latchbus_bus_options, .flags = LATCHBUS_BUS_NO_HOUSEKEEPING_THREAD,
                       .capacity_bytes = 32 << 20, .store_dir = store_dir),
      &fixture.bus));

  test->run(&fixture);

  const latchbus_check_report* report = NULL;
  CHECK_OK(latchbus_check(fixture.bus, &report));
  CHECK(report->damage.count == 0 && report->stats->loaned_bytes == 0);
  latchbus_free(report);
  latchbus_close(fixture.bus);
  latchbus_value_free(fixture.value);
}

static int remove_entry(const char* path, const struct stat* status, int kind, struct FTW* place) {
  (void)status, (void)kind, (void)place;
  return remove(path);
}

static bool passes(const Case* test) {
  char directory[] = "/dev/shm/latchbus_test.XXXXXX";
  CHECK(mkdtemp(directory) != NULL);
  const pid_t child = fork();
  if (child == 0) {
    run_on_a_fresh_bus(test, directory);
    exit(0);  // Not _exit, so that a sanitizer looks for leaks.
  }
  const bool passed = has_passed(child);
  nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
  fprintf(stderr, "%s: %s\n", test->name, passed ? "passed" : "FAILED");
  return passed;
}

int main(int argc, char** argv) {
  const Case* cases = NULL;
  if (argc == 2 && same_text(argv[1], "Map")) cases = map_cases;
  if (argc == 2 && same_text(argv[1], "Messages")) cases = messages_cases;
  if (argc == 2 && same_text(argv[1], "Following")) cases = following_cases;
  if (argc == 2 && same_text(argv[1], "Liveliness")) cases = liveliness_cases;
  if (argc == 2 && same_text(argv[1], "Poll")) cases = poll_cases;
  if (argc == 2 && same_text(argv[1], "Services")) cases = services_cases;
  if (argc == 2 && same_text(argv[1], "Streams")) cases = stream_cases;
  if (argc == 2 && same_text(argv[1], "Transactions")) cases = transaction_cases;
  if (argc == 2 && same_text(argv[1], "Types")) cases = types_cases;
  if (cases == NULL) {
    fprintf(stderr,
            "usage: c_test "
            "Map|Messages|Following|Liveliness|Poll|Services|Streams|Transactions|Types\n");
    return 2;
  }
  int failures = 0;
  for (; cases->name != NULL; ++cases) failures += passes(cases) ? 0 : 1;
  return failures == 0 ? 0 : 1;
}
