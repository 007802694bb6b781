#include "wall_time.hpp"

#include <algorithm>
#include <array>
#include <ctime>

namespace latchbus::tools::cli {
namespace {

using namespace std::chrono;

constexpr std::size_t kFractionDigits = 9;
/// Nanoseconds since 1970 run out soon after.
constexpr int kLastYear = 2261;

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// Takes one of these characters, if it comes next.
bool take(std::string_view& rest, std::string_view choices) {
  if (rest.empty() || choices.find(rest.front()) == std::string_view::npos) return false;
  rest.remove_prefix(1);
  return true;
}

bool take_number(std::string_view& rest, std::size_t digits, int most, int& number) {
  if (rest.size() < digits || !std::ranges::all_of(rest.substr(0, digits), is_digit)) return false;
  number = std::stoi(std::string(rest.substr(0, digits)));
  rest.remove_prefix(digits);
  return number <= most;
}

bool take_date(std::string_view& rest, std::tm& fields) {
  int full_year = 0;
  int month_number = 0;
  if (!take_number(rest, 4, kLastYear, full_year) || !take(rest, "-") ||
      !take_number(rest, 2, 12, month_number) || !take(rest, "-") ||
      !take_number(rest, 2, 31, fields.tm_mday)) {
    return false;
  }
  fields.tm_year = full_year - 1900;
  fields.tm_mon = month_number - 1;
  return full_year >= 1970 && (year(full_year) / month_number / fields.tm_mday).ok();
}

bool take_time_of_day(std::string_view& rest, std::tm& fields, nanoseconds& fraction) {
  if (!take_number(rest, 2, 23, fields.tm_hour) || !take(rest, ":") ||
      !take_number(rest, 2, 59, fields.tm_min)) {
    return false;
  }
  if (!take(rest, ":")) return true;
  if (!take_number(rest, 2, 60, fields.tm_sec)) return false;
  if (!take(rest, ".,")) return true;
  std::string digits(rest.begin(), std::ranges::find_if_not(rest, is_digit));
  if (digits.empty()) return false;
  rest.remove_prefix(digits.size());
  digits.resize(kFractionDigits, '0');
  fraction = nanoseconds(std::stol(digits));
  return true;
}

/// How far a zone such as `Z`, `+01:00` or `-0500` is ahead of UTC.
std::optional<minutes> zone_offset(std::string_view rest) {
  if (rest == "Z" || rest == "z") return minutes(0);
  const int sign = rest.starts_with('-') ? -1 : 1;
  int hour_count = 0;
  int minute_count = 0;
  if (!take(rest, "+-") || !take_number(rest, 2, 23, hour_count)) return std::nullopt;
  take(rest, ":");
  if (!take_number(rest, 2, 59, minute_count) || !rest.empty()) return std::nullopt;
  return sign * (hours(hour_count) + minutes(minute_count));
}

}  // namespace

std::string wall_time_text(system_clock::time_point time) {
  const auto whole = floor<seconds>(time);
  const std::time_t count = system_clock::to_time_t(whole);
  std::tm fields{};
  gmtime_r(&count, &fields);
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%FT%T.", &fields);
  const std::string fraction = std::to_string(nanoseconds(time - whole).count());
  return text.data() + std::string(kFractionDigits - fraction.size(), '0') + fraction + 'Z';
}

std::optional<system_clock::time_point> parse_wall_time(std::string_view text) {
  std::tm fields{};
  nanoseconds fraction{};
  if (!take_date(text, fields)) return std::nullopt;
  if (take(text, "Tt ") && !take_time_of_day(text, fields, fraction)) return std::nullopt;
  if (text.empty()) {
    fields.tm_isdst = -1;
    return system_clock::from_time_t(std::mktime(&fields)) + fraction;
  }
  const std::optional<minutes> offset = zone_offset(text);
  if (!offset) return std::nullopt;
  return system_clock::from_time_t(timegm(&fields)) + fraction - *offset;
}

}  // namespace latchbus::tools::cli
