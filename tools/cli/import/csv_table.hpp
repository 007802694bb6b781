// Turns a table's rows into JSON objects. Each column is judged by its own cells alone: whether it
// is text, and whether its decimal mark is a point or a comma. That is settled first, from all of a
// file or the start of a pipe.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <latchbus/key_template.hpp>

#include "import/cell.hpp"
#include "import/csv_header.hpp"
#include "import/entry.hpp"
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

  /// What a cell that looks like a number could be instead. Each is a bit.
  enum Doubt : std::uint8_t {
    kNoDoubt = 0,
    kList = 1,      ///< `2,2` in a file that has commas between its cells.
    kCode = 2,      ///< `92343E102`.
    kSequence = 4,  ///< `1,2,3` or `1.2.3`, which makes `1,2` or `1.2` one too.
  };

  struct Column {
    std::string name;
    bool is_named = true;
    bool keeps_blanks = false;
    bool must_be_text = false;
    bool must_be_number = false;
    std::size_t texts = 0;
    std::size_t others = 0;  ///< Numbers and truth values.
    unsigned doubts = 0;
    unsigned settled = 0;  ///< The doubts that other cells of the column answer.
    std::optional<Evidence> decimal{};
    // For one call of `read`.
    double sum = 0;
    bool was_remarked_on = false;

    [[nodiscard]] bool is_open(unsigned doubt) const {
      return !must_be_number && (doubt & ~settled) != 0;
    }
    [[nodiscard]] bool is_text() const {
      return !must_be_number && (must_be_text || texts > others || is_open(doubts));
    }
  };

  void name_columns();
  [[nodiscard]] std::size_t column_called(const std::string& name) const;

  [[nodiscard]] const std::string& text_at(const Row& row, std::size_t index) const;
  [[nodiscard]] Cell read_cell(const std::string& text) const;
  [[nodiscard]] Doubt doubt_about(const Cell& cell, const std::string& text) const;
  void observe(const Row& row);
  /// The cell as JSON, or empty if it stays text.
  std::optional<std::string> convert(const Row& row, std::size_t index);
  std::string choose_reading(Column& column, const Cell& cell, std::size_t line,
                             const std::string& text) const;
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
};

}  // namespace latchbus::tools::cli
