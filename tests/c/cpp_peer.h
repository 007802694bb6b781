// C++ that publishes and reads structs, for C to agree with.
#ifndef LATCHBUS_TESTS_C_CPP_PEER_H
#define LATCHBUS_TESTS_C_CPP_PEER_H

#include <stdbool.h>
#include <stdint.h>

typedef struct Point {
  float x, y;
} Point;

typedef struct Tick {
  char symbol[8];
  bool open;
  double price;
  int16_t grid[2][3];
  Point path[2];
} Tick;

typedef enum Mode { idle, moving } Mode;

typedef struct Crew {
  char names[3][8];
  Mode mode;
} Crew;

#ifdef __cplusplus
extern "C" {
#endif

// On the bus "test". A failure ends the process.
void cpp_publish_tick(const char* key, double price);
double cpp_read_price(const char* key);
void cpp_publish_crew(const char* key);
/// Of an `Array<Point, short>`.
float cpp_read_last_y(const char* key);

#ifdef __cplusplus
}
#endif

#endif  // LATCHBUS_TESTS_C_CPP_PEER_H
