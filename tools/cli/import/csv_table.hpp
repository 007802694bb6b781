// Turns a table's rows into JSON objects. Which columns are text, and whether the decimal mark is a
// point or a comma, is settled first, from all of a file or the start of a pipe.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "import/cell.hpp"
#include "import/csv_header.hpp"
#include "import/entry.hpp"
#include "import/key_template.hpp"
#include "import/options.hpp"
#include "line_reader.hpp"

namespace latchbus::tools::cli {

/// Faults are `LineError`s.
class CsvTable {
 public:
  CsvTable(LineReader& lines, Header header, const KeyTemplate& keys, const ImportOptions& options);

  /// Looks through the rows, calling `on_row` for each. Call it once, before `read`.
  void survey(const std::function<void()>& on_row);
  void read(const EntryVisitor& visitor);

 private:
  /// A number that can be read with only one of the decimal marks.
  struct Evidence {
    char mark;
    std::size_t line;
    std::string text;
  };

  struct Column {
    std::string name;
    bool is_named = true;
    bool must_be_text = false;
    std::size_t texts = 0;
    std::size_t others = 0;  ///< Numbers and truth values.
    std::optional<Evidence> evidence{};
    // For one call of `read`.
    double sum = 0;
    bool was_remarked_on = false;

    [[nodiscard]] bool is_text() const { return must_be_text || texts > others; }
  };

  void name_columns();
  [[nodiscard]] std::size_t column_called(const std::string& name) const;
  /// Gives each row of data, until `use` returns false.
  void for_each_row(const std::function<bool(const Row&)>& use);
  [[nodiscard]] bool repeats_header(const Row& row) const;
  void require_width(const Row& row) const;

  [[nodiscard]] Cell read_cell(const std::string& text) const;
  void observe(const Row& row);
  /// The cell as JSON, or empty if it stays text.
  std::optional<std::string> convert(const Row& row, std::size_t index);
  std::string choose_reading(const Cell& cell, std::size_t line, const std::string& text);
  void remark_on_text(Column& column, std::size_t line, const std::string& text,
                      const EntryVisitor& visitor) const;
  void take_row(const Row& row, std::size_t rows_above, const EntryVisitor& visitor);
  [[nodiscard]] bool is_total(const Row& row,
                              const std::vector<std::optional<std::string>>& values) const;

  LineReader& lines_;
  Header header_;
  const KeyTemplate& keys_;
  const ImportOptions& options_;
  std::vector<Column> columns_;
  std::vector<std::size_t> key_columns_;
  std::optional<Evidence> decimal_;
};

}  // namespace latchbus::tools::cli
