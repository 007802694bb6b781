#include "import/csv_rows.hpp"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <algorithm>

#include "common/quantities.hpp"
#include "input.hpp"

namespace latchbus::tools::cli {

std::size_t Row::width() const {
  std::size_t count = cells.size();
  while (count > 0 && cells[count - 1].empty()) --count;
  return count;
}

const std::string& Row::with_blanks(std::size_t index) const {
  const auto found = padded.find(index);
  return found != padded.end() ? found->second : cells[index];
}

std::string join_cells(const std::vector<std::string>& cells) {
  return absl::StrJoin(cells, ",", [](std::string* row, const std::string& cell) {
    // Other delimiters are quoted too, for readers that guess which one is meant.
    const bool is_plain = cell.find_first_of(",;|\t\"\r\n") == std::string::npos &&
                          trimmed(cell) == cell && !cell.starts_with("\uFEFF");
    *row += is_plain ? cell : '"' + absl::StrReplaceAll(cell, {{"\"", "\"\""}}) + '"';
  });
}

bool RowSplitter::add_line(std::string_view line, std::size_t number, std::string_view separator) {
  if (open_quote_line_ == 0) {
    row_.line = number;
    row_.cells.clear();
    row_.padded.clear();
    row_bytes_ = line.size();
  } else if (row_bytes_ += separator.size() + line.size(); row_bytes_ > kMaxRowBytes) {
    throw LineError(path_, open_quote_line_,
                    "a quote opens here and is not closed within " + size_text(kMaxRowBytes));
  } else {
    row_.cells.back() += separator;
  }

  row_.last_line = number;
  for (std::string_view rest = line;; rest.remove_prefix(1)) {
    if (open_quote_line_ == 0) start_cell(rest, number);
    if (const std::size_t opened = open_quote_line_; opened != 0) {
      take_quoted(rest);
      if (open_quote_line_ != 0) return false;
      skip_blanks(rest);
      if (!rest.empty() && rest.front() != delimiter_) {
        throw LineError(path_, opened,
                        "the quoted cell in column " + std::to_string(row_.cells.size()) +
                            " has text after its closing quote" +
                            (opened == number ? "" : ", on line " + std::to_string(number)) +
                            R"(. Close each quote, and write "" for one inside a cell)");
      }
    } else {
      take_unquoted(rest);
    }
    if (rest.empty()) return true;
  }
}

void RowSplitter::finish() const {
  if (open_quote_line_ == 0) return;
  throw LineError(path_, open_quote_line_, "a quote opens here and is never closed");
}

void RowSplitter::start_cell(std::string_view& rest, std::size_t number) {
  if (row_.cells.size() == kMaxRowCells) {
    throw LineError(path_, row_.line,
                    "the row is over the limit of " + std::to_string(kMaxRowCells) + " cells");
  }
  row_.cells.emplace_back();
  std::string_view start = rest;
  skip_blanks(start);
  if (!start.starts_with('"')) return;
  open_quote_line_ = number;
  rest = start.substr(1);
}

void RowSplitter::take_unquoted(std::string_view& rest) {
  const std::string_view written = rest.substr(0, rest.find(delimiter_));
  row_.cells.back() = trimmed(written);
  if (row_.cells.back().size() < written.size()) row_.padded[row_.cells.size() - 1] = written;
  rest.remove_prefix(written.size());
}

void RowSplitter::skip_blanks(std::string_view& rest) const {
  while ((rest.starts_with(' ') || rest.starts_with('\t')) && rest.front() != delimiter_) {
    rest.remove_prefix(1);
  }
}

void RowSplitter::take_quoted(std::string_view& rest) {
  std::string& cell = row_.cells.back();
  for (;;) {
    const std::size_t end = rest.find('"');
    cell += rest.substr(0, end);
    if (end == std::string_view::npos) return;
    rest.remove_prefix(end + 1);
    if (!rest.starts_with('"')) break;
    cell += '"';
    rest.remove_prefix(1);
  }
  open_quote_line_ = 0;
}

}  // namespace latchbus::tools::cli
