// How streams, durables and messages are printed.
#pragma once

#include <cstdint>
#include <string>

#include <latchbus/stream.hpp>

#include "value_format.hpp"

namespace latchbus::tools::cli {

std::uint64_t message_count(const StreamInfo& stream);

/// With its durables.
std::string stream_json(const StreamInfo& stream);
std::string durable_json(const std::string& stream, const DurableInfo& durable);

/// Columns with tabs between, the name first.
std::string stream_line(const StreamInfo& stream);
std::string durable_line(const std::string& stream, const DurableInfo& durable);

std::string message_line(ValueFormat& format, const Message& message, bool json);

}  // namespace latchbus::tools::cli
