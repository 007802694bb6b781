#pragma once

#include <poll.h>

#include <chrono>

#include <latchbus/types.hpp>

namespace latchbus::test {

inline bool is_readable(int descriptor, Duration within = Duration::zero()) {
  pollfd entry{descriptor, POLLIN, 0};
  const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(within).count();
  return poll(&entry, 1, static_cast<int>(milliseconds)) == 1;
}

}  // namespace latchbus::test
