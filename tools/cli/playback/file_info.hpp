// What `play --info` prints.
#pragma once

#include "mcap/reader.hpp"
#include "output.hpp"

namespace latchbus::tools::cli {

void print_file_info(const mcap::Reader& file, bool as_json, Output& output);

}  // namespace latchbus::tools::cli
