// Finds a table's delimiter and its header, which may have a title or other remarks above it.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "import/csv_rows.hpp"
#include "line_reader.hpp"

namespace latchbus::tools::cli {

struct Header {
  char delimiter = ',';
  Row row;
  bool has_text_above = false;
};

/// The header is a row near the top that names all of `needed`, in any letter case. Throws
/// `LineError` if there is none, or if two delimiters suit it equally. Empty if all lines are
/// blank.
std::optional<Header> find_header(LineReader& lines, const std::vector<std::string>& needed,
                                  std::optional<char> delimiter);

/// Gives each row of data below the header, until `use` returns false. Throws `LineError` at a row
/// that has too few or too many cells.
void for_each_row(LineReader& lines, const Header& header,
                  const std::function<bool(const Row&)>& use);

/// The position of a name among the header's, as it is spelled or else in another letter case.
std::optional<std::size_t> find_column(const Row& header, const std::string& name);

}  // namespace latchbus::tools::cli
