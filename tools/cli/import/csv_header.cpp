#include "import/csv_header.hpp"

#include <algorithm>
#include <span>
#include <tuple>
#include <utility>

#include "common/json_object.hpp"
#include "common/text.hpp"
#include "common/unicode.hpp"
#include "import/cell.hpp"

namespace latchbus::tools::cli {
namespace {

constexpr std::string_view kDelimiters = ",;\t|";
constexpr std::size_t kSampleLines = 200;
constexpr std::size_t kSampleBytes = std::size_t{1} << 20;

struct Line {
  std::size_t number;
  std::string text;
  std::string separator;
};

/// The first lines that are not blank.
std::vector<Line> read_sample(LineReader& lines) {
  std::vector<Line> sample;
  std::size_t bytes = 0;
  try {
    for (std::string text; sample.size() < kSampleLines && lines.next(text, kMaxRowBytes);) {
      bytes += text.size();
      if (!trimmed(text).empty()) sample.push_back({lines.number(), text, lines.separator()});
      if (sample.size() >= 2 && (bytes > kSampleBytes || lines.has_looked_far_enough())) break;
    }
  } catch (const LineError&) {
    // A pipe's good rows are imported first, and then this line is met again.
    if (lines.is_file() || sample.size() < 2) throw;
  }
  return sample;
}

/// Excel reads and writes a first line such as `sep=;`.
std::optional<char> declared_delimiter(std::string_view line) {
  if (line.starts_with('"')) line.remove_prefix(1);
  if (line.size() < 5 || lower_case(line.substr(0, 4)) != "sep=") return std::nullopt;
  return line[4];
}

std::vector<Row> rows_of(const std::vector<Line>& sample, char delimiter) {
  std::vector<Row> rows;
  RowSplitter splitter("", delimiter);
  for (const Line& line : sample) {
    try {
      if (splitter.add_line(line.text, line.number, line.separator) && splitter.row().width() > 0) {
        rows.push_back(splitter.row());
      }
    } catch (const LineError&) {
      splitter = RowSplitter("", delimiter);  // A title, a later fault, or the wrong delimiter.
    }
  }
  return rows;
}

bool could_be_header(const Row& row, const std::vector<std::string>& needed) {
  if (needed.empty()) {
    return std::ranges::none_of(row.cells, [](const auto& cell) { return Cell(cell).is_number(); });
  }
  return std::ranges::all_of(
      needed, [&](const std::string& name) { return find_column(row, name).has_value(); });
}

/// A title is narrower than most of the rows below it.
bool covers(const Row& header, std::span<const Row> below) {
  const auto wider =
      std::ranges::count_if(below, [&](const Row& row) { return row.width() > header.width(); });
  return wider == 0 || 2 * static_cast<std::size_t>(wider) < below.size();
}

struct Candidate {
  Header header;
  /// The first and last line of each row that is as wide as the header.
  std::vector<std::pair<std::size_t, std::size_t>> agreeing_rows{};

