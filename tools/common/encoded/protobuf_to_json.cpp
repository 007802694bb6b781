// A protobuf message in that format's JSON mapping. The library's own printer cannot summarise,
// drops groups, and shows an unset proto2 field as set, so it serves only for well-known types.
#include <google/protobuf/util/json_util.h>

#include <map>
#include <optional>

#include <latchbus/describe.hpp>

#include "common/encoded/protobuf.hpp"
#include "common/json_object.hpp"
#include "common/struct_json.hpp"
#include "common/summary.hpp"
#include "common/text.hpp"

namespace latchbus::tools {
namespace {

/// One field of a message, or one element of a repeated field.
struct ProtoValue {
  const pb::Message& message;
  const pb::FieldDescriptor& field;
  int index = 0;

  [[nodiscard]] decltype(auto) get(auto single, auto repeated, auto... more) const {
    const pb::Reflection& access = *message.GetReflection();
    return field.is_repeated() ? (access.*repeated)(message, &field, index, more...)
                               : (access.*single)(message, &field, more...);
  }

  [[nodiscard]] std::string number(auto single, auto repeated) const {
    auto value = get(single, repeated);
    return leaf_to_json(schema_of<decltype(value)>(),
                        {reinterpret_cast<const char*>(&value), sizeof value});
  }
};

class MessagePrinter {
 public:
  explicit MessagePrinter(bool summary) : summary_(summary) {}

  std::string print(const pb::Message& message, const Selection& selection = {}) {
    // Parsing limits the depth too, but each Any is parsed anew. A level may be two of JSON's.
    constexpr std::size_t kMaxDepth = kMaxJsonDepth / 2 - 5;
    if (++depth_ > kMaxDepth) {
      throw JsonError("the value is nested more than " + std::to_string(kMaxDepth) + " deep");
    }
    std::optional<std::string> text =
        is_any(*message.GetDescriptor()) ? print_any(message) : print_well_known(message);
    if (!text) text = print_fields(message, selection);
    --depth_;
    return *std::move(text);
  }

 private:
  /// Empty too for a value that its form cannot show, such as a time after the year 9999.
  [[nodiscard]] std::optional<std::string> print_well_known(const pb::Message& message) const {
    const std::unique_ptr<pb::Message> known = well_known_message(*message.GetDescriptor());
    std::string text;
    if (!known || (summary_ && message.ByteSizeLong() > kMaxSummaryBytes) ||
        !known->ParseFromString(serialise_message(message)) ||
        !pb::util::MessageToJsonString(*known, &text).ok() || text.empty()) {
      return std::nullopt;
    }
    return parse_json(text).dump();
  }

  std::optional<std::string> print_any(const pb::Message& any) {
    const pb::Descriptor& type = *any.GetDescriptor();
    const std::string url = any.GetReflection()->GetString(any, type.field(0));
    const pb::Message* const prototype = prototype_for_url(any, url);
    if (prototype == nullptr) return std::nullopt;
    const std::string inner =
        print(*parse_message(*prototype, any.GetReflection()->GetString(any, type.field(1))));
    std::string text = "{";
    add_member(text, "@type", quote(url));
    if (prototype->GetDescriptor()->well_known_type() !=
        pb::Descriptor::WELLKNOWNTYPE_UNSPECIFIED) {
      add_member(text, "value", inner);
      return text + '}';
    }
    return text + (inner == "{}" ? "" : ",") + inner.substr(1);
  }

  /// A field that cannot tell "unset" from its default is shown even so, for a plot needs its
  /// zeros.
  std::string print_fields(const pb::Message& message, const Selection& selection) {
    const pb::Descriptor& type = *message.GetDescriptor();
    const pb::Reflection& access = *message.GetReflection();
    std::string text = "{";
    const auto add = [&](const std::string& name, const pb::FieldDescriptor& field) {
      if (selection.takes(name) && !is_full(text))
        add_member(text, name, print_field(message, field));
    };
    for (int index = 0; index < type.field_count(); ++index) {
      const pb::FieldDescriptor& field = *type.field(index);
      if (!field.has_presence() || access.HasField(message, &field)) add(field.name(), field);
    }
    if (type.extension_range_count() > 0) {
      std::vector<const pb::FieldDescriptor*> fields;
      access.ListFields(message, &fields);
      for (const pb::FieldDescriptor* field : fields) {
        if (field->is_extension()) add('[' + field->full_name() + ']', *field);
      }
    }
    return text + '}';
  }

