#include <array>
#include <bit>
#include <cctype>
#include <sstream>
#include <utility>

#include <latchbus/describe.hpp>
#include <latchbus/types.hpp>

#include "base/hash.hpp"
#include "base/messages.hpp"
#include "data/schema_codec.hpp"

namespace latchbus {
namespace detail {
namespace {

constexpr std::array<std::string_view, 7> kKindNames = {"opaque", "bool", "int",   "uint",
                                                        "float",  "char", "struct"};

Field read_field(std::istream& lines) {
  Field field;
  std::size_t kind = 0;
  std::size_t members = 0;
  lines >> kind >> field.offset >> field.size >> field.count >> members >> std::ws;
  if (!std::getline(lines, field.name) || kind >= kKindNames.size()) {
    fail(Errc::damaged, "a type's description in the bus is malformed");
  }
  field.kind = static_cast<FieldKind>(kind);
  while (field.fields.size() < members) field.fields.push_back(read_field(lines));
  return field;
}

std::string members_of(const Field& parent) {
  if (parent.fields.empty()) return "";
  std::string text;
  for (const Field& field : parent.fields) {
    text += join(text.empty() ? "{" : ", ", field.name, ": ",
                 kKindNames[static_cast<std::size_t>(field.kind)],
                 field.fields.empty() ? join(field.size * 8) : members_of(field),
                 field.count == 1 ? "" : join('[', field.count, ']'));
  }
  return text + "}";
}

bool has_fitting_size(const Field& field) {
  switch (field.kind) {
    case FieldKind::boolean:
    case FieldKind::character:
      return field.size == 1;
    case FieldKind::signed_integer:
    case FieldKind::unsigned_integer:
    case FieldKind::floating:
      return std::has_single_bit(field.size) && field.size <= 16;
    case FieldKind::opaque:
    case FieldKind::structure:
      return field.size != 0;
  }
  return false;
}

void validate_field(const Field& field, std::size_t room, std::size_t depth) {
  constexpr std::size_t kMaxDepth = 32;
  const auto require = [&](bool holds, std::string_view otherwise) {
    if (!holds) fail(Errc::invalid_argument, "in a schema, ", in_quotes(field.name), otherwise);
  };
  require(!field.name.empty() && field.name.find('\n') == std::string::npos &&
              std::isspace(static_cast<unsigned char>(field.name.front())) == 0,
          " is no name: it is empty, starts with a space, or has a newline");
  require(has_fitting_size(field), " has a size that its kind cannot have");
  require(field.offset <= room && field.count <= (room - field.offset) / field.size,
          " reaches past the end of what holds it");
  require(field.fields.empty() || field.kind == FieldKind::structure,
          " has members but is not a structure");
  require(depth <= kMaxDepth, " is nested more than 32 deep");
  for (const Field& member : field.fields) validate_field(member, field.size, depth + 1);
}

}  // namespace

std::string encode_schema(const Schema& schema) {
  std::string text = join(static_cast<int>(schema.kind), ' ', schema.offset, ' ', schema.size, ' ',
                          schema.count, ' ', schema.fields.size(), ' ', schema.name, '\n');
  for (const Field& field : schema.fields) text += encode_schema(field);
  return text;
}

Schema decode_schema(std::string_view text) {
  std::istringstream lines{std::string(text)};
  lines.imbue(std::locale::classic());
  return read_field(lines);
}

std::string summary_of(const Schema& schema) {
  return join(schema.name, members_of(schema), " (", in_units(schema.size * schema.count), ")");
}

std::string type_name_in(std::string_view signature) {
  // g++ writes "f() [with T = Pose]", and clang "f() [T = Pose]".
  const std::size_t start = signature.find("T = ") + 4;
  std::string name(signature.substr(start, signature.rfind(']') - start));
  constexpr std::array<std::pair<std::string_view, std::string_view>, 9> kSpellings = {{
      {"{anonymous}::", ""},
      {"(anonymous namespace)::", ""},
      {"long long unsigned int", "unsigned long long"},
      {"long unsigned int", "unsigned long"},
      {"short unsigned int", "unsigned short"},
      {"long int", "long"},
      {"short int", "short"},
      {"> >", ">>"},
      {"const ", ""},
  }};
  for (const auto& [from, to] : kSpellings) {
    for (std::size_t at = name.find(from); at != std::string::npos; at = name.find(from)) {
      name.replace(at, from.size(), to);
    }
  }
  return name;
}

TypeTag tag_of(const Schema& schema) {
  const auto half = [](const std::string& text) { return hash_of_text(text) >> 32 | 1; };
  return half(join(schema.name, ' ', schema.size * schema.count)) << 32 |
         (schema.fields.empty() ? 0 : half(encode_schema(schema)));
}

}  // namespace detail

void validate_schema(const Schema& schema) {
  if (schema.offset != 0) detail::fail(Errc::invalid_argument, "a schema must start at offset 0");
  detail::validate_field(schema, kMaxValueBytes, 0);
}

}  // namespace latchbus
