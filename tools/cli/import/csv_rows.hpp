// Splits lines into rows of cells, by RFC 4180 with any delimiter. Blanks around a cell are
// dropped, and a quote inside an unquoted cell is an ordinary character.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace latchbus::tools::cli {

/// Without a limit, one stray quote would make a cell of the rest of the file.
inline constexpr std::size_t kMaxRowBytes = std::size_t{16} << 20;

struct Row {
  std::size_t line = 0;  ///< Where it starts.
  std::vector<std::string> cells;

  /// The number of cells, less any empty ones at the end. 0 for a blank row.
  [[nodiscard]] std::size_t width() const;
};

class RowSplitter {
 public:
  RowSplitter(std::string path, char delimiter) : path_(std::move(path)), delimiter_(delimiter) {}

  /// Takes a line, and returns whether it ends a row. Throws `LineError`.
  bool add_line(std::string_view line, std::size_t number);
  /// Throws `LineError` if the input ends inside quotes.
  void finish() const;

  [[nodiscard]] const Row& row() const { return row_; }

 private:
  void skip_blanks(std::string_view& rest) const;
  void take_quoted(std::string_view& rest);

  std::string path_;
  char delimiter_;
  Row row_;
  std::size_t row_bytes_ = 0;
  std::size_t open_quote_line_ = 0;  ///< 0 outside quotes.
};

}  // namespace latchbus::tools::cli
