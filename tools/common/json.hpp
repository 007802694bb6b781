// Reads JSON and loses nothing: members keep their order, and numbers their digits.
//
// An array or object is kept as compact text, which is what `Json::dump` gives, and its children
// are made as they are visited. So a document takes about its own size in memory, where a tree of
// small numbers would take fifty times that.
#pragma once

#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <functional>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

namespace latchbus::tools {

/// Text that is not JSON, or JSON that is not what was wanted. The message names the place.
struct JsonError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct JsonSyntaxError : JsonError {
  JsonSyntaxError(std::size_t column, const std::string& why)
      : JsonError("bad JSON at column " + std::to_string(column) + ": " + why), cause(why) {}

  std::string cause;
};

/// Steps through the compact text of an array or object, and copies nothing.
class JsonCursor {
 public:
  explicit JsonCursor(std::string_view structured) : rest_(structured) {}

  /// Moves to the next child. False if there is none.
  bool next();
  [[nodiscard]] std::string_view name() const { return name_; }  ///< With its quotes and escapes.
  [[nodiscard]] std::string_view value() const { return value_; }

  /// The value that compact text starts with.
  static std::string_view first_value(std::string_view compact);

 private:
  std::string_view rest_;
  std::string_view name_;
  std::string_view value_;
};

struct Json;

/// The elements of an array, or the members of an object.
class JsonChildren {
 public:
  /// The child that it gives lasts until its next step.
  class Iterator;

  [[nodiscard]] Iterator begin() const;
  [[nodiscard]] static std::default_sentinel_t end() { return {}; }
  [[nodiscard]] bool empty() const { return text_.size() <= 2; }
  [[nodiscard]] Json front() const;
  // These two walk from the first child, so in a loop use the iterator.
  [[nodiscard]] std::size_t size() const;
  Json operator[](std::size_t index) const;

  /// The compact text of their array or object.
  [[nodiscard]] std::string_view text() const { return text_; }

 private:
  friend struct Json;
  friend class JsonCompactor;

  /// For a value, and perhaps its name, that lie in the document.
  [[nodiscard]] Json make(std::string_view value, std::string_view name = {}) const;

  std::shared_ptr<const std::string> document_;
  std::string_view text_;
  mutable std::forward_list<Json> found_;  ///< What `Json::find` has given out.
};

struct Json {
  enum class Type : std::uint8_t { null, boolean, number, string, array, object };

  Type type = Type::null;
  /// A string's characters, or a number, `true`, `false` or `null` as it was written.
  std::string text{};
  JsonChildren children{};
  std::string name{};  ///< Of a member.

  [[nodiscard]] bool is_structured() const { return type == Type::array || type == Type::object; }
  /// An object's first member of that name, or null. It lasts as long as this object.
  [[nodiscard]] const Json* find(std::string_view member) const;
  /// On one line, with no spaces, and safe to print.
  [[nodiscard]] std::string dump() const;
  /// The start of `dump`, for an error's message.
  [[nodiscard]] std::string excerpt() const;
};

class JsonChildren::Iterator {
 public:
  explicit Iterator(const JsonChildren& children) : children_(&children), cursor_(children.text_) {
    ++*this;
  }

  Json& operator*() { return child_; }
  Iterator& operator++();
  bool operator==(std::default_sentinel_t /*end*/) const { return ended_; }

 private:
  const JsonChildren* children_;
  JsonCursor cursor_;
  Json child_;
  bool ended_ = false;
};

/// Whatever walks a document may recurse, so deeper ones are refused.
inline constexpr std::size_t kMaxJsonDepth = 200;

/// Throws `JsonError`, naming the column.
Json parse_json(std::string_view text);

/// Takes one value from the front of `rest`. Whenever that is used up, `refill` gives it more text,
/// or returns false at the end. The column of a `JsonSyntaxError` counts from the value's start.
Json take_json(std::string_view& rest, const std::function<bool()>& refill);

/// The text as it stands inside a JSON string that is all ASCII.
std::string json_escape(std::string_view text);
/// The characters of a JSON string that is known to be well-formed, and has its quotes.
std::string json_unquote(std::string_view quoted);

/// The reverse of `json_bytes`: takes a string, or `{"base64":"…"}`. Throws `JsonError`.
std::string bytes_from_json(const Json& json);

/// Paths such as `arm.joints[2].angle`.
inline std::string member_path(const std::string& parent, const std::string& name) {
  return parent.empty() ? name : parent + '.' + name;
}
inline std::string element_path(const std::string& parent, std::size_t index) {
  return parent + '[' + std::to_string(index) + ']';
}

}  // namespace latchbus::tools
