// Prints what the C++ consumer does, so the linker must find the C++ run-time by itself.
#include <inttypes.h>
#include <latchbus/latchbus.h>
#include <stdio.h>

int main(void) {
  const double x = 1.5;
  latchbus_bus* bus = NULL;
  latchbus_value* value = latchbus_value_new();
  if (latchbus_open("consumer", NULL, &bus) != LATCHBUS_OK ||
      latchbus_put(bus, "arm/pose", &x, sizeof x, NULL) != LATCHBUS_OK ||
      latchbus_get(bus, "arm/pose", value) != LATCHBUS_OK) {
    fprintf(stderr, "%s\n", latchbus_last_error());
    return 1;
  }
  printf("%s #%" PRIu64 ": x %g\n", latchbus_value_key(value), latchbus_value_seq(value),
         *(const double*)latchbus_value_data(value));
  latchbus_value_free(value);
  latchbus_close(bus);
  return latchbus_remove("consumer", NULL);
}
