// What makes a bridge a well-behaved service: its log and its exit status.
#pragma once

#include <functional>
#include <string_view>

namespace latchbus::bridge {

inline constexpr int kFailureStatus = 2;

/// One line on standard error, made safe to print.
void log(std::string_view text);

/// Runs `body` with the stop signals caught, and returns the exit status: 0, or 2 after printing
/// what it threw.
int run_program(const std::function<void()>& body);

}  // namespace latchbus::bridge
