// Running a command on one message, for `consume --exec`.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <latchbus/latchbus.hpp>

namespace latchbus::tools::cli {

/// Runs the command with `input` as its standard input, and facts about the message in its
/// environment. It extends the message meanwhile, well within `ack_wait`. Returns how the command
/// failed, or nothing if its exit status was 0. Throws if it cannot be started.
std::optional<std::string> run_job(const std::vector<std::string>& command, const Message& message,
                                   std::string_view input, Duration ack_wait);

}  // namespace latchbus::tools::cli
