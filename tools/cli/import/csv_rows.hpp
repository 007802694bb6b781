// Splits lines into rows of cells, by RFC 4180 with any delimiter, and joins them again. Blanks
// around a cell are dropped, and a quote inside an unquoted cell is an ordinary character.
//
// libcsv cannot do this. It either refuses `5" disk` or lets a stray quote swallow the rows below,
// and it either forgets a cell's blanks or misreads `a, "b,c"`.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace latchbus::tools::cli {

/// Without a limit, one stray quote would make a cell of the rest of the file.
inline constexpr std::size_t kMaxRowBytes = std::size_t{16} << 20;
inline constexpr std::size_t kMaxRowCells = 1'000'000;

struct Row {
  std::size_t line = 0;  ///< Where it starts.
  std::size_t last_line = 0;
  std::vector<std::string> cells;
  std::map<std::size_t, std::string> padded;  ///< By position, the cells that had blanks dropped.

  /// The number of cells, less any empty ones at the end. 0 for a blank row.
  [[nodiscard]] std::size_t width() const;
  [[nodiscard]] const std::string& with_blanks(std::size_t index) const;
};

/// A row with commas between, and with no line break at its end.
std::string join_cells(const std::vector<std::string>& cells);

class RowSplitter {
 public:
  RowSplitter(std::string path, char delimiter) : path_(std::move(path)), delimiter_(delimiter) {}

  /// Takes a line, and returns whether it ends a row. Inside quotes, the `separator` that came
  /// before the line is part of the cell. Throws `LineError`.
  bool add_line(std::string_view line, std::size_t number, std::string_view separator);
  /// Throws `LineError` if the input ends inside quotes.
  void finish() const;

  [[nodiscard]] const Row& row() const { return row_; }

 private:
  void start_cell(std::string_view& rest, std::size_t number);
  void skip_blanks(std::string_view& rest) const;
  void take_quoted(std::string_view& rest);
  void take_unquoted(std::string_view& rest);

  std::string path_;
  char delimiter_;
  Row row_;
  std::size_t row_bytes_ = 0;
  std::size_t open_quote_line_ = 0;  ///< 0 outside quotes.
};

}  // namespace latchbus::tools::cli
