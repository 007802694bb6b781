#include "import/json_lines.hpp"

#include <algorithm>
#include <array>
#include <set>

#include <latchbus/topic.hpp>

#include "common/array_json.hpp"
#include "common/json_object.hpp"
#include "common/schema_json.hpp"
#include "common/struct_json.hpp"
#include "common/text.hpp"
#include "common/unicode.hpp"
#include "import/csv_rows.hpp"
#include "import/json_objects.hpp"

namespace latchbus::tools::cli {
namespace {

/// Those after the first four come from `--json`, and say nothing that can be restored.
constexpr std::array<std::string_view, 13> kExportedMembers{
    "key",  "value", "schema", "bytes",  "seq",  "hash",      "size",
    "type", "kind",  "missed", "offset", "time", "deliveries"};

/// Room for the largest value in base64.
constexpr std::size_t kMaxExportedBytes = 2 * kMaxValueBytes;

/// A larger array, tensor or encoded value is exported in base64, which is quicker by far, and
/// smaller.
constexpr std::size_t kMaxListedBytes = 4096;

std::string exported_json(const Schema& schema, std::string_view bytes) {
  if (has_fixed_size(schema) || bytes.size() <= kMaxListedBytes)
    return struct_to_json(schema, bytes);
  return is_array_or_tensor(schema)
             ? struct_to_json(layout_of(schema, bytes, Elements::base64), bytes)
             : json_base64(bytes);
}

/// False if the bytes hold more than their fields show, as in padding or an undescribed field.
bool says_all(const std::string& fields, const Schema& schema, std::string_view bytes) try {
  return struct_from_json(schema, parse_json(fields)) == bytes;
} catch (const JsonError&) {
  return false;
}

void read_objects(LineReader& lines, std::size_t max_bytes, const EntryVisitor& visitor,
                  const std::function<void(const Json&, Entry&)>& fill) {
  for_each_object(lines, max_bytes, [&](const Json& object, std::size_t line) {
    Entry entry;
    entry.line = line;
    fill(object, entry);
    visitor.take(entry);
  });
}

void require_exported_shape(const Json& object) {
  const auto refuse = [](const std::string& fault) {
    throw JsonError(fault + ", so it is not a line of an export. For other records, name their " +
                    "keys, as in --key 'ticks/{symbol}'");
  };
  for (const std::string_view needed : {"key", "value"}) {
    if (object.find(needed) == nullptr) refuse("this has no " + quote(needed));
  }
  if (object.find("key")->type != Json::Type::string) refuse("its \"key\" is not a string");
  if (object.find("key")->text.empty()) refuse("its \"key\" is empty");
  std::set<std::string> names;
  for (JsonCursor member(object.children.text()); member.next();) {
    const std::string name = json_unquote(member.name());
    if (std::ranges::find(kExportedMembers, name) == kExportedMembers.end()) {
      refuse("this has a member " + quote(name));
    }
    if (!names.insert(name).second) throw JsonError(quote(name) + " comes twice");
  }
}

std::optional<std::string> untyped_bytes(const Json& object) {
  if (object.find("type") != nullptr || object.find("bytes") != nullptr) {
    throw JsonError("a typed value needs its \"schema\", which 'latchbus export' writes");
  }
  const Json& value = *object.find("value");
  if (value.type == Json::Type::null) {
    const Json* kind = object.find("kind");
    if (kind != nullptr && kind->text == "erased") return std::nullopt;
    throw JsonError(R"(the value is null. To erase the key, add "kind":"erased")");
  }
  const bool is_binary = value.find("base64") != nullptr && value.children.size() == 1;
  return value.type == Json::Type::string || is_binary ? bytes_from_json(value) : value.dump();
}

/// Takes a name as it is spelled, or else in another letter case, or else as a dotted path.
const Json* find_field(const Json& record, std::string_view name) {
  if (record.type != Json::Type::object) return nullptr;
  if (const Json* exact = record.find(name)) return exact;
  const std::string wanted = lower_case(name);
  for (JsonCursor member(record.children.text()); member.next();) {
    const std::string spelled = json_unquote(member.name());
    if (lower_case(spelled) == wanted) return record.find(spelled);
  }
  const std::size_t dot = name.find('.');
  const Json* outer =
      dot == std::string_view::npos ? nullptr : find_field(record, name.substr(0, dot));
  return outer == nullptr ? nullptr : find_field(*outer, name.substr(dot + 1));
}

}  // namespace

std::string exported_line(const Value& value, const Schema* schema) {
  const std::string_view bytes = chars_of(value.bytes());
  JsonObject object;
  object.text("key", value.key());
  if (schema == nullptr) return object.json("value", json_bytes(bytes)).str();
  const std::string fields = exported_json(*schema, bytes);
  object.json("value", fields).json("schema", schema_to_json(*schema));
  if (!says_all(fields, *schema, bytes)) object.json("bytes", json_base64(bytes));
  return object.str();
}

void restore_exported(const Json& object, Entry& entry, Schema& schema) {
  require_exported_shape(object);
  entry.key = object.find("key")->text;
  validate_key(entry.key);
  const Json* described = object.find("schema");
  if (described == nullptr) {
    entry.bytes = untyped_bytes(object);
    return;
  }
  schema = schema_from_json(*described);
  entry.schema = &schema;
  const Json& value = *object.find("value");
  const Json* exact = object.find("bytes");
  entry.bytes = exact == nullptr ? struct_from_json(schema, value)
                                 : struct_from_json(schema, value, bytes_from_json(*exact));
}

void read_exported(LineReader& lines, const EntryVisitor& visitor) {
  Schema schema;
  read_objects(lines, kMaxExportedBytes, visitor,
               [&](const Json& object, Entry& entry) { restore_exported(object, entry, schema); });
}

void read_json_records(LineReader& lines, const KeyTemplate& keys, const EntryVisitor& visitor) {
  const std::vector<std::string> names = keys.fields();
  read_objects(lines, kMaxRowBytes, visitor, [&](const Json& record, Entry& entry) {
    entry.key = keys.fill([&](std::size_t position) {
      const Json* field = find_field(record, names[position]);
      if (field != nullptr && !field->is_structured() && field->type != Json::Type::null) {
        return field->text;
      }
      throw JsonError("the key needs " + quote(names[position]) + ", which is " +
                      (field == nullptr ? "missing" : field->excerpt()));
    });
    entry.bytes = record.dump();
  });
}

}  // namespace latchbus::tools::cli
