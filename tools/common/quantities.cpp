#include "common/quantities.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <limits>
#include <ranges>
#include <stdexcept>
#include <utility>

#include "common/text.hpp"

namespace latchbus::tools {
namespace {

constexpr std::string_view kSizePrefixes = "KMGT";
constexpr double kSizeStep = 1024;
constexpr std::array<std::pair<char, double>, 4> kTimeUnits{
    {{'s', 1}, {'m', 60}, {'h', 3600}, {'d', 86400}}};

[[noreturn]] void refuse(std::string_view text, const char* wanted) {
  throw std::invalid_argument(quote(text) + " is not " + wanted);
}

/// Takes a finite number, not below 0, from the front of `text`.
bool take_amount(std::string_view& text, double& amount) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), amount);
  text = {end, text.end()};
  return error == std::errc() && std::isfinite(amount) && amount >= 0;
}

std::string decimal_text(double number) {
  std::array<char, 64> digits{};
  return {digits.data(),
          std::to_chars(digits.begin(), digits.end(), number, std::chars_format::fixed).ptr};
}

/// With a decimal only where it tells something.
std::string rough_text(double number) {
  return decimal_text(number < 10 ? std::round(number * 10) / 10 : std::round(number));
}

}  // namespace

std::uint64_t parse_number(std::string_view text) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) refuse(text, "a whole number from 0 to 2^64 - 1");
  return number;
}

std::int64_t parse_signed_number(std::string_view text) {
  const std::string_view rest =
      text.substr(text.starts_with('+') && !text.starts_with("+-") ? 1 : 0);
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(rest.begin(), rest.end(), number);
  if (error != std::errc() || end != rest.end())
    refuse(text, "a whole number from -2^63 to 2^63 - 1");
  return number;
}

std::size_t parse_size(std::string_view text) {
  constexpr const char* kWanted = "a size, such as 4096, 64M or 1.5GiB";
  std::string_view rest = text;
  double bytes = 0;
  if (!take_amount(rest, bytes)) refuse(text, kWanted);
  std::string unit(rest.substr(rest.starts_with(' ') ? 1 : 0));
  std::ranges::transform(unit, unit.begin(), [](unsigned char letter) {
    return static_cast<char>(std::toupper(letter));
  });
  if (const std::size_t index = kSizePrefixes.find(unit[0]); index != std::string_view::npos) {
    bytes *= std::pow(kSizeStep, static_cast<double>(index + 1));
    unit.erase(0, unit.ends_with("IB") && unit.size() == 3 ? 2 : 1);
  }
  if ((!unit.empty() && unit != "B") ||
      bytes >= static_cast<double>(std::numeric_limits<std::ptrdiff_t>::max())) {
    refuse(text, kWanted);
  }
  return static_cast<std::size_t>(std::ceil(bytes));
}

Duration parse_seconds(std::string_view text) {
  std::string_view rest = text;
  double amount = 0;
  const bool has_amount = take_amount(rest, amount);
  if (rest == "ms") {
    amount /= 1000;
    rest = {};
  }
  for (const auto& [letter, length] : kTimeUnits) {
    if (rest != std::string_view(&letter, 1)) continue;
    amount *= length;
    rest = {};
  }
  if (!has_amount || !rest.empty()) {
    refuse(text, "a number of seconds, such as 5 or 0.25, or a time such as 90m or 7d");
  }
  const std::chrono::duration<double> seconds(amount);
  if (seconds >= kForever / 2) return kForever;
  // A tiny time must not become 0, which as a time to live means "never".
  return std::max(std::chrono::round<Duration>(seconds), Duration(amount > 0 ? 1 : 0));
}

std::string size_text(std::size_t bytes) {
  auto amount = static_cast<double>(bytes);
  std::string unit = " B";
  for (const char prefix : kSizePrefixes) {
    if (amount < kSizeStep) break;
    amount /= kSizeStep;
    unit = {' ', prefix, 'i', 'B'};
  }
  return decimal_text(std::round(amount * 10) / 10) + unit;
}

std::string rate_text(double per_second) {
  if (per_second >= 1e6) return rough_text(per_second / 1e6) + 'M';
  return per_second >= 1e4 ? rough_text(per_second / 1e3) + 'k' : rough_text(per_second);
}

std::string age_text(Duration age) {
  const double seconds = std::chrono::duration<double>(age).count();
  for (const auto& [letter, length] : std::views::reverse(kTimeUnits)) {
    if (seconds >= length) return rough_text(seconds / length) + letter;
  }
  return rough_text(seconds * 1000) + "ms";
}

std::string seconds_text(Duration duration) {
  return decimal_text(std::chrono::duration<double>(duration).count());
}

}  // namespace latchbus::tools
