#include "recording/ros_schema.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <span>
#include <vector>

#include "recording/cdr.hpp"

namespace latchbus::tools::recording {
namespace {

constexpr std::string_view kPackage = "latchbus";

/// In lower case: "maxSpeed", "MAX_SPEED" and "max speed" are all "max" and "speed". ROS needs a
/// letter first, so a name that has none gets `lead` before it.
std::vector<std::string> words_of(std::string_view name, const std::string& lead) {
  std::vector<std::string> words;
  unsigned char previous = ' ';
  for (const char each : name) {
    const auto letter = static_cast<unsigned char>(each);
    if (absl::ascii_isalnum(letter)) {
      if (!absl::ascii_isalnum(previous) ||
          (absl::ascii_isupper(letter) && absl::ascii_islower(previous))) {
        words.emplace_back();
      }
      words.back() += absl::ascii_tolower(letter);
    }
    previous = letter;
  }
  if (words.empty() || words[0][0] <= '9') words.insert(words.begin(), lead);
  return words;
}

std::string snake_case(std::string_view name) {
  return absl::StrJoin(words_of(name, "field"), "_");
}

std::string camel_case(std::string_view name) {
  std::string text;
  for (std::string& word : words_of(name, "type")) {
    word[0] = absl::ascii_toupper(static_cast<unsigned char>(word[0]));
    text += word;
  }
  return text;
}

/// What the definition cannot say.
std::string remark_on(const Field& field) {
  std::string text;
  if (field.dimensions.size() > 1) text = " " + absl::StrJoin(field.dimensions, " x ");
  if (!field.unit.empty()) text += " in " + field.unit;
  std::erase_if(text, [](char letter) { return letter < ' ' || letter > '~' || letter == '='; });
  return text.empty() ? text : "  #" + text;
}

class Definitions {
 public:
  explicit Definitions(UniqueNames& type_names) : type_names_(type_names) {}

  /// The definition of a message with these fields. Those that it needs are added to `used`.
  std::string define(const std::string& name, std::span<const Field> fields, bool is_array) {
    std::string text;
    UniqueNames names;
    for (const Field& field : fields) {
      if (field.count == 0) continue;
      const RosField ros(field);
      const bool is_sequence = is_array && &field == &fields.back();
      const std::string field_name = names.take(snake_case(field.name));
      std::string type(ros.type);
      if (is_sequence && ros.count != 1) {
        type = nested(name + "Item", std::vector{renamed(field)});  // ROS has no array of arrays.
      } else if (ros.kind == RosField::Kind::structure) {
        type = nested(name + camel_case(field.name), field.fields);
      } else {
        text += constants_of(field, field_name, names);
      }
      if (is_sequence || ros.count != 1) {
        type += "[" + (is_sequence ? "" : std::to_string(ros.count)) + "]";
      }
      absl::StrAppend(&text, type, " ", field_name, remark_on(field), "\n");
    }
    return text;
  }

  static Field renamed(Field field) {
    field.name = "data";
    return field;
  }

  [[nodiscard]] const std::string& used() const { return used_; }

 private:
  std::string nested(const std::string& wanted, std::span<const Field> fields) {
    const std::string name = type_names_.take(wanted);
    const std::string text = define(name, fields, false);
    std::string full_name = std::string(kPackage) + "/" + name;
    used_ += ros_separator(full_name) + text;
    return full_name;
  }

  /// Viewers name a number by the constants that stand just before its field.
  static std::string constants_of(const Field& field, const std::string& field_name,
                                  UniqueNames& names) {
    std::string text;
    if (field.kind == FieldKind::boolean) return text;
    for (const Enumerator& each : field.enumerators) {
      const std::string name = absl::AsciiStrToUpper(snake_case(field_name + " " + each.name));
      const std::string value = field.kind == FieldKind::signed_integer
                                    ? std::to_string(each.value)
                                    : std::to_string(static_cast<std::uint64_t>(each.value));
      absl::StrAppend(&text, std::string(RosField(field).type), " ", names.take(name), "=", value,
                      "\n");
    }
    return text;
  }

  UniqueNames& type_names_;
  std::string used_;
};

}  // namespace

std::string UniqueNames::take(const std::string& wanted) {
  std::string name = wanted;
  for (std::size_t number = 2; !taken_.insert(name).second; ++number) {
    name = wanted + std::to_string(number);
  }
  return name;
}

mcap::Schema ros_schema_of(const Schema& type, UniqueNames& type_names) {
  const std::string name = type_names.take(camel_case(type.name));
  const bool is_array = type.kind == FieldKind::array;
  const bool has_members =
      is_array || (type.count == 1 && RosField(type).kind == RosField::Kind::structure);
  Definitions definitions(type_names);
  const std::string text = definitions.define(
      name, has_members ? type.fields : std::vector{Definitions::renamed(type)}, is_array);
  return {.name = std::string(kPackage) + "/msg/" + name,
          .encoding = "ros2msg",
          .data = text + definitions.used()};
}

std::string ros_separator(std::string_view type_name) {
  return std::string(80, '=') + "\nMSG: " + std::string(type_name) + "\n";
}

}  // namespace latchbus::tools::recording
