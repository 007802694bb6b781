// Reads JSON objects one at a time, however they are laid out: one to a line, indented over many
// lines, or as the elements of an array. It holds one object, and never a whole array.
#pragma once

#include <cstddef>
#include <functional>

#include "common/json.hpp"
#include "line_reader.hpp"

namespace latchbus::tools::cli {

/// Whether the input starts like objects or an array of them.
bool starts_like_json(LineReader& lines);

/// Gives `use` each object, and the line on which it starts. Throws `LineError` at bad JSON, at an
/// object of over `max_bytes`, and in place of any other `std::runtime_error` from `use`.
void for_each_object(LineReader& lines, std::size_t max_bytes,
                     const std::function<void(const Json& object, std::size_t line)>& use);

}  // namespace latchbus::tools::cli
