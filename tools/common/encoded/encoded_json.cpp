#include "common/encoded/encoded_json.hpp"

#include <algorithm>

#include "common/json_object.hpp"
#include "common/summary.hpp"
#include "common/text.hpp"

namespace latchbus::tools {
namespace {

bool has_field_called_base64(const Schema& schema) try {
  const std::shared_ptr<const Reflection> reflection = reflection_of(schema);
  return reflection && std::ranges::count(reflection->field_names(), "base64") != 0;
} catch (const JsonError&) {
  return false;
}

}  // namespace

Decoded decode(const Schema& schema, std::string_view bytes, const Selection& selection) {
  std::string fault;
  try {
    if (const std::shared_ptr<const Reflection> reflection = reflection_of(schema)) {
      const std::string text = reflection->to_json(bytes, selection);
      return {.text = selection.summary ? shortened(text, kMaxSummaryBytes) : text,
              .has_fields = true};
    }
  } catch (const JsonError& error) {
    fault = printable(error.what());
  }
  return {selection.summary ? bytes_summary(bytes) : json_base64(bytes), fault};
}

void require_well_formed(const Schema& schema, std::string_view bytes) {
  if (const std::shared_ptr<const Reflection> reflection = reflection_of(schema)) {
    static_cast<void>(reflection->to_json(bytes, {}));
  }
}

std::string encode(const Schema& schema, const Json& json, std::string former) {
  const bool is_base64 = json.find("base64") != nullptr && json.children.size() == 1;
  if (is_base64 && !has_field_called_base64(schema)) return bytes_from_json(json);
  if (!former.empty()) {
    if (is_base64 && json.dump() == json_base64(former)) return former;
    const Decoded shown = decode(schema, former);
    if (shown.text == json.dump()) return former;
    if (!shown.has_fields) former.clear();
  }
  const std::shared_ptr<const Reflection> reflection = reflection_of(schema);
  return reflection ? reflection->from_json(json, former) : bytes_from_json(json);
}

}  // namespace latchbus::tools
