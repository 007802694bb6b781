#include "import/csv_rows.hpp"

#include <algorithm>

#include "common/quantities.hpp"
#include "input.hpp"

namespace latchbus::tools::cli {

std::size_t Row::width() const {
  std::size_t count = cells.size();
  while (count > 0 && cells[count - 1].empty()) --count;
  return count;
}

bool RowSplitter::add_line(std::string_view line, std::size_t number) {
  if (open_quote_line_ == 0) {
    row_.line = number;
    row_.cells.clear();
    row_bytes_ = 0;
  } else if (row_bytes_ > kMaxRowBytes) {
    throw LineError(path_, open_quote_line_,
                    "a quote opens here and is not closed within " + size_text(kMaxRowBytes));
  } else {
    row_.cells.back() += '\n';
  }
  row_bytes_ += line.size() + 1;

  for (std::string_view rest = line;; rest.remove_prefix(1)) {
    if (open_quote_line_ == 0) {
      skip_blanks(rest);
      row_.cells.emplace_back();
      if (rest.starts_with('"')) {
        open_quote_line_ = number;
        rest.remove_prefix(1);
      }
    }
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
      const std::size_t end = std::min(rest.find(delimiter_), rest.size());
      row_.cells.back() = trimmed(rest.substr(0, end));
      rest.remove_prefix(end);
    }
    if (rest.empty()) return true;
  }
}

void RowSplitter::finish() const {
  if (open_quote_line_ == 0) return;
  throw LineError(path_, open_quote_line_, "a quote opens here and is never closed");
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
