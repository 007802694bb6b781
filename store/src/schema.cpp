#include <array>
#include <sstream>
#include <utility>

#include <latchbus/describe.hpp>

#include "hash.hpp"
#include "messages.hpp"
#include "schema_codec.hpp"

namespace latchbus::detail {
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

}  // namespace latchbus::detail
