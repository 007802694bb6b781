#include "common/json.hpp"

#include <algorithm>
#include <utility>

#include <nlohmann/json.hpp>

#include "common/text.hpp"

namespace latchbus::tools {
namespace {

using Type = Json::Type;

/// The parser's message without its own numbering, and without the input, which may be huge.
std::string cause_of(std::string_view message, std::string_view last_read) {
  if (last_read.ends_with("-I") || message.find("invalid literal") != std::string_view::npos) {
    if (last_read.ends_with('N') || last_read.ends_with('I')) {
      return "JSON has no NaN or Infinity. Write null, or put the word in quotes";
    }
    if (last_read.ends_with('/') || last_read.ends_with('#')) return "JSON has no comments";
  }
  const std::size_t dash = message.find(" - ");
  message.remove_prefix(dash != std::string_view::npos ? dash + 3 : message.find("] ") + 2);
  constexpr std::size_t kMaxBytes = 160;
  return printable(message.substr(0, std::min(kMaxBytes, message.find("; last read"))));
}

/// Text that comes in pieces, as the iterator that the parser wants. It is only ever compared with
/// the end.
struct PieceIterator {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = char;

  char operator*() const { return rest->front(); }
  PieceIterator& operator++() {
    rest->remove_prefix(1);
    return *this;
  }
  bool operator==(const PieceIterator& /*end*/) const { return rest->empty() && !(*refill)(); }

  std::string_view* rest;
  const std::function<bool()>* refill;
};

Type type_of(std::string_view compact) {
  switch (compact.front()) {
    case '{':
      return Type::object;
    case '[':
      return Type::array;
    case '"':
      return Type::string;
    case 'n':
      return Type::null;
    case 't':
    case 'f':
      return Type::boolean;
    default:
      return Type::number;
  }
}

}  // namespace

/// Turns the parser's events into compact text.
class JsonCompactor {
 public:
  static Json read(PieceIterator text, bool to_the_end) {
    JsonCompactor compactor;
    nlohmann::json::sax_parse(text, text, &compactor, nlohmann::json::input_format_t::json,
                              to_the_end);
    JsonChildren holder;
    holder.document_ = std::make_shared<const std::string>(std::move(compactor.text_));
    return holder.make(*holder.document_);
  }

  bool null() { return add("null"); }
  bool boolean(bool truth) { return add(truth ? "true" : "false"); }
  // Only a number with a minus sign comes here, so 0 was written as -0.
  bool number_integer(std::int64_t number) {
    return add(number == 0 ? "-0" : std::to_string(number));
  }
  bool number_unsigned(std::uint64_t number) { return add(std::to_string(number)); }
  bool number_float(double /*rounded*/, const std::string& digits) { return add(digits); }
  bool string(std::string& text) { return add(quote(std::exchange(text, {}))); }
  static bool binary(nlohmann::json::binary_t& /*bytes*/) { return false; }

  bool start_object(std::size_t /*size*/) { return open("{"); }
  bool start_array(std::size_t /*size*/) { return open("["); }
  bool end_object() { return close('}'); }
  bool end_array() { return close(']'); }
  bool key(std::string& name) { return add(quote(name) + ':'); }

  static bool parse_error(std::size_t column, const std::string& last_read,
                          const std::exception& error) {
    throw JsonSyntaxError(column, cause_of(error.what(), last_read));
  }

 private:
  bool add(std::string_view token) {
    const char last = text_.empty() ? ':' : text_.back();
    if (last != ':' && last != '[' && last != '{') text_ += ',';
    text_ += token;
    return true;
  }
  bool open(std::string_view bracket) {
    if (++depth_ > kMaxJsonDepth) {
      throw JsonError("the JSON is nested more than " + std::to_string(kMaxJsonDepth) + " deep");
    }
    return add(bracket);
  }
  bool close(char bracket) {
    --depth_;
    text_ += bracket;
    return true;
  }

