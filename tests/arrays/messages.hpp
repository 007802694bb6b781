// The types that these tests publish.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <latchbus/latchbus.hpp>

namespace lidar {

struct Point {
  float x, y, z;
  std::uint8_t ring;  // Three bytes of padding follow.

  friend bool operator==(const Point&, const Point&) = default;
};

struct ScanHeader {
  std::uint32_t frame;
  char sensor[6];
};

using Scan = latchbus::Array<Point, ScanHeader>;

inline std::vector<Point> points(std::size_t count) {
  std::vector<Point> all;
  all.reserve(count);
  for (std::size_t index = 0; index < count; ++index) {
    all.push_back({static_cast<float>(index), 0.5F, -1, static_cast<std::uint8_t>(index)});
  }
  return all;
}

}  // namespace lidar

namespace control {

struct Gains {
  double p = 1;
  std::int64_t limit = 100;
  float d = 0.25F;
  char mode[8] = "auto";
};
LATCHBUS_EVOLVES(Gains);

/// As an earlier release of the program had it.
struct OldGains {
  std::int16_t limit;
  std::uint16_t retired;
  float p;
};

/// The schema that `T` would have in a program that calls it `Named`.
template <class T, class Named = Gains>
latchbus::Schema version(bool evolves = true) {
  latchbus::Schema schema = latchbus::schema_of<T>();
  schema.name = latchbus::schema_of<Named>().name;
  schema.evolves = evolves;
  return schema;
}

}  // namespace control

namespace latchbus::test {

template <class T>
std::span<const std::byte> object_bytes(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}

inline std::span<const std::byte> text_bytes(std::string_view text) {
  return std::as_bytes(std::span(text));
}

template <class T>
std::vector<std::remove_const_t<T>> listed(std::span<T> all) {
  return {all.begin(), all.end()};
}

}  // namespace latchbus::test
