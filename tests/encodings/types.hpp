// The tests' generated types, and others that are compiled from text at run time.
#pragma once

#include <random>
#include <string>

#include <latchbus/flatbuffers.hpp>
#include <latchbus/protobuf.hpp>

#include "legacy.pb.h"
#include "lidar_bfbs_generated.h"
#include "lidar_generated.h"
#include "robot.pb.h"

namespace latchbus::test {

using ScanBuffer = Flatbuffer<lidar::Scan, lidar::ScanBinarySchema>;
using HaltBuffer = Flatbuffer<lidar::Halt, lidar::ScanBinarySchema>;

/// One message of a .proto file.
Schema proto_type(const std::string& text, const std::string& name);
/// The `root_type` of a .fbs file.
Schema fbs_type(const std::string& text);

template <class T>
const Schema& type_of() {
  return detail::type_info<T>()->schema;
}

robot::Goal goal_at(double x, const std::string& label = "dock");
ScanBuffer scan_of(std::uint64_t frame, std::size_t pixels = 3);

/// Values that use every field of their types.
robot::Everything everything();
ScanBuffer full_scan();

inline std::span<const std::byte> as_bytes(const std::string& text) {
  return std::as_bytes(std::span(text));
}
inline std::string as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// With a few bytes changed, moved or cut off.
std::string mutated(std::string bytes, std::mt19937_64& random);
/// How many mutations a test tries.
int fuzz_rounds(int usual);

}  // namespace latchbus::test
