#include "filter/json_repair.hpp"

#include <algorithm>
#include <charconv>
#include <limits>
#include <new>
#include <optional>

#include "filter/json.hpp"

namespace latchbus::detail {
namespace {

/// A placeholder is a string of a NUL and a position in `replaced_`. A real string that starts with
/// a NUL is replaced too, so that the two are never confused.
constexpr std::string_view kPlaceholderStart = R"("\u0000)";

/// A string, a bare word or number, or else one character.
std::string_view first_json_token(std::string_view text) {
  if (text.front() != '"') {
    return text.substr(0, std::max<std::size_t>(1, text.find_first_of("{}[],:\" \t\r\n")));
  }
  std::size_t end = 1;
  while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2U : 1U;
  return text.substr(0, end + 1);
}

/// The nearest double. It takes `nan`, `inf` and `infinity` in any letter case.
std::optional<double> nearest_double(std::string_view token) {
  double number = 0;
  const auto [end, error] = std::from_chars(token.begin(), token.end(), number);
  if (end != token.end()) return std::nullopt;
  if (error != std::errc::result_out_of_range) return number;
  // simdjson itself takes a number that is too small, as 0.
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return token.front() == '-' ? -kInfinity : kInfinity;
}

}  // namespace

void JsonRepair::rewrite(std::string_view text, std::string& copy) {
  // simdjson has a limit on depth too. No name reaches this far, so what lies deeper is left out.
  constexpr std::ptrdiff_t kKeptDepth = 2 * kMaxJsonNameDepth;
  replaced_.clear();
  copy.clear();
  for (std::ptrdiff_t depth = 0; !text.empty();) {
    const std::string_view token = first_json_token(text);
    text.remove_prefix(token.size());
    if (token == "}" || token == "]") --depth;
    if (depth <= kKeptDepth) add_token(token, copy);
    if (token == "{" || token == "[") ++depth;
  }
}

void JsonRepair::add_token(std::string_view token, std::string& copy) {
  if (token.size() == 1 ||
      (!token.starts_with(kPlaceholderStart) && parse_alone(token).error() == simdjson::SUCCESS)) {
    copy += token;
    return;
  }
  if (token.front() == '"' && token.back() == '"') {
    replaced_.emplace_back(point_of_text(bytes_of(token)));
  } else if (const std::optional<double> number = nearest_double(token)) {
    replaced_.emplace_back(point_of_double(*number));
  } else {
    copy += token;
    return;
  }
  copy.append(kPlaceholderStart).append(std::to_string(replaced_.size() - 1)) += '"';
}

/// Bytes stay as they are, and so does an escape that stands for no character.
std::string JsonRepair::bytes_of(std::string_view quoted) {
  std::string bytes;
  for (std::string_view rest = quoted.substr(1, quoted.size() - 2); !rest.empty();) {
    std::string_view meaning = rest.substr(0, 1);
    std::size_t taken = 1;
    // The lengths of \n, of \u00e9 and of a surrogate pair.
    for (const std::size_t length : {2U, 6U, 12U}) {
      if (rest.front() != '\\' || length > rest.size()) break;
      const std::string escape = std::string("\"").append(rest.substr(0, length)) += '"';
      if (parse_alone(escape).get(meaning) != simdjson::SUCCESS) continue;
      taken = length;
      break;
    }
    bytes += meaning;
    rest.remove_prefix(taken);
  }
  return bytes;
}

simdjson::simdjson_result<simdjson::dom::element> JsonRepair::parse_alone(std::string_view token) {
  padded_.assign(token).append(simdjson::SIMDJSON_PADDING, ' ');
  const auto result = parser_.parse(padded_.data(), token.size(), false);
  if (result.error() == simdjson::MEMALLOC) throw std::bad_alloc();
  return result;
}

PointView JsonRepair::value_of(std::string_view text) const {
  if (!text.starts_with('\0')) return point_of_text(text);
  std::size_t position = 0;
  std::from_chars(text.begin() + 1, text.end(), position);
  return replaced_.at(position).view();
}

}  // namespace latchbus::detail
