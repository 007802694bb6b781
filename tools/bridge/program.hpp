// What makes a bridge a well-behaved service: its log, its signals and its exit status.
#pragma once

#include <poll.h>

#include <functional>
#include <span>
#include <string_view>

#include <latchbus/types.hpp>

namespace latchbus::bridge {

inline constexpr int kFailureStatus = 2;

/// One line on standard error, made safe to print.
void log(std::string_view text);

/// Runs `body`, and returns the exit status: 0, or 2 after printing what it threw.
int run_program(const std::function<void()>& body);

/// Turns SIGINT and SIGTERM into a request to stop. Make it before any thread starts.
class StopSignal {
 public:
  StopSignal();
  StopSignal(const StopSignal&) = delete;
  StopSignal& operator=(const StopSignal&) = delete;
  ~StopSignal();

  /// Sleeps until a signal comes, one of `others` is ready, or `timeout` passes.
  void wait(Duration timeout, std::span<const pollfd> others = {});
  [[nodiscard]] bool received() const { return received_; }

 private:
  int descriptor_;
  bool received_ = false;
};

}  // namespace latchbus::bridge
