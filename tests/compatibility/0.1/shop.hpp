// What this release's C++ programs share: their types, and a way to check.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string>

#include <latchbus/latchbus.hpp>

#define CHECK(...) shop::check(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __LINE__)

namespace shop {

struct Price {
  std::int64_t cents;
  char currency[4];
};
LATCHBUS_DESCRIBE(Price, cents, currency);

struct Order {
  std::uint32_t id;
  bool urgent;
  double weights[2];
  Price price;
};
LATCHBUS_DESCRIBE(Order, id, urgent, weights, price);

struct Undescribed {
  int first, second;
};

inline Order order(std::uint32_t id) {
  return {id, id % 2 == 0, {0.5, 1.5}, {std::int64_t{100} * id, "EUR"}};
}

/// Large enough to be read in place.
inline std::string long_text() { return std::string(1000, 'x') + "end"; }

inline void check(bool holds, const char* condition, int line) {
  if (holds) return;
  std::cerr << "line " << line << ": " << condition << " does not hold\n";
  std::_Exit(1);
}

/// The number of the error that the call throws, or 0.
inline int code_of(auto&& call) {
  try {
    call();
  } catch (const latchbus::Error& error) {
    return static_cast<int>(error.code());
  }
  return 0;
}

}  // namespace shop
