#include "common/json.hpp"

#include <algorithm>
#include <utility>

#include <nlohmann/json.hpp>

#include "common/text.hpp"

namespace latchbus::tools {
namespace {

using Type = Json::Type;

/// The parser's message without its own numbering, and without the input, which may be huge.
std::string cause_of(std::string_view message) {
  const std::size_t dash = message.find(" - ");
  message.remove_prefix(dash != std::string_view::npos ? dash + 3 : message.find("] ") + 2);
  constexpr std::size_t kMaxBytes = 160;
  return printable(message.substr(0, std::min(kMaxBytes, message.find("; last read"))));
}

/// Takes the parser's events.
class TreeBuilder {
 public:
  bool null() { return add(Type::null, "null"); }
  bool boolean(bool truth) { return add(Type::boolean, truth ? "true" : "false"); }
  // Only a number with a minus sign comes here, so 0 was written as -0.
  bool number_integer(std::int64_t number) {
    return add(Type::number, number == 0 ? "-0" : std::to_string(number));
  }
  bool number_unsigned(std::uint64_t number) { return add(Type::number, std::to_string(number)); }
  bool number_float(double /*rounded*/, const std::string& digits) {
    return add(Type::number, digits);
  }
  bool string(std::string& text) { return add(Type::string, std::move(text)); }
  static bool binary(nlohmann::json::binary_t& /*bytes*/) { return false; }

  bool start_object(std::size_t /*size*/) { return open(Type::object); }
  bool start_array(std::size_t /*size*/) { return open(Type::array); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }
  bool key(std::string& name) {
    name_ = std::move(name);
    return true;
  }

  static bool parse_error(std::size_t column, const std::string& /*token*/,
                          const std::exception& error) {
    throw JsonError("bad JSON at column " + std::to_string(column) + ": " + cause_of(error.what()));
  }

  Json take() { return std::move(holder_.children.front()); }

 private:
  bool add(Type type, std::string text) {
    open_.back()->children.push_back({type, std::move(text), {}, std::exchange(name_, {})});
    return true;
  }
  bool open(Type type) {
    if (open_.size() > kMaxJsonDepth) {
      throw JsonError("the JSON is nested more than " + std::to_string(kMaxJsonDepth) + " deep");
    }
    add(type, "");
    open_.push_back(&open_.back()->children.back());
    return true;
  }
  bool close() {
    open_.pop_back();
    return true;
  }

  Json holder_;
  std::vector<Json*> open_{&holder_};
  std::string name_;
};

void append(std::string& text, const Json& json) {
  if (!json.is_structured()) {
    text += json.type == Type::string ? quote(json.text) : json.text;
    return;
  }
  const bool is_object = json.type == Type::object;
  text += is_object ? '{' : '[';
  for (const Json& child : json.children) {
    if (&child != json.children.data()) text += ',';
    if (is_object) text.append(quote(child.name)).append(":");
    append(text, child);
  }
  text += is_object ? '}' : ']';
}

}  // namespace

const Json* Json::find(std::string_view member) const {
  if (type != Type::object) return nullptr;
  const auto found = std::ranges::find(children, member, &Json::name);
  return found == children.end() ? nullptr : &*found;
}

std::string Json::dump() const {
  std::string result;
  append(result, *this);
  return result;
}

std::string Json::excerpt() const {
  constexpr std::size_t kMaxBytes = 40;
  return shortened(dump(), kMaxBytes);
}

Json parse_json(std::string_view text) {
  // The parser would take a NUL for the end, and miss whatever follows.
  if (const std::size_t nul = text.find('\0'); nul != std::string_view::npos) {
    throw JsonError("bad JSON at column " + std::to_string(nul + 1) + ": a NUL byte");
  }
  TreeBuilder builder;
  nlohmann::json::sax_parse(text.begin(), text.end(), &builder);
  return builder.take();
}

std::string json_escape(std::string_view text) {
  const std::string quoted = nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/true);
  return quoted.substr(1, quoted.size() - 2);
}

std::string bytes_from_json(const Json& json) {
  if (json.type == Type::string) return json.text;
  const Json* digits = json.find("base64");
  if (digits == nullptr || digits->type != Type::string || json.children.size() != 1) {
    throw JsonError(json.excerpt() + R"( is neither a string nor {"base64":"..."})");
  }
  std::optional<std::string> bytes = from_base64(digits->text);
  if (!bytes) throw JsonError(digits->excerpt() + " is not base64");
  return *std::move(bytes);
}

}  // namespace latchbus::tools
