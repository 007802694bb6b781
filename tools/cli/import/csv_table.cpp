#include "import/csv_table.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>
#include <utility>

#include "common/json_object.hpp"
#include "common/text.hpp"
#include "common/unicode.hpp"

namespace latchbus::tools::cli {
namespace {

std::string shown(std::string_view text) {
  constexpr std::size_t kMaxShown = 40;
  return quote(shortened(text, kMaxShown));
}

std::string mark_name(char mark) { return mark == '.' ? "point" : "comma"; }

/// 0 for anything but a number.
double number_in(const std::optional<std::string>& json) {
  double number = 0;
  if (json) std::from_chars(json->data(), json->data() + json->size(), number);
  return number;
}

}  // namespace

CsvTable::CsvTable(LineReader& lines, Header header, const KeyTemplate& keys,
                   const ImportOptions& options)
    : lines_(lines), header_(std::move(header)), keys_(keys), options_(options) {
  name_columns();
  for (const std::string& name : keys.fields()) key_columns_.push_back(column_called(name));
  for (const std::string& name : options.text_columns) {
    columns_[column_called(name)].must_be_text = true;
  }
}

void CsvTable::name_columns() {
  std::set<std::string> names;
  for (std::size_t index = 0; index < header_.row.width(); ++index) {
    const std::string_view written = trimmed(header_.row.cells[index]);
    std::string name = options_.keep_case ? std::string(written) : lower_case(written);
    if (written.empty()) name = "column" + std::to_string(index + 1);
    if (!names.insert(name).second) {
      throw LineError(lines_.path(), header_.row.line,
                      "two columns are called " + shown(name) +
                          ". Rename one, or if only their letter case differs, add --keep-case");
    }
    columns_.push_back({.name = name, .is_named = !written.empty()});
  }
}

std::size_t CsvTable::column_called(const std::string& name) const {
  const std::optional<std::size_t> index = find_column(header_.row, name);
  if (index && *index < columns_.size()) return *index;
  throw LineError(lines_.path(), header_.row.line, "there is no column " + quote(name));
}

void CsvTable::for_each_row(const std::function<bool(const Row&)>& use) {
  RowSplitter splitter(lines_.path(), header_.delimiter);
  for (std::string line; lines_.next(line);) {
    if (lines_.number() < header_.row.line || !splitter.add_line(line, lines_.number())) continue;
    const Row& row = splitter.row();
    if (row.line == header_.row.line || row.width() == 0 || repeats_header(row)) continue;
    require_width(row);
    if (!use(row)) return;
  }
  splitter.finish();
}

/// As in files that were joined. With one column, such a row could well be data.
bool CsvTable::repeats_header(const Row& row) const {
  return columns_.size() > 1 && row.cells == header_.row.cells;
}

void CsvTable::require_width(const Row& row) const {
  const bool is_short = row.cells.size() < columns_.size();
  if (!is_short && row.width() <= columns_.size()) return;
  throw LineError(
      lines_.path(), row.line,
      "the row has " + counted(is_short ? row.cells.size() : row.width(), "cell") +
          ", and the header on line " + std::to_string(header_.row.line) + " has " +
          std::to_string(columns_.size()) +
          (is_short ? ""
                    : ". Put quotes around a cell that holds " + quote({&header_.delimiter, 1})));
}

Cell CsvTable::read_cell(const std::string& text) const {
  Cell cell(text);
  if (!cell.is_number()) return cell;
  if (options_.decimal_mark) {
    cell.with_point = cell.with_comma =
        options_.decimal_mark == '.' ? cell.with_point : cell.with_comma;
    if (!cell.with_point) cell.kind = Cell::Kind::text;
  } else if (header_.delimiter == ',' && cell.with_point && text.find('.') != std::string::npos) {
    cell.with_comma.reset();  // Between commas, nobody means 1250 by 1.250.
  }
  return cell;
}

void CsvTable::observe(const Row& row) {
  for (std::size_t index = 0; index < columns_.size(); ++index) {
    Column& column = columns_[index];
    if (column.must_be_text) continue;
    const Cell cell = read_cell(row.cells[index]);
    column.must_be_text = cell.kind == Cell::Kind::identifier;
    if (cell.kind == Cell::Kind::text) ++column.texts;
    if (cell.with_point || cell.with_comma) ++column.others;
    if (!column.evidence && cell.with_point.has_value() != cell.with_comma.has_value()) {
      column.evidence = {cell.with_point ? '.' : ',', row.line, row.cells[index]};
    }
  }
}

void CsvTable::survey(const std::function<void()>& on_row) {
  lines_.rewind();
  try {
    for_each_row([&](const Row& row) {
      observe(row);
      on_row();
      return !lines_.has_looked_far_enough();
    });
  } catch (const LineError&) {
    // A pipe's good rows are imported first, and then this line is met again.
    if (lines_.is_file()) throw;
  }
  // Keys are names, so among INTC and AMD, 7203 is a name too.
  for (const std::size_t index : key_columns_) {
    if (columns_[index].texts > 0) columns_[index].must_be_text = true;
  }
  for (const Column& column : columns_) {
    if (column.is_text() || !column.evidence) continue;
    if (!decimal_ || column.evidence->line < decimal_->line) decimal_ = column.evidence;
  }
}

std::string CsvTable::choose_reading(const Cell& cell, std::size_t line, const std::string& text) {
  if (cell.with_point == cell.with_comma) return *cell.with_point;
  const auto refuse = [&](const std::string& fault) {
    throw LineError(lines_.path(), line,
                    shown(text) + fault +
                        ". Say which with --decimal point or --decimal comma, or keep a column as "
                        "it is with --text COLUMN");
  };
  if (!decimal_) {
    if (cell.with_point && cell.with_comma) {
      refuse(" could be " + *cell.with_point + " or " + *cell.with_comma);
    }
    decimal_ = {cell.with_point ? '.' : ',', line, text};
  }
  const auto& reading = decimal_->mark == '.' ? cell.with_point : cell.with_comma;
  if (!reading) {
    refuse(" needs a decimal " + mark_name(cell.with_point ? '.' : ',') + ", and " +
           shown(decimal_->text) + " on line " + std::to_string(decimal_->line) + " a " +
           mark_name(decimal_->mark));
  }
  return *reading;
}

std::optional<std::string> CsvTable::convert(const Row& row, std::size_t index) {
  const Column& column = columns_[index];
  const std::string& text = row.cells[index];
  if (column.is_text()) return std::nullopt;
  const Cell cell = read_cell(text);
  if (cell.kind == Cell::Kind::absent) {
    // Only among numbers is NA no value. Elsewhere it may be Namibia.
    return text.empty() || column.others > 0 ? std::optional<std::string>("null") : std::nullopt;
  }
  if (!cell.with_point && !cell.with_comma) return std::nullopt;
  return choose_reading(cell, row.line, text);
}

/// It must both say so and add up, since a row of data may be called Total too.
bool CsvTable::is_total(const Row& row,
                        const std::vector<std::optional<std::string>>& values) const {
  const std::string label = lower_case(*std::ranges::find_if_not(row.cells, &std::string::empty));
  if (!label.starts_with("total") && label != "grand total" && label != "sum") return false;
  bool adds_up = false;
  for (std::size_t index = 0; index < columns_.size(); ++index) {
    constexpr double kRounding = 1e-9;
    const double sum = columns_[index].sum;
    const double stated = number_in(values[index]);
    if (stated == 0) continue;
    if (std::abs(stated - sum) > kRounding * std::abs(sum)) return false;
    adds_up = true;
  }
  return adds_up;
}

/// A column that mixes numbers and text may not be what the user thinks it is.
void CsvTable::remark_on_text(Column& column, std::size_t line, const std::string& text,
                              const EntryVisitor& visitor) const {
  if (column.must_be_text || column.others == 0) return;
  if (column.is_text() && !read_cell(text).is_number()) return;
  column.was_remarked_on = true;
  visitor.note(line, "kept " + shown(text) + " as text, " + (column.is_text() ? "like" : "unlike") +
                         " most of the column " + shown(column.name));
}

void CsvTable::take_row(const Row& row, std::size_t rows_above, const EntryVisitor& visitor) {
  std::vector<std::optional<std::string>> values(columns_.size());
  for (std::size_t index = 0; index < values.size(); ++index) values[index] = convert(row, index);
  if (rows_above > 1 && is_total(row, values)) {
    visitor.note(row.line, "left out the row of totals");
    return;
  }

  JsonObject object;
  for (std::size_t index = 0; index < values.size(); ++index) {
    Column& column = columns_[index];
    const std::string& text = row.cells[index];
    if (!column.is_named && text.empty()) continue;
    object.json(column.name, values[index] ? *values[index] : quote(text));
    column.sum += number_in(values[index]);
    if (!values[index] && !column.was_remarked_on) remark_on_text(column, row.line, text, visitor);
  }

  Entry entry{row.line, "", object.str()};
  try {
    entry.key = keys_.fill([&](std::size_t position) {
      const std::size_t index = key_columns_[position];
      const bool is_respelled = values[index] && values[index] != "null";
      return is_respelled ? *values[index] : row.cells[index];
    });
  } catch (const std::runtime_error& error) {
    throw LineError(lines_.path(), row.line, error.what());
  }
  visitor.take(entry);
}

void CsvTable::read(const EntryVisitor& visitor) {
  for (Column& column : columns_) {
    column.sum = 0;
    column.was_remarked_on = false;
  }
  if (header_.has_text_above) {
    visitor.note(header_.row.line, "took this as the header, and left out what is above it");
  }
  std::size_t rows = 0;
  for_each_row([&](const Row& row) {
    take_row(row, rows++, visitor);
    return true;
  });
}

}  // namespace latchbus::tools::cli
