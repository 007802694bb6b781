#include "import/csv_export.hpp"

#include <algorithm>
#include <map>

#include <latchbus/topic.hpp>

#include "common/json_object.hpp"
#include "common/quantities.hpp"
#include "common/schema_cache.hpp"
#include "common/text.hpp"
#include "common/unicode.hpp"
#include "import/cell.hpp"
#include "import/json_lines.hpp"

namespace latchbus::tools::cli {
namespace {

const std::string kKeyColumn = "key";
const std::string kValueColumn = "value";
const std::string kFormColumn = "latchbus_form";

// The forms. For a typed value, a space and the other members of its exported line come after.
constexpr std::string_view kText = "text";      ///< The value's cell has its bytes.
constexpr std::string_view kJson = "json";      ///< The value's cell has its JSON form.
constexpr std::string_view kFields = "fields";  ///< Each member has a cell.

/// Objects that are used as maps would otherwise make a table as wide as it is long.
constexpr std::size_t kMaxMemberColumns = 1000;

/// The JSON, other than a string, that a cell with no apostrophe stands for.
std::optional<Json> literal_in(std::string_view text) try {
  if (text.find_first_of("-0123456789[{") != 0 && text != "null") return std::nullopt;
  return parse_json(text);
} catch (const JsonError&) {
  return std::nullopt;
}

/// For a key, a name or a whole value, which are read back as text whatever they look like.
std::string text_cell(std::string_view text) {
  const auto is_number = [&] { return text.starts_with('-') && literal_in(text).has_value(); };
  const bool is_marked = text.starts_with('\'') || (is_formula(text) && !is_number()) ||
                         Cell(text).kind == Cell::Kind::identifier;
  return (is_marked ? "'" : "") + std::string(text);
}

std::string text_in(std::string_view cell) {
  return std::string(cell.substr(cell.starts_with('\'') ? 1 : 0));
}

std::string json_cell(const Json& json) {
  if (json.type != Json::Type::string) return json.dump();
  const Cell cell(json.text);
  const bool is_marked =
      json.text.empty() || cell.with_point || cell.with_comma || literal_in(json.text);
  return is_marked ? '\'' + json.text : text_cell(json.text);
}

/// A spreadsheet may have saved `true` as TRUE, and 2.5 as 2,5.
std::string json_in(const std::string& text, std::optional<char> decimal_mark) {
  const Cell cell(text);
  if (!decimal_mark && cell.with_point && cell.with_comma && cell.with_point != cell.with_comma) {
    throw std::runtime_error(quote(text) + " could be " + *cell.with_point + " or " +
                             *cell.with_comma +
                             ". Say which with --decimal point or --decimal comma");
  }
  if (cell.with_comma && decimal_mark.value_or(cell.with_point ? '.' : ',') == ',') {
    return *cell.with_comma;
  }
  if (const std::optional<Json> literal = literal_in(text)) return literal->dump();
  return cell.with_point ? *cell.with_point : quote(text_in(text));
}

/// A member that has the name of one of the table's own columns gets a dot in front.
std::string column_for(const std::string& member) {
  const bool is_taken = member == kKeyColumn || member == kFormColumn;
  return is_taken || member.empty() || member.starts_with('.') ? '.' + member : member;
}

/// A value, ready to be put in cells.
struct Exported {
  std::optional<Json> json;    ///< Its JSON form, if it is typed or binary.
  std::optional<Json> object;  ///< Its members or fields, if it has any.
  std::string type;            ///< For a typed value, what follows its form.

  Exported(const Value& value, const Schema* schema) {
    const std::string_view bytes = chars_of(value.bytes());
    if (schema == nullptr && is_text(bytes)) {
      const std::size_t start = bytes.find_first_not_of(" \t\r\n");
      if (start != std::string_view::npos && bytes[start] == '{')
        object = literal_in(bytes.substr(start));
      return;
    }
    JsonObject others;
    const Json line = parse_json(exported_line(value, schema));
    for (const Json& member : line.children) {
      if (member.name == "value") json = member;
      if (member.name != "value" && member.name != "key") others.json(member.name, member.dump());
    }
    if (schema == nullptr) return;
    type = ' ' + others.str();
    if (!schema->fields.empty() && json->type == Json::Type::object) object = json;
  }
};

class TableWriter {
 public:
  explicit TableWriter(Output& output) : output_(output) {}

  void add_columns_for(const Exported& value) {
    if (!value.object || value.object->children.size() > kMaxMemberColumns) return;
    for (const Json& member : value.object->children) {
      if (names_.size() > kMaxMemberColumns || !is_text(member.name)) return;
      const std::string name = column_for(member.name);
      if (positions_.emplace(name, names_.size()).second) names_.push_back(name);
    }
  }

  void write_header() {
    std::vector<std::string> cells(names_.size());
    std::ranges::transform(names_, cells.begin(), text_cell);
    cells.push_back(kFormColumn);
    write_row(cells);
  }