  [[nodiscard]] auto merit() const {
    return std::tuple(header.row.width() > 1, agreeing_rows.size(), header.row.width());
  }
  [[nodiscard]] bool has_inside_a_cell(std::size_t line) const {
    return header.row.width() > 1 && std::ranges::any_of(agreeing_rows, [&](const auto& lines) {
             return line > lines.first && line <= lines.second;
           });
  }
};

std::optional<Candidate> candidate_in(const std::vector<Row>& rows, char delimiter,
                                      const std::vector<std::string>& needed) {
  std::optional<Candidate> found;
  for (auto row = rows.begin(); row != rows.end(); ++row) {
    if (!could_be_header(*row, needed)) continue;
    const std::span<const Row> below(row + 1, rows.end());
    const bool fits = covers(*row, below);
    // One that does not fit is kept for want of a better, so that the fault is found in its rows.
    if (fits || !found) {
      found = Candidate{{delimiter, *row, row != rows.begin()}};
      for (const Row& each : below) {
        if (each.cells.size() != row->cells.size()) continue;
        found->agreeing_rows.emplace_back(each.line, each.last_line);
      }
    }
    if (fits) break;
  }
  return found;
}

std::optional<Header> best_header(const std::string& path, const std::vector<Line>& sample,
                                  std::string_view delimiters,
                                  const std::vector<std::string>& needed) {
  std::vector<Candidate> found;
  for (const char delimiter : delimiters) {
    if (auto candidate = candidate_in(rows_of(sample, delimiter), delimiter, needed)) {
      found.push_back(*std::move(candidate));
    }
  }
  // What looks like a header may be a line of a quoted cell, in a table with another delimiter.
  std::erase_if(found, [all = found](const Candidate& each) {
    return std::ranges::any_of(
        all, [&](const Candidate& other) { return other.has_inside_a_cell(each.header.row.line); });
  });
  if (found.empty()) return std::nullopt;
  std::ranges::stable_sort(found, std::greater(), &Candidate::merit);
  const Header& best = found.front().header;
  if (found.size() > 1 && best.row.width() > 1 && found[0].merit() == found[1].merit()) {
    throw LineError(path, best.row.line,
                    "the delimiter could be " + quote({&best.delimiter, 1}) + " or " +
                        quote({&found[1].header.delimiter, 1}) + ". Say which with --delimiter");
  }
  return best;
}

void require_width(const std::string& path, const Header& header, const Row& row) {
  const std::size_t columns = header.row.width();
  const bool is_short = row.cells.size() < columns;
  if (!is_short && row.width() <= columns) return;
  throw LineError(
      path, row.line,
      "the row has " + counted(is_short ? row.cells.size() : row.width(), "cell") +
          ", and the header on line " + std::to_string(header.row.line) + " has " +
          std::to_string(columns) +
          (is_short ? ""
                    : ". Put quotes around a cell that holds " + quote({&header.delimiter, 1})));
}

}  // namespace

void for_each_row(LineReader& lines, const Header& header,
                  const std::function<bool(const Row&)>& use) {
  RowSplitter splitter(lines.path(), header.delimiter);
  for (std::string line; lines.next(line, kMaxRowBytes);) {
    if (lines.number() < header.row.line) continue;
    if (!splitter.add_line(line, lines.number(), lines.separator())) continue;
    const Row& row = splitter.row();
    // Files that were joined repeat their header. With one column, such a row could well be data.
    const bool is_header =
        row.line == header.row.line || (header.row.width() > 1 && row.cells == header.row.cells);
    if (is_header || row.width() == 0) continue;
    require_width(lines.path(), header, row);
    if (!use(row)) return;
  }
  splitter.finish();
}

std::optional<std::size_t> find_column(const Row& header, const std::string& name) {
  auto found = std::ranges::find(header.cells, name, trimmed);
  if (found == header.cells.end()) {
    found = std::ranges::find(header.cells, lower_case(name),
                              [](const std::string& cell) { return lower_case(trimmed(cell)); });
  }
  if (found == header.cells.end()) return std::nullopt;
  return static_cast<std::size_t>(found - header.cells.begin());
}

std::optional<Header> find_header(LineReader& lines, const std::vector<std::string>& needed,
                                  std::optional<char> delimiter) {
  lines.rewind();
  std::vector<Line> sample = read_sample(lines);
  if (const auto declared = sample.empty() ? std::nullopt : declared_delimiter(sample[0].text)) {
    delimiter = delimiter.value_or(*declared);
    sample.erase(sample.begin());
  }
  if (sample.empty()) return std::nullopt;

  const std::string_view delimiters = delimiter ? std::string_view(&*delimiter, 1) : kDelimiters;
  if (auto header = best_header(lines.path(), sample, delimiters, needed)) return header;
  const std::optional<Header> other = best_header(lines.path(), sample, delimiters, {});
  if (!other) {
    throw LineError(lines.path(), sample.front().number,
                    "found no header. A row near the top must name the columns");
  }
  const auto missing = std::ranges::find_if(
      needed, [&](const std::string& name) { return !find_column(other->row, name); });
  constexpr std::size_t kMaxShown = 300;
  throw LineError(lines.path(), other->row.line,
                  "the key needs a column " + quote(*missing) + ", and the header has " +
                      shortened(json_strings(other->row.cells), kMaxShown) +
                      ". Name the keys with --key, as in --key 'ticks/{COLUMN}'");
}

}  // namespace latchbus::tools::cli
