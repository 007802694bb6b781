#include "import/cell.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "common/unicode.hpp"
#include "input.hpp"

namespace latchbus::tools::cli {
namespace {

constexpr std::array<std::string_view, 8> kAbsent{"",     "-",    "n/a",  "na",
                                                  "#n/a", "null", "none", "\\n"};
constexpr std::size_t kLongestWord = 5;
constexpr std::size_t kShortestPhoneNumber = 7;

bool take(std::string_view& rest, std::string_view prefix) {
  if (!rest.starts_with(prefix)) return false;
  rest.remove_prefix(prefix.size());
  return true;
}

std::string_view take_digits(std::string_view& rest) {
  const auto* const end =
      std::ranges::find_if(rest, [](char each) { return each < '0' || each > '9'; });
  const std::string_view digits(rest.begin(), end);
  rest.remove_prefix(digits.size());
  return digits;
}

template <class Number>
bool fits(std::string_view text) {
  Number number{};
  return std::from_chars(text.begin(), text.end(), number).ec == std::errc();
}

/// Takes the groups of three after the first, as in 1,234,567. False if one has another length.
bool take_thousands(std::string_view& rest, char mark, std::string& json) {
  // A plain space parts the digits of phone numbers too, so it counts only before a fraction.
  const std::string_view space = rest.find(mark) != std::string_view::npos ? " " : "'";
  for (const std::string_view separator : std::array<std::string_view, 6>{
           mark == '.' ? "," : ".", "\u00A0", "\u202F", "\u2019", "'", space}) {
    if (!rest.starts_with(separator)) continue;
    while (take(rest, separator)) {
      const std::string_view group = take_digits(rest);
      if (group.size() != 3) return false;
      json += group;
    }
    break;
  }
  return true;
}

/// The number as JSON, with its digits as they were written.
std::optional<std::string> read_number(std::string_view rest, char mark) {
  std::string json = take(rest, "-") || take(rest, "\u2212") ? "-" : "";
  if (json.empty()) take(rest, "+");
  const std::string_view whole = take_digits(rest);
  if (whole.size() > 1 && whole.front() == '0') return std::nullopt;
  json += whole.empty() ? "0" : whole;
  if (!whole.empty() && whole != "0" && whole.size() <= 3 && !take_thousands(rest, mark, json)) {
    return std::nullopt;
  }
  if (take(rest, {&mark, 1})) {
    const std::string_view fraction = take_digits(rest);
    if (fraction.empty()) return std::nullopt;
    json.append(".").append(fraction);
  } else if (whole.empty()) {
    return std::nullopt;
  }
  if (take(rest, "e") || take(rest, "E")) {
    json += take(rest, "-") ? "e-" : "e";
    if (json.back() == 'e') take(rest, "+");
    const std::string_view exponent = take_digits(rest);
    json += exponent;
    if (exponent.empty() || !fits<double>(json)) return std::nullopt;
  }
  return rest.empty() ? std::optional(json) : std::nullopt;
}

bool is_identifier(std::string_view text) {
  in_addr address{};
  if (std::ranges::count(text, '.') == 3) {
    return inet_pton(AF_INET, std::string(text).c_str(), &address) == 1;
  }
  std::string_view rest = text;
  const bool has_plus = take(rest, "+");
  const std::string_view digits = take_digits(rest);
  if (digits.size() < 2 || !rest.empty()) return false;
  return digits.front() == '0' || !fits<std::uint64_t>(digits) ||
         (has_plus && digits.size() >= kShortestPhoneNumber);
}

/// Whether it is digits with some of these characters between them.
bool is_digits_parted_by(std::string_view rest, std::string_view marks) {
  for (bool parted = false; !take_digits(rest).empty(); parted = true) {
    if (rest.empty()) return parted;
    if (marks.find(rest.front()) == std::string_view::npos) break;
    rest.remove_prefix(1);
  }
  return false;
}

}  // namespace

Cell::Cell(std::string_view written) {
  const std::string_view text = trimmed(written);
  if (text.size() <= kLongestWord) {
    const std::string word = lower_case(text);
    if (std::ranges::find(kAbsent, word) != kAbsent.end()) {
      kind = Kind::absent;
      return;
    }
    if (word == "true" || word == "false") {
      kind = Kind::truth;
      with_point = with_comma = word;
      return;
    }
  }
  if (is_identifier(text)) {
    kind = Kind::identifier;
    return;
  }
  with_point = read_number(text, '.');
  with_comma = read_number(text, ',');
  could_be_code = is_digits_parted_by(text, "eE");
  if (with_point || with_comma) {
    kind = Kind::number;
  } else if (is_digits_parted_by(text, ".,")) {
    kind = Kind::sequence;
  }
}

bool is_formula(std::string_view text) {
  constexpr std::array kStarts{"=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠"};
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return std::ranges::any_of(kStarts, [&](const char* start) { return text.starts_with(start); });
}

}  // namespace latchbus::tools::cli
