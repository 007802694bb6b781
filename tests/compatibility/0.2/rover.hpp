// What this release's C++ programs share: their types, their values, and a way to check.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <span>
#include <string>
#include <string_view>

#include <latchbus/latchbus.hpp>

#define CHECK(...) rover::check(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __LINE__)

namespace rover {

enum class Mode : std::uint8_t { idle = 0, moving = 3 };

/// It has enumerators, dimensions, a unit and padding, and no macro describes it.
struct Arm {
  Mode mode;
  char joints[2][8];
  std::chrono::milliseconds period;
};

struct Point {
  float x, y;
};
struct ScanHeader {
  std::uint32_t frame;
  char sensor[8];
};
using Scan = latchbus::Array<Point, ScanHeader>;
using Image = latchbus::Tensor<std::uint8_t>;

/// What protoc makes of `package rover; message Goal { uint32 floor = 1; string label = 2; }`.
inline latchbus::Schema goal_schema() {
  const std::string descriptor_set =
      "\012\117\012\012goal.proto\022\005rover\042\062\012\004Goal"
      "\022\024\012\005floor\030\001\040\001\050\015\122\005floor"
      "\022\024\012\005label\030\002\040\001\050\011\122\005label\142\006proto3";
  return latchbus::encoded_schema("rover.Goal", {"protobuf", "protobuf", descriptor_set});
}
/// Floor 2, with the label "lab".
inline constexpr std::string_view kGoal = "\x08\x02\x12\x03lab";

/// Text of any size in which a shift or a hole would show.
inline std::string long_text(std::size_t size) {
  std::string text(size, ' ');
  for (std::size_t at = 0; at < size; ++at) text[at] = static_cast<char>('a' + at % 23);
  return text;
}

inline std::span<const std::byte> bytes_of(std::string_view text) {
  return std::as_bytes(std::span(text));
}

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

}  // namespace rover
