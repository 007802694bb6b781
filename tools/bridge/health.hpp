// A bridge's account of itself: lines on standard error, and a JSON object under one key.
#pragma once

#include <cstdint>
#include <mutex>
#include <set>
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

  /// Records a limit of the other system that users should know of. It is logged once.
  void limit(const std::string& text);
  /// For a new connection, which finds its limits again.
  void clear_limits();

  /// Writes `state`, the count of problems and the last one, after the bridge's own `figures`.
  void publish(std::string_view state, tools::JsonObject figures);

  /// Records why the bridge is ending. It never throws, since the bus may be the cause.
  void fail(const std::string& cause, tools::JsonObject figures) noexcept;

 private:
  Publisher<> publisher_;
  std::mutex mutex_;
  std::uint64_t problems_ = 0;
  std::string last_problem_;
  std::set<std::string> limits_;
  std::set<std::string> logged_limits_;
  Clock::time_point period_start_;
  std::uint64_t lines_in_period_ = 0;
};

}  // namespace latchbus::bridge
