#include "recording/form.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "common/json.hpp"
#include "common/schema_json.hpp"
#include "common/text.hpp"

namespace latchbus::tools::recording {
namespace {

// A channel's metadata.
constexpr const char* kStyleProperty = "latchbus.form";
constexpr const char* kTypeProperty = "latchbus.type";
constexpr const char* kDTypeProperty = "latchbus.dtype";
constexpr const char* kRankProperty = "latchbus.rank";

/// In the order of `Style`.
constexpr std::array<std::string_view, 8> kStyleNames{"bytes",  "encoded", "text",  "cdr",
                                                      "tensor", "image",   "erase", "missed"};
constexpr const char* kBinaryEncoding = "application/octet-stream";
/// Longer text is unlikely to be read in a viewer, and longer JSON takes too long to check.
constexpr std::size_t kMaxTextBytes = 64 << 10;
constexpr std::size_t kMaxJsonBytes = 16 << 20;

std::string_view property(const mcap::Channel& channel, const char* name) {
  const auto found = channel.metadata.find(name);
  return found != channel.metadata.end() ? std::string_view(found->second) : "";
}

mcap::Channel channel_for(Style style, std::string encoding) {
  const std::string name(kStyleNames.at(static_cast<std::size_t>(style)));
  return {.encoding = std::move(encoding), .metadata = {{kStyleProperty, name}}};
}

Form form_with(Style style, std::string encoding, const mcap::Schema& schema) {
  return {channel_for(style, std::move(encoding)), &schema};
}

Form json_form(Style style, const std::string& name, const std::string& properties) {
  return form_with(style, "json",
                   {.name = "latchbus/" + name,
                    .encoding = "jsonschema",
                    .data = R"({"type":"object","properties":{)" + properties + "}}"});
}

bool is_json(std::string_view text) try {
  return text.size() <= kMaxJsonBytes && parse_json(text).is_structured();
} catch (const JsonError&) {
  return false;
}

/// JSON with no schema is left as bytes, as a program would have published it.
std::optional<Schema> encoded_type_of(const mcap::Channel& channel, const mcap::Schema* schema) {
  if (schema == nullptr && (channel.encoding == "json" || channel.encoding.empty())) {
    return std::nullopt;
  }
  const mcap::Schema given = schema != nullptr ? *schema : mcap::Schema{};
  const std::string encoding = channel.encoding.empty() ? kBinaryEncoding : channel.encoding;
  return encoded_schema(given.name.empty() ? encoding : given.name,
                        {encoding, given.encoding, given.data});
}

[[noreturn]] void refuse_channel(const mcap::Channel& channel, const std::string& fault) {
  throw mcap::Malformed("the channel " + quote(shortened(channel.topic, 200)) + " " + fault);
}

}  // namespace

bool is_own(const mcap::Channel& channel) { return channel.metadata.contains(kStyleProperty); }

Style style_of(const mcap::Channel& channel) {
  if (!is_own(channel)) return Style::encoded;
  const auto* const name = std::ranges::find(kStyleNames, property(channel, kStyleProperty));
  if (name == kStyleNames.end()) refuse_channel(channel, "has a form that this release lacks");
  return static_cast<Style>(name - kStyleNames.begin());
}

Form::Form(const mcap::Channel& channel, const mcap::Schema* schema) try
    : channel_(channel), style_(style_of(channel)) {
  if (schema != nullptr) schema_ = *schema;
  if (style_ == Style::encoded) {
    type_ = encoded_type_of(channel, schema);
  } else if (const std::string_view json = property(channel, kTypeProperty); !json.empty()) {
    type_ = schema_from_json(parse_json(json));
  }
  if (style_ == Style::cdr) {
    if (!type_ || (!has_fixed_size(*type_) && type_->kind != FieldKind::array)) {
      refuse_channel(channel, "has no type that CDR could hold");
    }
    plan_.emplace(*type_);
  } else if (style_ == Style::tensor || style_ == Style::image) {
    const std::optional<DType> dtype = dtype_named(property(channel, kDTypeProperty));
    if (!dtype) refuse_channel(channel, "does not say what its tensors hold");
    dtype_ = *dtype;
    rank_ = property(channel, kRankProperty) == "2" ? 2 : 3;
    tensor_.emplace(dtype_);
  }
} catch (const JsonError& error) {
  refuse_channel(channel, std::string("has a bad type: ") + error.what());
} catch (const Error& error) {
  refuse_channel(channel, std::string("has a bad type: ") + error.what());
}

void Form::write(std::string_view value, std::string_view key, mcap::Time time,
                 std::string& out) const {
  if (channel_.encoding != "cdr" || style_ == Style::encoded) {
    out += value;
    return;
  }
  CdrWriter cdr(out);
  if (style_ == Style::cdr) plan_->write(cdr, value);
  if (style_ == Style::text) cdr.string(value);
  if (style_ == Style::tensor) tensor_->write(cdr, value);
  if (style_ == Style::image) write_image(cdr, value, colours_, key, time);
}

std::string_view Form::read(std::string_view message, std::string& room) const {
  if (style_ == Style::bytes || style_ == Style::encoded) return message;
  CdrReader cdr(message);
  if (style_ == Style::text) return cdr.string();
  room.clear();
  if (style_ == Style::cdr) plan_->read(cdr, room);
  if (style_ == Style::tensor) tensor_->read(cdr, room);
  if (style_ == Style::image) read_image(cdr, dtype_, rank_, room);
  return room;
}

Forms::Forms(Colours colours)
    : binary(channel_for(Style::bytes, kBinaryEncoding), nullptr),
      erase(json_form(Style::erase, "Erase", "")),
      missed(json_form(Style::missed, "Missed",
                       R"("key":{"type":"string"},"missed":{"type":"integer"})")),
      colours_(colours),
      text_(form_with(
          Style::text, "cdr",
          {.name = "std_msgs/msg/String", .encoding = "ros2msg", .data = "string data\n"})),
      json_object_(json_form(Style::bytes, "Json", "")),
      json_array_(channel_for(Style::bytes, "json"), nullptr) {}

const Form& Forms::of_bytes(std::string_view value) {
  const std::size_t start = value.find_first_not_of(" \t\r\n");
  const char first = start != std::string_view::npos ? value[start] : ' ';
  if ((first == '{' || first == '[') && is_json(value)) {
    return first == '{' ? json_object_ : json_array_;
  }
  return value.size() <= kMaxTextBytes && is_text(value) ? text_ : binary;
}

const Form& Forms::of_typed(const Schema& type, std::string_view value, bool wants_image) {
  Style style = type.kind == FieldKind::encoded ? Style::encoded : Style::cdr;
  std::optional<TensorHeader> header;
  if (type.kind == FieldKind::tensor) {
    header = plain_header_of(value);
    style = header && wants_image && is_picture(*header) ? Style::image : Style::tensor;
  }
  // What a viewer's form cannot give back exactly goes as it is.
  if (type.count == 0 || (type.kind == FieldKind::tensor && !header)) style = Style::bytes;
  const std::tuple id(&type, style, header ? header->dtype : DType{},
                      std::size_t{style == Style::image ? header->rank : 0U});
  auto found = typed_.find(id);
  if (found == typed_.end()) found = typed_.emplace(id, make(type, style, header)).first;
  return found->second;
}

Form Forms::make(const Schema& type, Style style, const std::optional<TensorHeader>& header) {
  if (style == Style::encoded) {
    const Encoding& encoding = type.encoding;
    return form_with(
        style, encoding.name,
        {.name = type.name, .encoding = encoding.descriptor_format, .data = encoding.descriptor});
  }
  mcap::Channel channel = channel_for(style, style == Style::bytes ? kBinaryEncoding : "cdr");
  channel.metadata[kTypeProperty] = schema_to_json(type);
  std::optional<mcap::Schema> schema;
  if (header) channel.metadata[kDTypeProperty] = to_string(header->dtype);
  if (style == Style::cdr) schema = ros_schema_of(type, type_names_);
  if (style == Style::tensor) schema = TensorMessage(header->dtype).schema();
  if (style == Style::image) {
    schema = image_schema();
    channel.metadata[kRankProperty] = std::to_string(header->rank);
  }
  Form form(channel, schema ? &*schema : nullptr);
  form.colours_ = colours_;
  return form;
}

}  // namespace latchbus::tools::recording
