// What `top` shows, and how often.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <latchbus/types.hpp>

namespace latchbus::tools::cli {

/// The fastest, the first by name, the largest or the newest come first.
enum class KeyOrder : std::uint8_t { rate, key, size, age };
inline constexpr std::array<std::string_view, 4> kKeyOrderNames{"rate", "key", "size", "age"};

struct KeyQuery {
  std::string pattern = "#";
  KeyOrder order = KeyOrder::rate;
  bool reversed = false;
  std::size_t limit = 1000;
};

struct TopOptions {
  KeyQuery query;
  Duration interval = std::chrono::seconds(1);
  bool once = false;
  std::string plotted_field;  ///< Empty for no plot.
};

}  // namespace latchbus::tools::cli
