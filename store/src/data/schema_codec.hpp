// Schemas as a bus stores them: a line for each field, parents before their members.
#pragma once

#include <string>
#include <string_view>

#include <latchbus/schema.hpp>

namespace latchbus::detail {

std::string encode_schema(const Schema& schema);
Schema decode_schema(std::string_view text);

/// For messages: "Pose{x, y, theta} (24 bytes)".
std::string summary_of(const Schema& schema);

}  // namespace latchbus::detail