  std::string print_field(const pb::Message& message, const pb::FieldDescriptor& field) {
    if (!field.is_repeated()) return print_value({message, field});
    if (field.is_map()) return print_map(message, field);
    const int count = message.GetReflection()->FieldSize(message, &field);
    return array_to_json(static_cast<std::size_t>(count), summary_, [&](std::size_t index) {
      return print_value({message, field, static_cast<int>(index)});
    });
  }

  /// In the order of the keys' text. Of two entries with one key the last counts.
  std::string print_map(const pb::Message& message, const pb::FieldDescriptor& field) {
    const pb::Reflection& access = *message.GetReflection();
    const pb::FieldDescriptor& key = *field.message_type()->map_key();
    std::map<std::string, const pb::Message*> entries;
    for (int index = 0; index < access.FieldSize(message, &field); ++index) {
      const pb::Message& entry = access.GetRepeatedMessage(message, &field, index);
      const bool is_text = key.cpp_type() == pb::FieldDescriptor::CPPTYPE_STRING;
      entries[is_text ? entry.GetReflection()->GetString(entry, &key) : print_value({entry, key})] =
          &entry;
    }
    std::string text = "{";
    for (const auto& [name, entry] : entries) {
      if (is_full(text)) break;
      add_member(text, name, print_value({*entry, *field.message_type()->map_value()}));
    }
    return text + '}';
  }

  std::string print_value(const ProtoValue& value) {
    using Access = pb::Reflection;
    switch (value.field.cpp_type()) {
      case pb::FieldDescriptor::CPPTYPE_INT32:
        return value.number(&Access::GetInt32, &Access::GetRepeatedInt32);
      case pb::FieldDescriptor::CPPTYPE_INT64:
        return value.number(&Access::GetInt64, &Access::GetRepeatedInt64);
      case pb::FieldDescriptor::CPPTYPE_UINT32:
        return value.number(&Access::GetUInt32, &Access::GetRepeatedUInt32);
      case pb::FieldDescriptor::CPPTYPE_UINT64:
        return value.number(&Access::GetUInt64, &Access::GetRepeatedUInt64);
      case pb::FieldDescriptor::CPPTYPE_FLOAT:
        return value.number(&Access::GetFloat, &Access::GetRepeatedFloat);
      case pb::FieldDescriptor::CPPTYPE_DOUBLE:
        return value.number(&Access::GetDouble, &Access::GetRepeatedDouble);
      case pb::FieldDescriptor::CPPTYPE_BOOL:
        return value.number(&Access::GetBool, &Access::GetRepeatedBool);
      case pb::FieldDescriptor::CPPTYPE_ENUM: {
        const int number = value.get(&Access::GetEnumValue, &Access::GetRepeatedEnumValue);
        const auto* const named = value.field.enum_type()->FindValueByNumber(number);
        return named != nullptr ? quote(named->name()) : std::to_string(number);
      }
      case pb::FieldDescriptor::CPPTYPE_STRING:
        return print_string(value);
      case pb::FieldDescriptor::CPPTYPE_MESSAGE:
        break;
    }
    const Access& access = *value.message.GetReflection();
    return print(value.field.is_repeated()
                     ? access.GetRepeatedMessage(value.message, &value.field, value.index)
                     : access.GetMessage(value.message, &value.field));
  }

  [[nodiscard]] std::string print_string(const ProtoValue& value) const {
    std::string scratch;
    const std::string& bytes = value.get(&pb::Reflection::GetStringReference,
                                         &pb::Reflection::GetRepeatedStringReference, &scratch);
    if (value.field.type() == pb::FieldDescriptor::TYPE_BYTES) {
      return summary_ ? bytes_summary(bytes) : quote(base64(bytes));
    }
    return summary_ ? text_summary(bytes) : json_bytes(bytes);
  }

  [[nodiscard]] bool is_full(const std::string& text) const {
    return summary_ && text.size() > kMaxSummaryBytes;
  }

  bool summary_;
  std::size_t depth_ = 0;
};

}  // namespace

std::string message_to_json(const pb::Message& message, const Selection& selection) {
  return MessagePrinter(selection.summary).print(message, selection);
}

}  // namespace latchbus::tools
