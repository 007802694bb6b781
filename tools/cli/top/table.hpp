// Lays text out in columns, measured as a terminal shows it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace latchbus::tools::cli {

struct Table {
  enum class Align : std::uint8_t { left, right };
  struct Column {
    std::string heading;
    Align align = Align::left;
  };

  std::vector<Column> columns;
  /// The cells must be safe to print.
  std::vector<std::vector<std::string>> rows{};
};

/// The headings and then each row, none wider than `width`. A long cell ends in `~`.
std::vector<std::string> lines_of(const Table& table, std::size_t width);

/// As much of the text as fits.
std::string clipped(std::string_view text, std::size_t width);

}  // namespace latchbus::tools::cli
