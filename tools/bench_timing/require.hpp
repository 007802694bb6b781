// A measurement that gets a wrong answer gives no figure.
#pragma once

#include <stdexcept>

namespace latchbus::timing {

inline void require(bool condition, const char* complaint) {
  if (!condition) [[unlikely]] {
    throw std::runtime_error(complaint);
  }
}

}  // namespace latchbus::timing