  void write(const Value& value, const Exported& exported) {
    std::vector<std::string> cells(names_.size());
    std::string_view form = kFields;
    if (!exported.object || !spread(*exported.object, cells)) {
      cells.assign(names_.size(), "");
      form = exported.json ? kJson : kText;
      cells[positions_.at(kValueColumn)] =
          form == kJson ? json_cell(*exported.json) : text_cell(chars_of(value.bytes()));
    }
    cells[positions_.at(kKeyColumn)] = text_cell(value.key());
    cells.push_back(std::string(form) + exported.type);
    write_row(cells);
  }

 private:
  /// False if the cells cannot hold all of the object. It may have gained a member since the header
  /// was written.
  bool spread(const Json& object, std::vector<std::string>& cells) const {
    for (const Json& member : object.children) {
      const auto column = positions_.find(column_for(member.name));
      if (column == positions_.end() || !cells[column->second].empty() || !is_text(member.text)) {
        return false;
      }
      cells[column->second] = json_cell(member);
    }
    return true;
  }

  void write_row(const std::vector<std::string>& cells) {
    const std::string row = join_cells(cells);
    if (row.size() > kMaxRowBytes) {
      throw std::runtime_error("the row of " + quote(text_in(cells.front())) +
                               " is over the limit of " + size_text(kMaxRowBytes) +
                               ". Export it with --format jsonl");
    }
    output_.line(output_.is_terminal() ? printable(row, "\n\t") : row);
  }

  Output& output_;
  std::vector<std::string> names_{kKeyColumn, kValueColumn};
  std::map<std::string, std::size_t> positions_{{kKeyColumn, 0}, {kValueColumn, 1}};
};

class TableReader {
 public:
  TableReader(const Header& header, std::optional<char> decimal_mark)
      : header_(header),
        decimal_mark_(!decimal_mark && header.delimiter == ',' ? '.' : decimal_mark),
        key_(*find_column(header.row, kKeyColumn)),
        value_(*find_column(header.row, kValueColumn)),
        form_(*find_column(header.row, kFormColumn)) {}

  Entry entry_in(const Row& row) {
    const std::string_view form_cell = row.cells[form_];
    const std::string form = lower_case(form_cell.substr(0, form_cell.find(' ')));
    const std::string_view type =
        trimmed(form_cell.substr(std::min(form.size(), form_cell.size())));
    Entry entry{row.line, text_in(row.cells[key_]), std::nullopt};
    validate_key(entry.key);
    if (form != kText && form != kJson && form != kFields) {
      throw std::runtime_error("the " + kFormColumn + " is " + quote(form) +
                               ", not text, json or fields");
    }
    if (form != kFields) require_no_members(row, form);
    if (form == kText) {
      entry.bytes = text_in(row.cells[value_]);
    } else if (form == kFields && type.empty()) {
      entry.bytes = members_in(row);
    } else {
      JsonObject line;
      line.text("key", entry.key);
      line.json("value",
                form == kFields ? members_in(row) : json_in(row.cells[value_], decimal_mark_));
      const Json others = parse_json(type.empty() ? "{}" : type);
      for (const Json& member : others.children) line.json(member.name, member.dump());
      restore_exported(parse_json(line.str()), entry, schema_);
    }
    return entry;
  }

 private:
  [[nodiscard]] bool has_member_at(const Row& row, std::size_t index) const {
    return index != key_ && index != form_ && !row.cells[index].empty();
  }

  [[nodiscard]] std::string members_in(const Row& row) const {
    JsonObject object;
    for (std::size_t index = 0; index < header_.row.width(); ++index) {
      if (!has_member_at(row, index)) continue;
      const std::string name = text_in(header_.row.cells[index]);
      object.json(name.substr(name.starts_with('.') ? 1 : 0),
                  json_in(row.cells[index], decimal_mark_));
    }
    return object.str();
  }

  /// Such a cell was typed in afterwards, and would be lost.
  void require_no_members(const Row& row, std::string_view form) const {
    for (std::size_t index = 0; index < header_.row.width(); ++index) {
      if (index == value_ || !has_member_at(row, index)) continue;
      throw std::runtime_error("the column " + quote(header_.row.cells[index]) +
                               " is filled, but the " + kFormColumn + " is " + quote(form) +
                               ". Empty the cell, or make the form \"fields\"");
    }
  }

  const Header& header_;
  std::optional<char> decimal_mark_;
  std::size_t key_;
  std::size_t value_;
  std::size_t form_;
  Schema schema_;
};

}  // namespace

void write_exported_table(const Bus& bus, std::string_view pattern, Output& output) {
  SchemaCache schemas(bus);
  TableWriter table(output);
  for (const Value& value : bus.list(pattern)) table.add_columns_for({value, schemas.find(value)});
  table.write_header();
  for (const Value& value : bus.list(pattern)) table.write(value, {value, schemas.find(value)});
}

bool is_exported_table(const Header& header) {
  return find_column(header.row, kValueColumn) && find_column(header.row, kFormColumn);
}

void read_exported_table(LineReader& lines, const Header& header, std::optional<char> decimal_mark,
                         const EntryVisitor& visitor) {
  TableReader table(header, decimal_mark);
  for_each_row(lines, header, [&](const Row& row) {
    Entry entry;
    try {
      entry = table.entry_in(row);
    } catch (const std::runtime_error& error) {
      throw LineError(lines.path(), row.line, error.what());
    }
    visitor.take(entry);
    return true;
  });
}

}  // namespace latchbus::tools::cli
