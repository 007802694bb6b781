#include "common/encoded/reflection.hpp"

#include <algorithm>
#include <list>

#include "common/json_path.hpp"
#include "common/struct_json.hpp"
#include "common/summary.hpp"
#include "common/text.hpp"

namespace latchbus::tools {
namespace {

/// A recording may have channels of JSON. Their descriptors add nothing that is needed here.
class JsonReflection final : public Reflection {
 public:
  [[nodiscard]] std::string to_json(std::string_view bytes,
                                    const Selection& /*selection*/) const override {
    return parse_json(bytes).dump();
  }
  [[nodiscard]] std::string from_json(const Json& json,
                                      std::string_view /*former*/) const override {
    return json.dump();
  }
  [[nodiscard]] std::vector<std::string> field_names() const override { return {}; }
};

struct ReflectedType {
  Schema schema;
  std::shared_ptr<const Reflection> reflection;
  std::string fault;
};

ReflectedType reflect(const Schema& schema) try {
  const auto make = schema.encoding.name == "protobuf" ? reflect_protobuf : reflect_flatbuffer;
  return {schema, make(schema.name, schema.encoding.descriptor), ""};
} catch (const JsonError& error) {
  return {schema, nullptr,
          printable("the descriptor of " + schema.name + " is malformed: " + error.what())};
}

}  // namespace

bool Selection::takes(std::string_view field) const {
  return paths.empty() ||
         std::ranges::any_of(paths, [&](const auto& path) { return path_starts_at(path, field); });
}

std::shared_ptr<const Reflection> reflection_of(const Schema& schema) {
  const Encoding& encoding = schema.encoding;
  if (encoding.name == "json") return std::make_shared<JsonReflection>();
  if (encoding.descriptor.empty() ||
      (encoding.name != "protobuf" && encoding.name != "flatbuffer")) {
    return nullptr;
  }
  constexpr std::size_t kRemembered = 256;
  thread_local std::list<ReflectedType> recent;
  const auto known = std::ranges::find(recent, schema, &ReflectedType::schema);
  if (known != recent.end()) {
    recent.splice(recent.begin(), recent, known);
  } else {
    recent.push_front(reflect(schema));
    if (recent.size() > kRemembered) recent.pop_back();
  }
  if (!recent.front().reflection) throw JsonError(recent.front().fault);
  return recent.front().reflection;
}

void refuse_at(const std::string& path, const std::string& fault) {
  throw JsonError(printable(path + ": " + fault));
}

std::string fixed_from_json(const Field& field, const Json& json, const std::string& path) try {
  return struct_from_json(field, json);
} catch (const JsonError& error) {
  const std::string_view fault = error.what();  // It starts with the field's own name.
  throw JsonError(printable(path).append(fault.substr(printable(field.name).size())));
}

void add_member(std::string& object, std::string_view name, std::string_view json) {
  if (object.size() > 1) object += ',';
  object.append(quote(name)).append(":").append(json);
}

std::string array_to_json(std::size_t count, bool summary,
                          const std::function<std::string(std::size_t)>& element) {
  if (summary) return array_summary({&count, 1}, element);
  std::string text = "[";
  for (std::size_t index = 0; index < count; ++index) {
    if (index > 0) text += ',';
    text += element(index);
  }
  return text + ']';
}

}  // namespace latchbus::tools
