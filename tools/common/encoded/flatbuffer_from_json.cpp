// Builds a FlatBuffer from the JSON that flatc prints. An error names the field.
#include <flatbuffers/flatbuffers.h>

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <ranges>
#include <sstream>
#include <tuple>

#include "common/encoded/flatbuffer.hpp"
#include "common/struct_json.hpp"
#include "common/text.hpp"

namespace latchbus::tools {
namespace {

/// Also takes several flags of a `bit_flags` enumeration, which flatc writes as "A B".
std::string flat_fixed_bytes(const Field& field, const Json& json, const std::string& path) {
  if (field.enumerators.empty() || json.text.find(' ') == std::string::npos) {
    return fixed_from_json(field, json, path);
  }
  std::string bytes(field.size, '\0');
  std::istringstream names(json.text);
  for (std::string name; names >> name;) {
    const std::string flag = fixed_from_json(field, {Json::Type::string, name}, path);
    std::ranges::transform(bytes, flag, bytes.begin(), std::bit_or<char>());
  }
  return bytes;
}

class FlatWriter {
 public:
  explicit FlatWriter(const FlatSchema& schema) : schema_(schema) {}

  std::string write_root(const Json& json) {
    const Position root = write_table(schema_.tables[schema_.root], json, schema_.name);
    const std::string& identifier = schema_.file_identifier;
    builder_.Finish(flatbuffers::Offset<void>(root),
                    identifier.empty() ? nullptr : identifier.c_str());
    return {reinterpret_cast<const char*>(builder_.GetBufferPointer()), builder_.GetSize()};
  }

 private:
  /// Counted from the buffer's end, since it is built backwards. 0 is nothing.
  using Position = flatbuffers::uoffset_t;

  /// What goes into a table or a vector: bytes, or else an offset.
  struct Inline {
    std::string bytes{};
    Position target = 0;
  };