  std::string text_;
  std::size_t depth_ = 0;
};

std::string_view JsonCursor::first_value(std::string_view compact) {
  std::size_t depth = 0;
  std::size_t end = 0;
  for (bool in_string = false; end < compact.size(); ++end) {
    const char letter = compact[end];
    const bool closes = letter == ']' || letter == '}';
    if (in_string) {
      in_string = letter != '"';
      if (letter == '\\') ++end;
    } else if (depth == 0 && (closes || letter == ',' || letter == ':')) {
      break;
    } else {
      in_string = letter == '"';
      if (letter == '[' || letter == '{') ++depth;
      if (closes) --depth;
    }
  }
  return compact.substr(0, end);
}

bool JsonCursor::next() {
  // What is left starts with the opening bracket or a comma, and ends with the closing bracket.
  if (rest_.size() <= 2) return false;
  const auto take = [this] {
    const std::string_view token = first_value(rest_.substr(1));
    rest_.remove_prefix(1 + token.size());
    return token;
  };
  if (rest_.back() == '}') name_ = take();
  value_ = take();
  return true;
}

Json JsonChildren::make(std::string_view value, std::string_view name) const {
  Json json{.type = type_of(value), .name = name.empty() ? "" : json_unquote(name)};
  if (json.is_structured()) {
    json.children.document_ = document_;
    json.children.text_ = value;
  } else {
    json.text = json.type == Type::string ? json_unquote(value) : std::string(value);
  }
  return json;
}

JsonChildren::Iterator JsonChildren::begin() const { return Iterator(*this); }

JsonChildren::Iterator& JsonChildren::Iterator::operator++() {
  ended_ = !cursor_.next();
  if (!ended_) child_ = children_->make(cursor_.value(), cursor_.name());
  return *this;
}

Json JsonChildren::front() const { return (*this)[0]; }

std::size_t JsonChildren::size() const {
  std::size_t count = 0;
  for (JsonCursor cursor(text_); cursor.next();) ++count;
  return count;
}

Json JsonChildren::operator[](std::size_t index) const {
  for (JsonCursor cursor(text_); cursor.next(); --index) {
    if (index == 0) return make(cursor.value(), cursor.name());
  }
  throw JsonError("the JSON has too few elements");
}

const Json* Json::find(std::string_view member) const {
  if (type != Type::object) return nullptr;
  const auto known = std::ranges::find(children.found_, member, &Json::name);
  if (known != children.found_.end()) return &*known;
  const std::string quoted = quote(member);
  for (JsonCursor cursor(children.text_); cursor.next();) {
    if (cursor.name() != quoted) continue;
    return &children.found_.emplace_front(children.make(cursor.value(), quoted));
  }
  return nullptr;
}

std::string Json::dump() const {
  if (is_structured()) return std::string(children.text_);
  return type == Type::string ? quote(text) : text;
}

std::string Json::excerpt() const {
  constexpr std::size_t kMaxBytes = 40;
  return shortened(dump(), kMaxBytes);
}

Json parse_json(std::string_view text) {
  // The parser would take a NUL for the end, and miss whatever follows.
  if (const std::size_t nul = text.find('\0'); nul != std::string_view::npos) {
    throw JsonSyntaxError(nul + 1, "a NUL byte");
  }
  const std::function<bool()> no_more = [] { return false; };
  return JsonCompactor::read({&text, &no_more}, /*to_the_end=*/true);
}

Json take_json(std::string_view& rest, const std::function<bool()>& refill) {
  return JsonCompactor::read({&rest, &refill}, /*to_the_end=*/false);
}

std::string json_escape(std::string_view text) {
  const std::string quoted = nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/true);
  return quoted.substr(1, quoted.size() - 2);
}

std::string json_unquote(std::string_view quoted) {
  if (quoted.find('\\') == std::string_view::npos) return {quoted.begin() + 1, quoted.end() - 1};
  return nlohmann::json::parse(quoted).get<std::string>();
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
