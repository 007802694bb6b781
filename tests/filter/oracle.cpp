#include "filter/oracle.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <compare>
#include <cstdlib>
#include <limits>
#include <optional>
#include <utility>

#include "support/torture.hpp"

namespace latchbus::test {
namespace {

static_assert(std::numeric_limits<long double>::digits >= 64, "it must hold every 64-bit integer");

constexpr std::size_t kKinds = 8;

std::optional<long double> number_in(const Datum& datum) {
  if (const auto* const value = std::get_if<std::int64_t>(&datum)) return *value;
  if (const auto* const value = std::get_if<std::uint64_t>(&datum)) return *value;
  if (const auto* const value = std::get_if<double>(&datum)) return *value;
  return std::nullopt;
}

/// Nothing if they are of different kinds.
std::optional<std::partial_ordering> compare(const Datum& left, const Datum& right) {
  if (number_in(left) && number_in(right)) return *number_in(left) <=> *number_in(right);
  if (left.index() != right.index()) return std::nullopt;
  return left <=> right;
}

std::string spell(const Datum& datum) {
  if (const auto* const value = std::get_if<bool>(&datum)) return *value ? "true" : "false";
  if (const auto* const value = std::get_if<std::int64_t>(&datum)) return std::to_string(*value);
  if (const auto* const value = std::get_if<std::uint64_t>(&datum)) return std::to_string(*value);
  if (const auto* const value = std::get_if<double>(&datum)) {
    std::array<char, 32> digits{};
    return {digits.data(),
            std::to_chars(digits.begin(), digits.end(), *value, std::chars_format::scientific).ptr};
  }
  return std::string("'").append(std::get<std::string>(datum)).append("'");
}

Question joined(bool needs_all, std::vector<Question> parts) {
  std::string text = "(";
  for (const Question& part : parts) {
    if (&part != &parts.front()) text += needs_all ? " and " : " or ";
    text += part.text;
  }
  return {text + ")", [needs_all, parts = std::move(parts)](const Data& data) {
            const auto holds = [&](const Question& part) { return part.answer(data); };
            return needs_all ? std::ranges::all_of(parts, holds)
                             : std::ranges::any_of(parts, holds);
          }};
}

}  // namespace

std::size_t amount(std::size_t usual, std::size_t under_torture) {
  return is_torture() ? under_torture : usual;
}

std::string attribute_name(std::size_t number) {
  return std::string("a").append(std::to_string(number));
}

void fill(Event& event, const Data& data) {
  event.clear();
  for (std::size_t number = 0; number < data.size(); ++number) {
    std::visit(
        [&]<class T>(const T& value) {
          if constexpr (!std::is_same_v<T, std::monostate>)
            event.set(attribute_name(number), value);
        },
        data[number]);
  }
}

Datum Oracle::value_of_kind(std::size_t kind) {
  using Limits = std::numeric_limits<double>;
  constexpr std::array kOddDoubles = {Limits::quiet_NaN(),
                                      Limits::infinity(),
                                      Limits::max(),
                                      Limits::denorm_min(),
                                      0.0,
                                      0x1p53,
                                      0x1p63,
                                      0x1p64};
  constexpr std::array<std::uint64_t, 3> kLandmarks = {1ULL << 53, 1ULL << 63, 0};
  const double sign = below(2) == 0 ? 1 : -1;
  switch (kind) {
    case 0:
      return static_cast<std::int64_t>(below(20)) - 5;
    case 1:
      return static_cast<std::int64_t>(below(100'000));
    case 2:
      return sign * std::ldexp(static_cast<double>(below(4096)), static_cast<int>(below(40)) - 30);
    case 3:
      return sign * kOddDoubles.at(below(kOddDoubles.size()));
    case 4: {
      const std::uint64_t bits =
          kLandmarks.at(below(3)) + (below(9) * (below(2) == 0 ? 1 : 512)) - 4;
      if (below(2) == 0) return bits;
      return static_cast<std::int64_t>(sign > 0 ? bits : 0 - bits);
    }
    case 5:
      return below(2) == 0;
    default: {
      std::string text = kind == 6 ? "" : "plant/boiler/";
      for (std::size_t length = below(kind == 6 ? 9 : 4); length > 0; --length) {
        text += std::array{'\0', 'a', 'b', '\xFF'}.at(below(4));
      }
      return text;
    }
  }
}

Datum Oracle::value_for(std::size_t attribute) {
  return value_of_kind(below(10) == 0 ? below(kKinds) : attribute % kKinds);
}

Datum Oracle::literal_for(std::size_t attribute) {
  for (;;) {
    Datum value = value_for(attribute);
    if (!std::isnan(number_in(value).value_or(0))) return value;
  }
}

Data Oracle::event(double presence) {
  Data data(attributes_);
  for (std::size_t number = 0; number < attributes_; ++number) {
    if (std::bernoulli_distribution(presence)(random_)) data[number] = value_for(number);
  }
  return data;
}

Question Oracle::comparison(std::size_t attribute) {
  using Holds = bool (*)(std::partial_ordering);
  constexpr std::array<std::pair<const char*, Holds>, 6> kComparisons = {
      {{" == ", [](std::partial_ordering order) { return order == 0; }},
       {" != ", [](std::partial_ordering order) { return order != 0; }},
       {" < ", [](std::partial_ordering order) { return order < 0; }},
       {" <= ", [](std::partial_ordering order) { return order <= 0; }},
       {" > ", [](std::partial_ordering order) { return order > 0; }},
       {" >= ", [](std::partial_ordering order) { return order >= 0; }}}};
  const Datum literal = literal_for(attribute);
  const auto chosen = kComparisons.at(below(std::holds_alternative<bool>(literal) ? 2 : 6));
  const bool literal_first = below(8) == 0;
  return {literal_first ? spell(literal) + chosen.first + attribute_name(attribute)
                        : attribute_name(attribute) + chosen.first + spell(literal),
          [=](const Data& data) {
            const auto order = literal_first ? compare(literal, data[attribute])
                                             : compare(data[attribute], literal);
            return order && chosen.second(*order);
          }};
}

Question Oracle::membership(std::size_t attribute, std::size_t form, bool opposite) {
  std::vector<Datum> literals = {literal_for(attribute), literal_for(attribute)};
  const auto order = compare(literals[0], literals[1]);
  std::string text = attribute_name(attribute) + (opposite ? " not " : " ");
  std::function<bool(const Datum&)> inside;
  if (form == 0 && order && !std::holds_alternative<bool>(literals[0])) {
    if (*order > 0) std::swap(literals[0], literals[1]);
    text.append("between ").append(spell(literals[0])).append(" and ").append(spell(literals[1]));
    inside = [=](const Datum& value) {
      return *compare(value, literals[0]) >= 0 && *compare(value, literals[1]) <= 0;
    };
  } else if (form == 1 && std::holds_alternative<std::string>(literals[0])) {
    literals.resize(1);
    text.append("starts_with ").append(spell(literals[0]));
    inside = [=](const Datum& value) {
      return std::get<std::string>(value).starts_with(std::get<std::string>(literals[0]));
    };
  } else {
    for (std::size_t more = below(50) == 0 ? 300 : below(4); more > 0; --more) {
      literals.push_back(literal_for(attribute));
    }
    text += "in (";
    for (const Datum& item : literals) text.append(spell(item)).append(",");
    text.back() = ')';
    inside = [=](const Datum& value) {
      return std::ranges::any_of(literals, [&](const Datum& item) {
        return compare(value, item) == std::partial_ordering::equivalent;
      });
    };
  }
  return {text, [=](const Data& data) {
            const auto is_alike = [&](const Datum& item) {
              return compare(data[attribute], item).has_value();
            };
            return std::ranges::any_of(literals, is_alike) && inside(data[attribute]) != opposite;
          }};
}

Question Oracle::any_test(std::size_t attribute) {
  const std::size_t form = below(8);
  if (form < 3) return membership(attribute, form, below(4) == 0);
  if (form > 3) return comparison(attribute);
  return {std::string("exists ").append(attribute_name(attribute)),
          [=](const Data& data) { return data[attribute].index() != 0; }};
}

Question Oracle::any_filter(int depth) {
  const std::size_t form = below(depth == 0 ? 40 : 100);
  if (form < 2) return {spell(form == 0), [=](const Data& /*data*/) { return form == 0; }};
  if (form < 40) return any_test(below(attributes_));
  Question inner = any_filter(depth - 1);
  if (form >= 52) return joined(form >= 70, {std::move(inner), any_filter(depth - 1)});
  return {inner.text.insert(0, "not "),
          [answer = inner.answer](const Data& data) { return !answer(data); }};
}

Question Oracle::conjunction(std::size_t tests) {
  std::vector<Question> parts;
  while (parts.size() < tests) {
    const std::size_t attribute = below(attributes_);
    parts.push_back(below(2) == 0 ? any_test(attribute) : membership(attribute, 0, false));
  }
  return joined(true, std::move(parts));
}

}  // namespace latchbus::test