  void push(std::string_view bytes, std::size_t alignment) {
    if (builder_.GetSize() + bytes.size() > kMaxValueBytes)
      throw JsonError("the value is too large");
    builder_.Align(alignment);
    builder_.PushBytes(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  }

  void push(const Inline& value, std::size_t alignment) {
    if (!value.bytes.empty()) return push(value.bytes, alignment);
    builder_.PushElement(value.target != 0 ? builder_.ReferTo(value.target) : Position{0});
  }

  /// The members of the object, in the order of the table's fields. Those left out are null.
  static std::vector<Json> members_of(const FlatTable& table, const Json& json,
                                      const std::string& path) {
    if (json.type != Json::Type::object) refuse_at(path, json.excerpt() + " is not an object");
    std::vector<Json> members(table.fields.size());
    for (const Json& member : json.children) {
      const auto field = std::ranges::find(table.fields, member.name, &FlatField::name);
      if (field == table.fields.end()) {
        std::string names;
        for (const FlatField& each : table.fields) {
          names.append(names.empty() ? " among " : ", ").append(each.name);
        }
        refuse_at(path, "there is no field " + quote(member.name) + names);
      }
      Json& place = members[static_cast<std::size_t>(field - table.fields.begin())];
      if (!place.name.empty())
        refuse_at(path, "the field " + quote(member.name) + " is given twice");
      place = member;
    }
    return members;
  }

  Position write_table(const FlatTable& table, const Json& json, const std::string& path) {
    if (++depth_ > kMaxFlatDepth) refuse_at(schema_.name, "its tables are nested too deep");
    const std::vector<Json> members = members_of(table, json, path);
    std::vector<std::pair<const FlatField*, Inline>> present;
    std::size_t size = 0;
    for (std::size_t index = 0; index < members.size(); ++index) {
      const FlatField& field = table.fields[index];
      if (members[index].type == Json::Type::null) {
        if (field.is_required) refuse_at(path, "the field " + quote(field.name) + " is required");
        // A verifier wants a vector of unions and the vector of their types, or neither.
        if (field.type.kind == FlatType::Kind::union_member && field.is_vector &&
            members[index - 1].type != Json::Type::null) {
          refuse_at(path, quote(table.fields[index - 1].name) + " needs its " + quote(field.name));
        }
        continue;
      }
      const std::string types = field.type.kind == FlatType::Kind::union_member
                                    ? union_types(table.fields[index - 1], members[index - 1], path)
                                    : "";
      const std::string here = member_path(path, field.name);
      Inline value = field.is_vector ? write_vector(field, members[index], types, here)
                                     : write_inline(field.type, members[index], types, here);
      if (value.bytes == field.default_bytes) continue;
      size += value.bytes.size() + field.type.alignment + sizeof(Position);
      present.emplace_back(&field, std::move(value));
    }
    if (size > std::numeric_limits<std::uint16_t>::max() - 2 * sizeof(Position)) {
      refuse_at(path, "its structs are too large for one table");
    }
    const Position start = builder_.StartTable();
    for (const auto& [field, value] : present) {
      push(value, field->type.alignment);
      builder_.TrackField(field->slot, builder_.GetSize());
    }
    --depth_;
    return builder_.EndTable(start);
  }

  /// A byte for the union, or for each in a vector of them.
  static std::string union_types(const FlatField& field, const Json& json,
                                 const std::string& path) {
    if (json.type == Json::Type::null) refuse_at(path, "a union needs its " + quote(field.name));
    const std::string here = member_path(path, field.name);
    if (!field.is_vector) return fixed_from_json(field.type.fixed, json, here);
    std::string types;
    for (const Json& each : json.children) types += fixed_from_json(field.type.fixed, each, here);
    return types;
  }

  /// Readers search a vector by its elements' key, so it has to be sorted.
  [[nodiscard]] std::vector<std::size_t> order_of(const FlatType& type, const Json& vector) const {
    const FlatField* table_key = nullptr;
    std::string name;
    if (type.kind == FlatType::Kind::table) {
      const std::vector<FlatField>& fields = schema_.tables[type.index].fields;
      const auto key = std::ranges::find_if(fields, &FlatField::is_key);
      if (key != fields.end()) name = (table_key = &*key)->name;
    } else if (schema_.struct_keys.contains(type.fixed.name)) {
      name = schema_.struct_keys.at(type.fixed.name);
    }
    if (name.empty()) return {};
    const Field scalar =
        table_key != nullptr ? table_key->type.fixed : field_at(type.fixed, name).value_or(Field());
    std::vector<std::tuple<long double, std::string, std::size_t>> keys;
    for (const Json& element : vector.children) {
      const Json* const key = element.find(name);
      const bool is_given = key != nullptr && key->type != Json::Type::null;
      if (scalar.size == 0 || scalar.kind == FieldKind::structure) {
        keys.emplace_back(0, is_given ? key->text : "", keys.size());
      } else {
        const std::string absent =
            table_key != nullptr ? table_key->default_bytes.value_or("") : "";
        keys.emplace_back(key_number(scalar, is_given ? key : nullptr, absent), "", keys.size());
      }
    }
    std::ranges::sort(keys);
    std::vector<std::size_t> order;
    order.reserve(keys.size());
    for (const auto& key : keys) order.push_back(std::get<std::size_t>(key));
    return order;
  }

  static long double key_number(Field scalar, const Json* given, std::string bytes) {
    scalar.offset = 0;
    if (given != nullptr) bytes = flat_fixed_bytes(scalar, *given, scalar.name);
    bytes.resize(scalar.size);
    scalar.enumerators.clear();
    const std::string digits = leaf_to_json(scalar, bytes);
    return digits == "true" ? 1 : std::strtold(digits.c_str(), nullptr);
  }

  Inline write_vector(const FlatField& field, const Json& json, std::string_view types,
                      const std::string& path) {
    if (json.type != Json::Type::array) refuse_at(path, json.excerpt() + " is not an array");
    const FlatType& type = field.type;
    const std::size_t count = json.children.size();
    if (type.kind == FlatType::Kind::union_member && types.size() != count) {
      refuse_at(path,
                "it has " + counted(count, "element") + ", and " + counted(types.size(), "type"));
    }
    std::string bytes;
    std::vector<Position> targets;
    std::size_t index = 0;
    for (const Json& element : json.children) {
      const Inline value = write_inline(type, element, types.substr(std::min(index, types.size())),
                                        element_path(path, index));
      bytes += value.bytes;
      if (value.bytes.empty()) targets.push_back(value.target);
      ++index;
    }
    const std::vector<std::size_t> order = order_of(type, json);
    const std::size_t size = type.inline_size();
    const std::size_t alignment = std::max(field.vector_alignment, sizeof(Position));
    builder_.Align(alignment);
    builder_.Pad((alignment - count * size % alignment) % alignment);
    while (index-- > 0) {
      const std::size_t from = order.empty() ? index : order[index];
      if (targets.empty()) {
        push(std::string_view(bytes).substr(from * size, size), 1);
      } else {
        push(Inline{.target = targets[from]}, 1);
      }
    }
    return {.target = builder_.PushElement(static_cast<Position>(count))};
  }

  /// `types` starts with a union's type.
  Inline write_inline(const FlatType& type, const Json& json, std::string_view types,
                      const std::string& path) {
    if (type.kind == FlatType::Kind::fixed) return {flat_fixed_bytes(type.fixed, json, path)};
    if (type.kind != FlatType::Kind::union_member) return {.target = write_apart(type, json, path)};
    const auto& members = schema_.unions[type.index];
    const auto member = members.find(static_cast<std::uint8_t>(types.front()));
    if (member != members.end()) return {.target = write_apart(member->second, json, path)};
    if (json.type != Json::Type::null) refuse_at(path, "its type names no member of the union");
    return {};
  }

  /// For what an offset points to.
  Position write_apart(const FlatType& type, const Json& json, const std::string& path) {
    if (type.kind == FlatType::Kind::table)
      return write_table(schema_.tables[type.index], json, path);
    if (type.kind == FlatType::Kind::fixed) {
      push(flat_fixed_bytes(type.fixed, json, path), type.alignment);
      return builder_.GetSize();
    }
    try {
      const std::string text = bytes_from_json(json);
      if (builder_.GetSize() + text.size() > kMaxValueBytes) throw JsonError("it is too large");
      return builder_.CreateString(text).o;
    } catch (const JsonError& error) {
      refuse_at(path, error.what());
    }
  }

  const FlatSchema& schema_;
  flatbuffers::FlatBufferBuilder builder_;
  std::size_t depth_ = 0;
};

}  // namespace

std::string flatbuffer_from_json(const FlatSchema& schema, const Json& json) {
  return FlatWriter(schema).write_root(json);
}

}  // namespace latchbus::tools
