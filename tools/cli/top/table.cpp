#include "top/table.hpp"

#include <algorithm>
#include <cwchar>
#include <limits>
#include <numeric>

#include "common/unicode.hpp"

namespace latchbus::tools::cli {
namespace {

constexpr std::size_t kGap = 2;
constexpr std::size_t kLeastWidth = 12;

struct Extent {
  std::size_t bytes = 0;
  std::size_t width = 0;
};

Extent extent_within(std::string_view text, std::size_t limit) {
  Extent extent;
  while (const std::optional<Character> character = first_character(text.substr(extent.bytes))) {
    const int known = wcwidth(static_cast<wchar_t>(character->code));
    const std::size_t width = known < 0 ? 1 : static_cast<std::size_t>(known);
    if (width > limit - extent.width) break;
    extent.bytes += character->size;
    extent.width += width;
  }
  return extent;
}

std::size_t width_of(std::string_view text) {
  return extent_within(text, std::numeric_limits<std::size_t>::max()).width;
}

/// Takes from the widest column until all fit, or none can spare more.
std::vector<std::size_t> column_widths(const std::vector<std::vector<std::string>>& rows,
                                       std::size_t room) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const std::vector<std::string>& row : rows) {
    for (std::size_t index = 0; index < widths.size(); ++index) {
      widths[index] = std::max(widths[index], width_of(row[index]));
    }
  }
  std::size_t total = std::accumulate(widths.begin(), widths.end(), kGap * (widths.size() - 1));
  for (; total > room; --total) {
    std::size_t& widest = *std::ranges::max_element(widths);
    if (widest <= kLeastWidth) break;
    --widest;
  }
  return widths;
}

}  // namespace

std::string clipped(std::string_view text, std::size_t width) {
  if (extent_within(text, width).bytes == text.size()) return std::string(text);
  if (width == 0) return "";
  return std::string(text.substr(0, extent_within(text, width - 1).bytes)) + '~';
}

std::vector<std::string> lines_of(const Table& table, std::size_t width) {
  std::vector<std::vector<std::string>> rows(1);
  for (const Table::Column& column : table.columns) rows.front().push_back(column.heading);
  rows.insert(rows.end(), table.rows.begin(), table.rows.end());
  const std::vector<std::size_t> widths = column_widths(rows, width);

  std::vector<std::string> lines;
  lines.reserve(rows.size());
  for (const std::vector<std::string>& row : rows) {
    std::string line;
    for (std::size_t index = 0; index < row.size(); ++index) {
      const std::string cell = clipped(row[index], widths[index]);
      const std::size_t padding = widths[index] - width_of(cell);
      const std::size_t before = table.columns[index].align == Table::Align::right ? padding : 0;
      line.append(before, ' ').append(cell).append(padding - before + kGap, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    lines.push_back(clipped(line, width));
  }
  return lines;
}

}  // namespace latchbus::tools::cli
