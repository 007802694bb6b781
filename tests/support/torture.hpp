#pragma once

#include <cstdlib>
#include <string_view>

namespace latchbus::test {

/// Whether `$LATCHBUS_TORTURE` asks for tests at full length.
inline bool is_torture() {
  const char* const torture = std::getenv("LATCHBUS_TORTURE");
  return torture != nullptr && std::string_view(torture) == "1";
}

}  // namespace latchbus::test
