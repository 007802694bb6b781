// Fills a protobuf message from that format's JSON mapping. An error names the field.
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <cstring>
#include <set>

#include <latchbus/describe.hpp>

#include "common/encoded/protobuf.hpp"
#include "common/text.hpp"

namespace latchbus::tools {
namespace {

template <class Number>
Number proto_number(const Json& json, const std::string& path) {
  Number number{};
  std::memcpy(&number, fixed_from_json(schema_of<Number>(), json, path).data(), sizeof number);
  return number;
}

int proto_enumerator(const pb::FieldDescriptor& field, const Json& json, const std::string& path) {
  const pb::EnumDescriptor& type = *field.enum_type();
  if (const auto* const named = type.FindValueByName(json.text)) return named->number();
  if (json.text.find_first_of("-0123456789") == 0) {
    const int number = proto_number<std::int32_t>(json, path);
    // Only proto3 keeps a number that has no name.
    const bool is_open = field.file()->syntax() == pb::FileDescriptor::SYNTAX_PROTO3;
    if (is_open || type.FindValueByNumber(number) != nullptr) return number;
  }
  std::string names;
  for (int index = 0; index < type.value_count(); ++index) {
    names.append(index == 0 ? "" : ", ").append(type.value(index)->name());
  }
  refuse_at(path, json.excerpt() + " is not one of " + names);
}

std::string proto_string(const pb::FieldDescriptor& field, const Json& json,
                         const std::string& path) try {
  if (field.type() != pb::FieldDescriptor::TYPE_BYTES || json.type != Json::Type::string) {
    return bytes_from_json(json);
  }
  std::string digits = json.text;  // The mapping allows the alphabet for URLs too.
  std::ranges::replace(digits, '-', '+');
  std::ranges::replace(digits, '_', '/');
  std::optional<std::string> bytes = from_base64(digits);
  if (!bytes) throw JsonError(json.excerpt() + " is not base64");
  return *std::move(bytes);
} catch (const JsonError& error) {
  refuse_at(path, error.what());
}

/// Sets a field, or adds an element to a repeated one.
void write_proto_value(const Json& json, const std::string& path, const pb::FieldDescriptor& field,
                       pb::Message& message) {
  using Access = pb::Reflection;
  const Access& access = *message.GetReflection();
  const auto store = [&](auto set, auto add, auto value) {
    (access.*(field.is_repeated() ? add : set))(&message, &field, std::move(value));
  };
  switch (field.cpp_type()) {
    case pb::FieldDescriptor::CPPTYPE_INT32:
      return store(&Access::SetInt32, &Access::AddInt32, proto_number<std::int32_t>(json, path));
    case pb::FieldDescriptor::CPPTYPE_INT64:
      return store(&Access::SetInt64, &Access::AddInt64, proto_number<std::int64_t>(json, path));
    case pb::FieldDescriptor::CPPTYPE_UINT32:
      return store(&Access::SetUInt32, &Access::AddUInt32, proto_number<std::uint32_t>(json, path));
    case pb::FieldDescriptor::CPPTYPE_UINT64:
      return store(&Access::SetUInt64, &Access::AddUInt64, proto_number<std::uint64_t>(json, path));
    case pb::FieldDescriptor::CPPTYPE_FLOAT:
      return store(&Access::SetFloat, &Access::AddFloat, proto_number<float>(json, path));
    case pb::FieldDescriptor::CPPTYPE_DOUBLE:
      return store(&Access::SetDouble, &Access::AddDouble, proto_number<double>(json, path));
    case pb::FieldDescriptor::CPPTYPE_BOOL:
      return store(&Access::SetBool, &Access::AddBool, proto_number<bool>(json, path));
    case pb::FieldDescriptor::CPPTYPE_ENUM:
      return store(&Access::SetEnumValue, &Access::AddEnumValue,
                   proto_enumerator(field, json, path));
    case pb::FieldDescriptor::CPPTYPE_STRING:
      return store(&Access::SetString, &Access::AddString, proto_string(field, json, path));
    case pb::FieldDescriptor::CPPTYPE_MESSAGE:
      return message_from_json(json, path,
                               field.is_repeated() ? *access.AddMessage(&message, &field)
                                                   : *access.MutableMessage(&message, &field));
  }
}

void write_proto_map(const Json& json, const std::string& path, const pb::FieldDescriptor& field,
                     pb::Message& message) {
  if (json.type != Json::Type::object) refuse_at(path, json.excerpt() + " is not an object");
  const pb::FieldDescriptor& key = *field.message_type()->map_key();
  const bool is_truth = key.cpp_type() == pb::FieldDescriptor::CPPTYPE_BOOL;
  std::set<std::string> given;
  for (const Json& member : json.children) {
    if (!given.insert(member.name).second) {
      refuse_at(path, "the key " + quote(member.name) + " is given twice");
    }
    const bool is_word = is_truth && (member.name == "true" || member.name == "false");
    pb::Message& entry = *message.GetReflection()->AddMessage(&message, &field);
    write_proto_value({is_word ? Json::Type::boolean : Json::Type::string, member.name}, path, key,
                      entry);
    write_proto_value(member, member_path(path, member.name), *field.message_type()->map_value(),
                      entry);
  }
}

void write_proto_field(const Json& json, const std::string& path, const pb::FieldDescriptor& field,
                       pb::Message& message) {
  if (field.is_map()) return write_proto_map(json, path, field, message);
  if (!field.is_repeated()) return write_proto_value(json, path, field, message);
  if (json.type != Json::Type::array) refuse_at(path, json.excerpt() + " is not an array");
  std::size_t index = 0;
  for (const Json& element : json.children) {
    write_proto_value(element, element_path(path, index++), field, message);
  }
}

/// By the name in the .proto file, the JSON name, or an extension's full name in brackets.
const pb::FieldDescriptor& proto_field(const pb::Descriptor& type, const std::string& name,
                                       const std::string& path) {
  if (const pb::FieldDescriptor* const field = type.FindFieldByName(name)) return *field;
  if (name.starts_with('[') && name.ends_with(']')) {
    const auto* const field =
        type.file()->pool()->FindExtensionByName(name.substr(1, name.size() - 2));
    if (field != nullptr && field->containing_type() == &type) return *field;
  }
  for (int index = 0; index < type.field_count(); ++index) {
    if (type.field(index)->json_name() == name) return *type.field(index);
  }
  std::string names;
  for (int index = 0; index < type.field_count(); ++index) {
    names.append(index == 0 ? " among " : ", ").append(type.field(index)->name());
  }
  refuse_at(path, "there is no field " + quote(name) + names);
}

/// `null` leaves a field unset, unless the field's type has it as a value.
bool leaves_unset(const Json& json, const pb::FieldDescriptor& field) {
  const pb::Descriptor* const type = field.message_type();
  return json.type == Json::Type::null &&
         (type == nullptr || field.is_repeated() ||
          type->well_known_type() != pb::Descriptor::WELLKNOWNTYPE_VALUE);
}

void write_proto_fields(const Json& json, const std::string& path, pb::Message& message,
                        bool is_in_any = false) {
  if (json.type != Json::Type::object) refuse_at(path, json.excerpt() + " is not an object");
  std::set<const pb::FieldDescriptor*> given;
  for (const Json& member : json.children) {
    if (is_in_any && member.name == "@type") continue;
    const pb::FieldDescriptor& field = proto_field(*message.GetDescriptor(), member.name, path);
    if (!given.insert(&field).second) {
      refuse_at(path, "the field " + quote(field.name()) + " is given twice");
    }
    if (leaves_unset(member, field)) continue;
    if (const pb::OneofDescriptor* const oneof = field.real_containing_oneof()) {
      if (const auto* const other =
              message.GetReflection()->GetOneofFieldDescriptor(message, oneof)) {
        refuse_at(path, quote(other->name()) + " and " + quote(field.name()) +
                            " are in the oneof " + oneof->name() + ", so one of them must be null");
      }
    }
    write_proto_field(member, member_path(path, member.name), field, message);
  }
}

void write_any(const Json& json, const std::string& url, const std::string& path,
               pb::Message& any) {
  const pb::Message* const prototype = prototype_for_url(any, url);
  if (prototype == nullptr) refuse_at(path, "the descriptor has no type " + quote(url));
  const std::unique_ptr<pb::Message> inner(prototype->New());
  if (inner->GetDescriptor()->well_known_type() == pb::Descriptor::WELLKNOWNTYPE_UNSPECIFIED) {
    write_proto_fields(json, path, *inner, /*is_in_any=*/true);
  } else if (json.find("value") != nullptr && json.children.size() == 2) {
    message_from_json(*json.find("value"), path, *inner);
  } else {
    refuse_at(path, R"(a well-known type needs "@type" and "value", and no more)");
  }
  const std::string bytes = serialise_message(*inner);
  parse_message(*prototype, bytes);
  any.GetReflection()->SetString(&any, any.GetDescriptor()->field(0), url);
  any.GetReflection()->SetString(&any, any.GetDescriptor()->field(1), bytes);
}

}  // namespace

void message_from_json(const Json& json, const std::string& path, pb::Message& message) {
  const pb::Descriptor& type = *message.GetDescriptor();
  if (const Json* const url = is_any(type) ? json.find("@type") : nullptr) {
    return write_any(json, url->text, path, message);
  }
  if (const std::unique_ptr<pb::Message> known = well_known_message(type)) {
    // For any other, an object gives its plain fields.
    const bool takes_objects = type.well_known_type() == pb::Descriptor::WELLKNOWNTYPE_STRUCT ||
                               type.well_known_type() == pb::Descriptor::WELLKNOWNTYPE_VALUE;
    if (json.type != Json::Type::object || takes_objects) {
      if (pb::util::JsonStringToMessage(json.dump(), known.get()).ok() &&
          message.ParsePartialFromString(serialise_message(*known))) {
        return;
      }
      refuse_at(path, json.excerpt() + " is not a " + type.full_name());
    }
  }
  write_proto_fields(json, path, message);
}

}  // namespace latchbus::tools
