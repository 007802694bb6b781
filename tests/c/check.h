// What the C tests share. Each case runs in a process of its own, on a fresh bus.
#ifndef LATCHBUS_TESTS_C_CHECK_H
#define LATCHBUS_TESTS_C_CHECK_H

#include <sys/types.h>

#include <latchbus/latchbus.h>

#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)
#define CHECK_STATUS(expected, call) check_status(expected, "", call, #call, __FILE__, __LINE__)
#define CHECK_OK(call) CHECK_STATUS(LATCHBUS_OK, call)
#define CHECK_EMPTY(call) CHECK_STATUS(LATCHBUS_EMPTY, call)
/// The call fails with that status, and its message has `words` in it.
#define CHECK_FAILS(expected, words, call) \
  check_status(expected, words, call, #call, __FILE__, __LINE__)

void check(bool holds, const char* text, const char* file, int line);
void check_status(latchbus_status expected, const char* words, latchbus_status found,
                  const char* text, const char* file, int line);

/// Long enough for any wait that should succeed, on a loaded machine.
#define TIMEOUT_NS INT64_C(60000000000)

/// What each case is given. The bus is named "test", and has a store.
typedef struct Fixture {
  latchbus_bus* bus;
  latchbus_value* value;
  const char* store_dir;
} Fixture;

typedef struct Case {
  const char* name;
  void (*run)(Fixture*);
} Case;

#define CASE(function) {#function, function}

/// Each ends with a case that has no name.
extern const Case map_cases[];
extern const Case messages_cases[];
extern const Case following_cases[];
extern const Case liveliness_cases[];
extern const Case poll_cases[];
extern const Case services_cases[];
extern const Case stream_cases[];
extern const Case transaction_cases[];
extern const Case types_cases[];

bool same_text(const char* left, const char* right);
bool holds_text(const latchbus_value* value, const char* text);
uint64_t put_text(latchbus_bus* bus, const char* key, const char* text);

/// Runs `work` in a forked child, and checks that it passes.
void run_in_child(void (*work)(Fixture*), Fixture* inherited);
/// The same in two steps, so that the parent can work meanwhile.
pid_t start_child(void (*work)(Fixture*), Fixture* inherited);
bool has_passed(pid_t child);

#endif  // LATCHBUS_TESTS_C_CHECK_H
