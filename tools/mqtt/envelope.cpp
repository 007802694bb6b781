#include "mqtt/envelope.hpp"

#include <algorithm>
#include <charconv>
#include <stdexcept>

#include "common/encoded/encoded_json.hpp"
#include "common/schema_json.hpp"
#include "common/struct_json.hpp"
#include "common/text.hpp"
#include "common/value_type.hpp"

namespace latchbus::mqtt {
namespace {

constexpr std::size_t kMaxPropertyBytes = UINT16_MAX;

/// Only an undescribed struct has nothing to show but its bytes.
bool has_json_form(const Schema& schema) { return schema.kind != FieldKind::opaque; }

/// The least that tells the type from others, for one whose description is too long to send.
Schema in_outline(Schema schema) {
  const auto as_opaque = [](const Field& field) {
    return Field{field.name, FieldKind::opaque, field.offset, field.size, field.count, {}};
  };
  if (has_fixed_size(schema)) return as_opaque(schema);
  for (Field& part : schema.fields) part = as_opaque(part);
  schema.encoding.descriptor.clear();
  return schema;
}

/// A description that is too long for one property goes in several, each of whole characters.
void add_in_pieces(Packet& packet, std::string_view text) {
  while (!text.empty()) {
    std::size_t size = std::min(text.size(), kMaxPropertyBytes);
    while (size != text.size() && (text[size] & 0xC0) == 0x80) --size;
    packet.properties.emplace_back(kDetailsProperty, text.substr(0, size));
    text.remove_prefix(size);
  }
}

std::string details_of(const Packet& packet) {
  std::string text;
  for (const auto& [name, piece] : packet.properties) {
    if (name == kDetailsProperty) text += piece;
  }
  return text;
}

bool is_json_object(std::string_view text) try {
  return tools::parse_json(text).type == tools::Json::Type::object;
} catch (const tools::JsonError&) {
  return false;
}

/// A device may send an encoded message as it is, or as JSON. One of protobuf may well be all text.
std::string encoded_bytes_as(const Schema& schema, const Packet& packet) try {
  if (packet.content_type == "application/json" ||
      (packet.content_type != "application/octet-stream" && schema.encoding.name != "json" &&
       is_json_object(packet.payload))) {
    return tools::encode(schema, tools::parse_json(packet.payload));
  }
  tools::require_well_formed(schema, packet.payload);
  return packet.payload;
} catch (const tools::JsonError& error) {
  throw std::invalid_argument(error.what());
}

/// Text is never taken for bytes, though it may happen to have the type's size.
bool is_binary(const Packet& packet, const Schema& schema, bool is_declared) {
  if (packet.content_type == "application/octet-stream" || !has_json_form(schema)) return true;
  const bool is_text = tools::printable(packet.payload, "\t\r\n") == packet.payload;
  return !is_declared && !is_text;
}

/// The value that a stock client means. `is_declared` is for a type from `--type`. Text keeps those
/// of the `former` bytes that no field shows.
std::string bytes_as(const Schema& schema, const Packet& packet, bool is_declared,
                     const std::string& former) try {
  if (schema.kind == FieldKind::encoded) return encoded_bytes_as(schema, packet);
  if (!is_binary(packet, schema, is_declared))
    return tools::bytes_from_text(schema, packet.payload, former);
  if (fits(schema, tools::bytes_of(packet.payload))) return packet.payload;
  throw std::invalid_argument("the payload has " + std::to_string(packet.payload.size()) +
                              (has_fixed_size(schema)
                                   ? " bytes, not " + std::to_string(schema.size * schema.count)
                                   : " bytes, which are no value of it"));
} catch (const std::invalid_argument& error) {
  const std::string fault = error.what();
  const std::string type = fault.starts_with(schema.name) ? "" : schema.name + ": ";
  throw std::runtime_error("the key holds " + type + fault);
}

}  // namespace

Packet Envelopes::wrap(std::string_view key, const Value* value, bool retain) {
  Packet packet{.topic = options_.topic_of(key), .retain = retain};
  packet.properties.reserve(4);
  packet.properties.emplace_back(kOriginProperty, options_.id);
  if (value == nullptr) {
    packet.properties.emplace_back(kKindProperty, "erase");
    return packet;
  }

  packet.payload = value->text();
  if (packet.payload.empty() && retain) {
    packet.payload.assign(1, '\0');  // With no payload, the broker would clear the topic.
    packet.properties.emplace_back(kKindProperty, "empty");
  }
  const Schema* schema = schemas_.find(*value);
  if (schema == nullptr) return packet;

  auto& [plain, detailed] = texts_by_tag_[value->type_tag()];
  if (plain.empty()) {
    // A bridge of release 0.1 refuses a schema that has details, so those go separately.
    plain = tools::schema_to_json(without_details(*schema));
    if (plain.size() > kMaxPropertyBytes) plain = tools::schema_to_json(in_outline(*schema));
    detailed = tools::schema_to_json(*schema);
  }
  packet.properties.emplace_back(kTypeProperty, plain);
  // Only what a bridge of release 0.1 would not read as before goes in more than one piece.
  if (detailed != plain &&
      (detailed.size() <= kMaxPropertyBytes || !has_fixed_size(*schema) || schema->evolves)) {
    add_in_pieces(packet, detailed);
  }
  if (options_.json && has_json_form(*schema) && value->size() != 0 &&
      value->size() <= kMaxPropertyBytes) {
    // JSON leaves out undescribed fields and more, so the exact bytes go along for other bridges.
    packet.correlation_data = std::move(packet.payload);
    packet.payload = tools::struct_to_json(*schema, packet.correlation_data);
    packet.content_type = "application/json";
    packet.properties.emplace_back(kKindProperty, "json");
  }
  return packet;
}

Content Envelopes::unwrap(std::string_view key, const Packet& packet,
                          const std::optional<Value>& current) {
  Content content;
  const std::string* kind = packet.property(kKindProperty);
  if (kind == nullptr) {
    content.erase = packet.retain && packet.payload.empty();
    content.bytes = packet.payload;
  } else if (*kind == "erase") {
    content.erase = true;
  } else if (*kind == "json") {
    content.bytes = packet.correlation_data;
  } else if (*kind != "empty") {
    throw std::runtime_error("its latchbus-kind is unknown: " + tools::quote(*kind));
  }
  if (content.erase) return content;

  if (const std::string* type = packet.property(kTypeProperty)) {
    const std::string detailed = details_of(packet);
    content.schema = parse_type(!detailed.empty() ? detailed : *type);
    if (!fits(*content.schema, tools::bytes_of(content.bytes))) {
      throw std::runtime_error("it does not have the size that its latchbus-type gives");
    }
  } else if (packet.property(kOriginProperty) == nullptr) {
    const Schema* declared = bridge::type_of(options_.types, key);
    const Schema* schema = declared == nullptr && current ? schemas_.find(*current) : declared;
    if (schema != nullptr) {
      const Schema* held = current ? schemas_.find(*current) : nullptr;
      const bool replaces_its_like =
          held == schema || (held != nullptr && same_type(*held, *schema));
      content.bytes =
          bytes_as(*schema, packet, declared != nullptr, replaces_its_like ? current->text() : "");
      content.schema = std::make_shared<Schema>(*schema);
    }
  }
  return content;
}

bool Envelopes::is_same(const Content& content, const std::optional<Value>& current) {
  if (!current || content.erase) return !current && content.erase;
  if (tools::chars_of(current->bytes()) != content.bytes) return false;
  const Schema* schema = schemas_.find(*current);
  if (schema == nullptr || !content.schema) return schema == nullptr && !content.schema;
  return *schema == *content.schema || same_type(*schema, *content.schema);
}

Content Envelopes::content_of(const Value& value) {
  const Schema* schema = schemas_.find(value);
  return {value.text(), schema != nullptr ? std::make_shared<Schema>(*schema) : nullptr};
}

std::shared_ptr<const Schema> Envelopes::parse_type(const std::string& text) try {
  if (const auto known = schemas_by_text_.find(text); known != schemas_by_text_.end()) {
    return known->second;
  }
  auto schema = std::make_shared<const Schema>(tools::schema_from_json(tools::parse_json(text)));
  if (schemas_by_text_.size() >= kMaxTypes) schemas_by_text_.clear();
  return schemas_by_text_[text] = std::move(schema);
} catch (const tools::JsonError& error) {
  throw std::runtime_error(std::string("its latchbus-type is malformed: ") + error.what());
}

std::optional<Stamp> stamp_of(const Packet& packet) {
  const std::string* text = packet.property(kStampProperty);
  if (text == nullptr) return std::nullopt;
  const std::optional<Stamp> stamp = Stamp::parse(*text);
  if (!stamp) throw std::runtime_error("its latchbus-stamp is malformed: " + tools::quote(*text));
  return stamp;
}

Hash entry_point(const std::string& bridge, const std::string& topic) {
  return hash_of(tools::bytes_of(bridge + '/' + topic));
}

Hash entry_point_of(const Packet& packet) {
  Hash hash = 0;
  if (const std::string* text = packet.property(kEntryProperty)) {
    std::from_chars(text->data(), text->data() + text->size(), hash);
  }
  return hash;
}

}  // namespace latchbus::mqtt
