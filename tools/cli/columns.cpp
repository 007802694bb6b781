#include "columns.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <stdexcept>
#include <utility>

#include "common/json_object.hpp"
#include "common/json_path.hpp"
#include "common/text.hpp"
#include "field_reader.hpp"
#include "import/cell.hpp"
#include "import/csv_rows.hpp"

namespace latchbus::tools::cli {
namespace {

const std::array<std::string, 3> kLeadingColumns{"time", "key", "seq"};
constexpr std::size_t kMaxFoundColumns = 1000;

void add_leaf_paths(const Json& json, const std::string& path, std::vector<std::string>& paths) {
  if (!json.is_structured()) paths.push_back(path.empty() ? kWholeValue : path);
  if (paths.size() > kMaxFoundColumns) {
    throw std::invalid_argument("the value would make over " + std::to_string(kMaxFoundColumns) +
                                " columns. Choose some with --fields");
  }
  std::size_t index = 0;
  for (const Json& child : json.children) {
    const bool is_member = json.type == Json::Type::object;
    add_leaf_paths(child, is_member ? member_path(path, child.name) : element_path(path, index++),
                   paths);
  }
}

/// A text that a spreadsheet would run gets an apostrophe.
std::string inert(const std::string& text) {
  return is_formula(text) && text != "-Infinity" ? '\'' + text : text;
}

std::string csv_cell(const std::optional<Json>& cell) {
  if (!cell || cell->type == Json::Type::null) return "";
  return cell->type == Json::Type::string ? inert(cell->text) : cell->dump();
}

std::string seconds_to_the_microsecond(Duration time) {
  constexpr std::int64_t kPerSecond = 1'000'000;
  const std::int64_t count = std::chrono::duration_cast<std::chrono::microseconds>(time).count();
  return std::to_string(count / kPerSecond) + '.' +
         std::to_string(kPerSecond + count % kPerSecond).substr(1);
}

}  // namespace

ColumnWriter::ColumnWriter(const Request& request, Bus bus, Output& output)
    : request_(request),
      output_(output),
      format_(bus),
      schemas_(std::move(bus)),
      paths_(request.fields),
      accounted_for_(paths_.size()),
      wall_clock_lead_(to_wall_time({}).time_since_epoch()) {
  if (request.csv && !paths_.empty()) write_header();
}

void ColumnWriter::write(const Update& update) {
  if (paths_.empty()) take_columns_from(update);
  if (paths_.empty()) return;
  const Cells cells = cells_of(update);
  if (request_.csv) return write_row(update, cells);
  const bool is_erase = update.kind() == Kind::erased;
  if (request_.json) {
    JsonObject fields;
    for (std::size_t column = 0; column < cells.size(); ++column) {
      fields.json(paths_[column], cells[column] ? cells[column]->dump() : "null");
    }
    JsonObject line = format_.update_json(update, /*keys_only=*/true);
    return output_.line(line.json("value", is_erase ? "null" : fields.str()).str());
  }
  std::string line = update_heading(update);
  for (std::size_t column = 0; column < cells.size() && !is_erase; ++column) {
    line.append("\t").append(cells[column] ? cells[column]->dump() : "");
  }
  output_.line(line);
}

ColumnWriter::Cells ColumnWriter::cells_of(const Update& update) {
  Cells cells(paths_.size());
  if (update.kind() == Kind::erased) return cells;
  const FieldReader value(schemas_.find(update), update, paths_);
  if (!value.fault().empty()) {
    report("in '" + std::string(update.key()) + "', " + value.fault());
    return cells;
  }
  for (std::size_t column = 0; column < cells.size(); ++column) {
    cells[column] = value.at(paths_[column]);
    if (!cells[column] && !accounted_for_[column])
      note_missing(update, paths_[column], value.names());
    accounted_for_[column] = true;
  }
  return cells;
}

void ColumnWriter::take_columns_from(const Update& update) {
  if (update.kind() == Kind::erased) return;
  const FieldReader value(schemas_.find(update), update, {});
  if (!value.fault().empty())
    return report("in '" + std::string(update.key()) + "', " + value.fault());
  add_leaf_paths(*value.whole(), "", paths_);
  accounted_for_.resize(paths_.size());
  if (!paths_.empty()) write_header();
}

void ColumnWriter::note_missing(const Update& update, const std::string& path,
                                const std::vector<std::string>& names) {
  std::string fault = "'" + std::string(update.key()) + "' has no field " + quote(path);
  const Schema* const schema = schemas_.find(update);
  const bool is_unknown =
      !names.empty() && std::ranges::none_of(names, [&](const std::string& name) {
        return path_starts_at(path, name);
      });
  if (is_unknown) fault += " among " + joined(names, ", ");
  // Otherwise another key, or the next value, may well have it.
  const bool is_only_key =
      request_.patterns.size() == 1 && request_.patterns.front() == update.key();
  if (is_only_key && (is_unknown || (schema != nullptr && has_fixed_size(*schema)))) {
    throw std::invalid_argument(fault);
  }
  report(fault + ", so its cell is empty");
}

void ColumnWriter::write_header() {
  std::vector<std::string> cells(kLeadingColumns.begin(), kLeadingColumns.end());
  for (const std::string& path : paths_) {
    const bool is_taken = std::ranges::find(kLeadingColumns, path) != kLeadingColumns.end();
    cells.push_back(is_taken ? '.' + path : inert(path));
  }
  write_csv(cells);
  output_.flush();
}

void ColumnWriter::write_row(const Update& update, const Cells& cells) {
  // A table has no place for this, and a plot would hide it.
  if (update.missed() > 0 && request_.subscriber_options.delivery != Delivery::latest) {
    report("missed " + counted(update.missed(), "update") + " of '" + std::string(update.key()) +
           "' before number " + std::to_string(update.seq()));
  }
  std::vector<std::string> row{
      seconds_to_the_microsecond(update.time().time_since_epoch() + wall_clock_lead_),
      inert(std::string(update.key())), std::to_string(update.seq())};
  for (const std::optional<Json>& cell : cells) row.push_back(csv_cell(cell));
  write_csv(row);
}

void ColumnWriter::write_csv(const std::vector<std::string>& cells) {
  const std::string row = join_cells(cells);
  output_.line(output_.is_terminal() ? printable(row) : row);
}

}  // namespace latchbus::tools::cli
