#include "option_values.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <span>
#include <stdexcept>

#include <latchbus/filter.hpp>
#include <latchbus/topic.hpp>

#include "common/quantities.hpp"
#include "common/text.hpp"
#include "input.hpp"
#include "wall_time.hpp"

namespace latchbus::tools::cli {
namespace {

using namespace std::string_view_literals;

[[noreturn]] void refuse(std::string_view text, const std::string& wanted) {
  throw std::invalid_argument(quote(text) + " is not " + wanted);
}

std::size_t position_among(std::span<const std::string_view> names, std::string_view text) {
  const auto found = std::ranges::find(names, text);
  if (found != names.end()) return static_cast<std::size_t>(found - names.begin());
  refuse(text, joined({names.begin(), names.end() - 1}, ", ") + " or " + std::string(names.back()));
}

Kind parse_kind(std::string_view text) {
  constexpr std::array kKinds{Kind::created, Kind::updated, Kind::erased, Kind::stale,
                              Kind::writer_lost};
  return kKinds.at(position_among(
      std::array{"created"sv, "updated"sv, "erased"sv, "stale"sv, "writer_lost"sv}, text));
}

}  // namespace

std::vector<std::string> parse_list(std::string_view text) {
  std::vector<std::string> words;
  for (;;) {
    const std::size_t comma = text.find(',');
    words.emplace_back(trimmed(text.substr(0, comma)));
    if (comma == std::string_view::npos) return words;
    text.remove_prefix(comma + 1);
  }
}

Kinds parse_kinds(std::string_view text) {
  const std::vector<std::string> names = parse_list(text);
  Kinds kinds = parse_kind(names.front());
  for (const std::string& name : names) kinds = kinds | parse_kind(name);
  return kinds;
}

std::size_t parse_history(std::string_view text) {
  const std::size_t versions = parse_number(text);
  if (versions >= 1 && versions <= kMaxHistory) return versions;
  refuse(text,
         "in the range from 1, which keeps the latest alone, to " + std::to_string(kMaxHistory));
}

Duration parse_time_to_live(std::string_view text) {
  const Duration time = parse_seconds(text);
  if (time <= std::chrono::days(49)) return time;
  refuse(text, "in the range from 0, which means never, to 49 days");
}

std::string parse_filter(std::string_view text) try {
  return std::string(Filter(text).text());
} catch (const Error& error) {
  throw std::invalid_argument(error.what());
}

Sync parse_sync(std::string_view text) {
  return static_cast<Sync>(position_among(std::array{"interval"sv, "always"sv}, text));
}

From parse_place(std::string_view text) try {
  if (text == "oldest") return From::oldest();
  if (text == "end") return From::end();
  if (const auto time = parse_wall_time(text)) return From::at(*time);
  if (text.find_first_of("smhd") == std::string_view::npos) return From::at(parse_number(text));
  const WallClock::time_point now = WallClock::now();
  return From::at(now - std::min<Duration>(parse_seconds(text), now.time_since_epoch()));
} catch (const std::invalid_argument&) {
  refuse(text,
         "oldest, end, an offset, a time such as 2026-03-01T09:30, or a time ago such as 10m");
}

std::uint32_t parse_deliveries(std::string_view text) {
  const std::uint64_t deliveries = parse_number(text);
  if (deliveries > std::numeric_limits<std::uint32_t>::max()) refuse(text, "below 2^32");
  return static_cast<std::uint32_t>(deliveries);
}

double parse_speed(std::string_view text) {
  double speed = 0;
  const char* const end = std::from_chars(text.begin(), text.end(), speed).ptr;
  if (end != text.end() || !std::isfinite(speed) || speed <= 0) refuse(text, "a number above 0");
  return speed;
}

std::string parse_prefix(std::string_view text) try {
  validate_key(std::string(text) + "k");
  return std::string(text);
} catch (const Error&) {
  refuse(text, "the start of a key, which is UTF-8 of at most " + std::to_string(kMaxKeyBytes) +
                   " bytes with no '+', '#' or leading '$'");
}

mcap::Compression parse_compression(std::string_view text) {
  return static_cast<mcap::Compression>(
      position_among(std::array{"zstd"sv, "lz4"sv, "none"sv}, text));
}

std::size_t parse_split_size(std::string_view text) {
  const std::size_t size = parse_size(text);
  if (size >= 4096 && size <= std::size_t{1} << 60) return size;
  refuse(text, "a size of 4K or more, such as 500M");
}

Duration parse_split_time(std::string_view text) {
  const Duration time = parse_seconds(text);
  if (time >= std::chrono::milliseconds(10)) return time;
  refuse(text, "a time of 10ms or more, such as 5m");
}

recording::Moment parse_moment(std::string_view text) try {
  if (const auto time = parse_wall_time(text)) return {time->time_since_epoch(), false};
  return {parse_seconds(text), true};
} catch (const std::invalid_argument&) {
  refuse(text, "seconds from the start, such as 90 or 1.5m, or a time such as 2026-03-01T09:30");
}

FileFormat parse_file_format(std::string_view text) {
  const bool is_csv = position_among(std::array{"csv"sv, "json"sv, "jsonl"sv}, text) == 0;
  return is_csv ? FileFormat::csv : FileFormat::json;
}

char parse_delimiter(std::string_view text) {
  if (text == "tab" || text == "\\t") return '\t';
  if (text.size() == 1 && is_text(text) && text != "\"") return text.front();
  refuse(text, "one ASCII character other than a quote, or the word tab");
}

char parse_decimal_mark(std::string_view text) {
  if (text == "." || text == ",") return text.front();
  return position_among(std::array{"point"sv, "comma"sv}, text) == 0 ? '.' : ',';
}

KeyOrder parse_key_order(std::string_view text) {
  return static_cast<KeyOrder>(position_among(kKeyOrderNames, text));
}

Duration parse_interval(std::string_view text) {
  const Duration interval = parse_seconds(text);
  if (interval >= std::chrono::milliseconds(10) && interval <= std::chrono::days(1))
    return interval;
  refuse(text, "in the range from 10ms to 1d");
}

Duration parse_bench_duration(std::string_view text) {
  // Every trip's time is kept, which takes tens of megabytes a second.
  const Duration duration = parse_seconds(text);
  if (duration >= std::chrono::milliseconds(10) && duration <= std::chrono::seconds(10))
    return duration;
  refuse(text, "in the range from 10ms to 10s");
}

}  // namespace latchbus::tools::cli
