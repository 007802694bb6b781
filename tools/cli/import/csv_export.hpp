// A bus as a table, and back. A row has a key, a cell for each member of an object or field of a
// struct, or else the whole value in one cell, and last the form, which says how to read the rest.
//
// Text that a spreadsheet would run as a formula, or that a reader would take for something other
// than text, gets an apostrophe in front. So does text that starts with one.
#pragma once

#include <optional>
#include <string_view>

#include <latchbus/bus.hpp>

#include "import/csv_header.hpp"
#include "import/entry.hpp"
#include "line_reader.hpp"
#include "output.hpp"

namespace latchbus::tools::cli {

void write_exported_table(const Bus& bus, std::string_view pattern, Output& output);

/// Whether `write_exported_table` wrote this header.
bool is_exported_table(const Header& header);

/// Throws `LineError` at the first row that it cannot take.
void read_exported_table(LineReader& lines, const Header& header, std::optional<char> decimal_mark,
                         const EntryVisitor& visitor);

}  // namespace latchbus::tools::cli
