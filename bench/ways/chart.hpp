// Draws the ways rows for the manual.
#pragma once

#include <filesystem>

#include "support/rows.hpp"

namespace bench {

/// Writes an SVG file. Throws, and leaves the file alone, unless all of those rows were measured.
void write_ways_chart(const Rows& rows, const std::filesystem::path& path);

}  // namespace bench
