#include "json_members.hpp"

#include <optional>
#include <stdexcept>

#include "common/json.hpp"
#include "common/text.hpp"

namespace latchbus::tools::cli {
namespace {

class MemberSetter {
 public:
  MemberSetter(std::string_view path, std::string_view text) : path_(path), text_(text) {}

  /// The JSON of the part whose path is `here`, with the change made if it lies inside.
  std::string rewrite(const Json& json, const std::string& here) {
    if (here == path_) return new_value(json.type == Json::Type::string);
    const bool is_object = json.type == Json::Type::object;
    if (!json.is_structured() || !path_.starts_with(here)) return json.dump();
    std::string parts;
    std::size_t index = 0;
    for (const Json& child : json.children) {
      if (index != 0) parts += ',';
      if (is_object) parts += quote(child.name) + ':';
      parts +=
          rewrite(child, is_object ? member_path(here, child.name) : element_path(here, index));
      ++index;
    }
    if (!is_object) return std::string("[").append(parts) + ']';
    if (const std::optional<std::string_view> name = member_of(here); name && !is_done_) {
      if (index != 0) parts += ',';
      parts += quote(*name) + ':' + new_value(false);
    }
    return std::string("{").append(parts) + '}';
  }

  [[nodiscard]] bool is_done() const { return is_done_; }

 private:
  /// The path's last name, if the rest of it is `parent`.
  [[nodiscard]] std::optional<std::string_view> member_of(const std::string& parent) const {
    const std::string prefix = member_path(parent, "");
    if (!path_.starts_with(prefix) || path_.size() == prefix.size()) return std::nullopt;
    const std::string_view name = path_.substr(prefix.size());
    return name.find_first_of(".[") == std::string_view::npos ? std::optional(name) : std::nullopt;
  }

  std::string new_value(bool replaces_a_string) {
    is_done_ = true;
    try {
      const Json given = parse_json(text_);
      if (!replaces_a_string || given.type == Json::Type::string) return given.dump();
    } catch (const JsonError& error) {
      if (!replaces_a_string && text_.find_first_of("[{") == 0) {
        throw std::invalid_argument(printable(path_) + ": " + error.what());
      }
    }
    if (!is_text(text_)) throw std::invalid_argument(printable(path_) + ": the text is not UTF-8");
    return quote(text_);
  }

  std::string_view path_;
  std::string_view text_;
  bool is_done_ = false;
};

}  // namespace

std::string with_member_set(std::string_view object, std::string_view path,
                            std::string_view text) try {
  const Json json = parse_json(object);
  if (!json.is_structured()) throw JsonError("it is " + json.excerpt());
  MemberSetter setter(path, text);
  std::string changed = setter.rewrite(json, "");
  if (setter.is_done()) return changed;
  throw std::invalid_argument("the value has no member or element that could hold " + quote(path));
} catch (const JsonError& error) {
  throw std::invalid_argument(
      std::string("--set needs a typed value or a JSON object, and this is neither: ") +
      error.what());
}

}  // namespace latchbus::tools::cli
