#include "import/csv_table.hpp"

#include <algorithm>
#include <array>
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
    Column& column = columns_[column_called(name)];
    column.must_be_text = column.keeps_blanks = true;
  }
  for (const std::string& name : options.number_columns) {
    Column& column = columns_[column_called(name)];
    if (column.must_be_text) {
      throw std::invalid_argument("both --text and --number name the column " + quote(name));
    }
    column.must_be_number = true;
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

const std::string& CsvTable::text_at(const Row& row, std::size_t index) const {
  return columns_[index].keeps_blanks ? row.with_blanks(index) : row.cells[index];
}

Cell CsvTable::read_cell(const std::string& text) const {
  Cell cell(text);
  if (!cell.is_number()) return cell;
  if (options_.decimal_mark) {
    cell.with_point = cell.with_comma =
        options_.decimal_mark == '.' ? cell.with_point : cell.with_comma;
    if (!cell.with_point) cell.kind = Cell::Kind::sequence;
  } else if (header_.delimiter == ',' && cell.with_point && text.find('.') != std::string::npos) {
    cell.with_comma.reset();  // Between commas, nobody means 1250 by 1.250.
  }
  return cell;
}

CsvTable::Doubt CsvTable::doubt_about(const Cell& cell, const std::string& text) const {
  if (cell.kind == Cell::Kind::sequence) return kSequence;
  if (!cell.is_number()) return kNoDoubt;
  if (cell.could_be_code) return kCode;
  const bool has_only_a_comma = !cell.with_point && text.find('.') == std::string::npos;
  return header_.delimiter == ',' && has_only_a_comma ? kList : kNoDoubt;
}

void CsvTable::observe(const Row& row) {
  for (std::size_t index = 0; index < columns_.size(); ++index) {
    Column& column = columns_[index];
    if (column.must_be_text) continue;
    const std::string& text = row.cells[index];
    const Cell cell = read_cell(text);
    column.must_be_text = cell.kind == Cell::Kind::identifier && !column.must_be_number;
    if (cell.kind == Cell::Kind::text) ++column.texts;
    if (cell.with_point || cell.with_comma) ++column.others;
    const Doubt doubt = doubt_about(cell, text);
    column.doubts |= doubt;
    if (!cell.is_number() || column.is_open(doubt)) continue;
    // No code has a fraction or a sign, and no list is written as 1.234,5.
    if (text.find_first_of(".,+-") != std::string::npos) column.settled |= kCode;
    if (!cell.with_point) column.settled |= kList;
    if (!column.decimal && cell.with_point.has_value() != cell.with_comma.has_value()) {
      column.decimal = {cell.with_point ? '.' : ',', row.line, text};
    }
  }
}

void CsvTable::survey(const std::function<void()>& on_row) {
  lines_.rewind();
  try {
    for_each_row(lines_, header_, [&](const Row& row) {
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
}

std::string CsvTable::choose_reading(Column& column, const Cell& cell, std::size_t line,
                                     const std::string& text) const {
  if (cell.with_point == cell.with_comma) return *cell.with_point;
  const auto refuse = [&](const std::string& fault) {
    throw LineError(lines_.path(), line,
                    shown(text) + fault +
                        ". Say which with --decimal point or --decimal comma, or keep a column as "
                        "it is with --text COLUMN");
  };
  if (!column.decimal) {
    if (cell.with_point && cell.with_comma) {
      refuse(" could be " + *cell.with_point + " or " + *cell.with_comma);
    }
    column.decimal = {cell.with_point ? '.' : ',', line, text};
  }
  const auto& reading = column.decimal->mark == '.' ? cell.with_point : cell.with_comma;
  if (!reading) {
    refuse(" needs a decimal " + mark_name(cell.with_point ? '.' : ',') + ", and " +
           shown(column.decimal->text) + " on line " + std::to_string(column.decimal->line) +
           " a " + mark_name(column.decimal->mark));
  }
  return *reading;
}

std::optional<std::string> CsvTable::convert(const Row& row, std::size_t index) {
  Column& column = columns_[index];
  const std::string& text = row.cells[index];
  if (column.is_text()) return std::nullopt;
  const Cell cell = read_cell(text);
  if (cell.kind == Cell::Kind::absent) {
    // Only among numbers is NA no value. Elsewhere it may be Namibia.
    return text.empty() || column.others > 0 ? std::optional<std::string>("null") : std::nullopt;
  }
  if (!cell.with_point && !cell.with_comma) return std::nullopt;
  // In a pipe, a cell may raise a doubt after its column was judged.
  if (column.is_open(doubt_about(cell, text))) return std::nullopt;
  return choose_reading(column, cell, row.line, text);
}

/// It must both say so and add up, since a row of data may be called Total too.
bool CsvTable::is_total(const Row& row,
                        const std::vector<std::optional<std::string>>& values) const {
  constexpr std::array<std::string_view, 4> kLabels{"total", "totals", "grand total", "sum"};
  std::string label = lower_case(*std::ranges::find_if_not(row.cells, &std::string::empty));
  if (label.ends_with(':')) label.pop_back();
  if (std::ranges::find(kLabels, label) == kLabels.end()) return false;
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
  const Cell cell = read_cell(text);
  if (const Doubt doubt = doubt_about(cell, text); column.is_open(doubt)) {
    column.was_remarked_on = true;
    const char* const other = doubt == kCode ? "a code" : "a list";
    visitor.note(line,
                 "kept " + (column.is_text() ? "the column " + shown(column.name) : "a cell") +
                     " as text, since " + shown(text) +
                     (doubt == kSequence ? " is no number" : std::string(" could be ") + other) +
                     ". To read numbers there, add --number " + shown(column.name));
    return;
  }
  if (column.is_open(column.doubts) || (column.is_text() && !cell.is_number())) return;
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
    const std::string& text = text_at(row, index);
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
      return is_respelled ? *values[index] : text_at(row, index);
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
  for_each_row(lines_, header_, [&](const Row& row) {
    take_row(row, rows++, visitor);
    return true;
  });
}

}  // namespace latchbus::tools::cli
