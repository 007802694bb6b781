// What the control loop has to put up with. None of these processes is pinned.
//
// One floods the keys that the loop reads, loans frames, and makes and erases keys. Another keeps
// starting a writer of the loop's input and a subscriber to its output, and kills both within
// milliseconds. A third, which lives, sleeps on the loop's output and checks it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "bench_timing/payload.hpp"
#include "bench_timing/process.hpp"
#include "support/rows.hpp"
#include "support/scratch.hpp"

namespace bench {

/// An input's words are all the same. An output's are its sequence number.
using Signal = Payload<64>;

inline constexpr std::size_t kSensors = 16;
inline constexpr const char* kSensorPattern = "sensor/#";
inline constexpr const char* kCommandKey = "arm/command";

inline std::string sensor_key(std::size_t sensor) { return "sensor/" + std::to_string(sensor); }

struct LoadCounts {
  std::atomic<bool> ending{false};
  std::atomic<std::uint64_t> flooded{0};
  /// Those that had got as far as publishing or subscribing.
  std::atomic<std::uint64_t> victims{0};
  std::atomic<std::uint64_t> last_command_seen{0};
};

class Load {
 public:
  explicit Load(const Scratch& scratch);

  /// Ends the processes, and throws if any of them failed.
  const LoadCounts& finish();

 private:
  std::shared_ptr<LoadCounts> counts_;
  Child flooder_;
  Child killer_;
  Child witness_;
};

}  // namespace bench
