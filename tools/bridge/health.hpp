// A bridge's account of itself: lines on standard error, and a JSON object under one key.
#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

#include <latchbus/bus.hpp>

#include "common/json_object.hpp"

namespace latchbus::bridge {

/// It holds its key exclusively, which keeps a second bridge of the same name off the bus.
class Health {
 public:
  Health(Bus bus, const std::string& key);

  /// Records a failure that the bridge survives. Safe from any thread. Repeats and floods are all
  /// counted, but not all printed.
  void problem(const std::string& text);

  /// Writes `state`, the count of problems and the last one, after the bridge's own `figures`.
  void publish(std::string_view state, tools::JsonObject figures);

  /// Records why the bridge is ending. It never throws, since the bus may be the cause.
  void fail(const std::string& cause, tools::JsonObject figures) noexcept;

 private:
  Publisher<> publisher_;
  std::mutex mutex_;
  std::uint64_t problems_ = 0;
  std::string last_problem_;
  Clock::time_point period_start_;
  std::uint64_t lines_in_period_ = 0;
};

}  // namespace latchbus::bridge
