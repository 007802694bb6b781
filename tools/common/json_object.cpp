#include "common/json_object.hpp"

#include <algorithm>

#include "common/text.hpp"

namespace latchbus::tools {

JsonObject& JsonObject::text(std::string_view name, std::string_view text) {
  return json(name, quote(text));
}

JsonObject& JsonObject::number(std::string_view name, std::uint64_t number) {
  return json(name, std::to_string(number));
}

JsonObject& JsonObject::boolean(std::string_view name, bool truth) {
  return json(name, truth ? "true" : "false");
}

JsonObject& JsonObject::json(std::string_view name, std::string_view json) {
  if (!members_.empty()) members_ += ',';
  members_.append(quote(name)).append(":").append(json);
  return *this;
}

std::string json_array(const std::vector<std::string>& elements) {
  return '[' + joined(elements, ",") + ']';
}

std::string json_strings(const std::vector<std::string>& texts) {
  std::vector<std::string> elements(texts.size());
  std::ranges::transform(texts, elements.begin(), quote);
  return json_array(elements);
}

std::string json_base64(std::string_view bytes) { return R"({"base64":")" + base64(bytes) + "\"}"; }

std::string json_bytes(std::string_view bytes) {
  return is_text(bytes) ? quote(bytes) : json_base64(bytes);
}

}  // namespace latchbus::tools
