#include "top/plot.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <string_view>
#include <utility>

#include "common/text.hpp"
#include "field_reader.hpp"

namespace latchbus::tools::cli {
namespace {

constexpr std::size_t kMostSeries = 6;
/// A value that has no fields must be read whole, which is not worth it for a camera's frame.
constexpr std::size_t kMostBytesReadWhole = std::size_t{64} << 10;

using Bars = std::array<std::string_view, 8>;
constexpr Bars kBlocks{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
/// For a locale that has no block characters.
constexpr Bars kPlainBars{"_", ".", ",", "-", "=", "*", "^", "#"};

std::string plotted_number(double number) {
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%.6g", number);
  return text.data();
}

std::vector<std::string> row_for(const std::string& key,
                                 const std::deque<std::optional<double>>& points) {
  std::vector<double> numbers;
  for (const std::optional<double>& point : points) {
    if (point) numbers.push_back(*point);
  }
  if (numbers.empty()) return {quote_if_needed(key), "-", "-", "-", ""};
  const auto [least, most] = std::ranges::minmax(numbers);
  const Bars& bars = MB_CUR_MAX > 1 ? kBlocks : kPlainBars;
  const double half_range = most / 2 - least / 2;  // The whole of it could overflow.
  std::string line;
  for (const std::optional<double>& point : points) {
    const double height = point && half_range > 0 ? (*point / 2 - least / 2) / half_range : 0;
    line += point ? bars.at(static_cast<std::size_t>(
                        std::lround(height * static_cast<double>(bars.size() - 1))))
                  : " ";
  }
  return {quote_if_needed(key), plotted_number(least), plotted_number(most),
          plotted_number(numbers.back()), line};
}

}  // namespace

std::optional<double> FieldPlot::read(const std::string& key) {
  const std::optional<Value> value = bus_.get(key);
  if (!value) return std::nullopt;
  const Schema* const schema = schemas_.find(*value);
  const bool is_read_whole =
      schema == nullptr || (schema->fields.empty() && has_fixed_size(*schema));
  if (is_read_whole && value->size() > kMostBytesReadWhole) return std::nullopt;
  const std::optional<Json> cell = FieldReader(schema, *value, std::span(&field_, 1)).at(field_);
  if (cell && cell->type == Json::Type::boolean) return cell->text == "true" ? 1 : 0;
  if (!cell || cell->type != Json::Type::number) return std::nullopt;
  const double number = std::strtod(cell->text.c_str(), nullptr);
  return std::isfinite(number) ? std::optional(number) : std::nullopt;
}

void FieldPlot::choose_among(const std::vector<std::string>& keys) {
  std::vector<Series> earlier = std::exchange(series_, {});
  for (const std::string& key : keys) {
    if (series_.size() == kMostSeries) break;
    if (const auto known = std::ranges::find(earlier, key, &Series::key); known != earlier.end()) {
      series_.push_back(*known);
    } else if (const std::optional<double> first = read(key)) {
      series_.push_back({key, {first}});
    }
  }
  // Rates wander, and the plots should stay where they are.
  std::ranges::sort(series_, {}, &Series::key);
}

Clock::time_point FieldPlot::sample() {
  const Clock::time_point now = Clock::now();
  if (now < next_point_) return next_point_;
  next_point_ = (now - next_point_ < step_ ? next_point_ : now) + step_;
  for (Series& each : series_) {
    each.points.push_back(read(each.key));
    if (each.points.size() > kPoints) each.points.pop_front();
  }
  return next_point_;
}

Table FieldPlot::table() const {
  constexpr Table::Align kRight = Table::Align::right;
  Table result{
      {{"PLOTTED KEY"}, {"MIN", kRight}, {"MAX", kRight}, {"LAST", kRight}, {printable(field_)}}};
  for (const Series& each : series_) result.rows.push_back(row_for(each.key, each.points));
  if (series_.empty()) result.rows.push_back({"(none has this number)", "", "", "", ""});
  return result;
}

}  // namespace latchbus::tools::cli
