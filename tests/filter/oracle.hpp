// Random filters and events, and what the filters mean, worked out without the library.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <variant>
#include <vector>

#include <latchbus/filter.hpp>

namespace latchbus::test {

using Datum = std::variant<std::monostate, bool, std::int64_t, std::uint64_t, double, std::string>;
/// By attribute number.
using Data = std::vector<Datum>;

struct Question {
  std::string text;
  std::function<bool(const Data&)> answer;
};

/// `usual`, or `under_torture` if `$LATCHBUS_TORTURE` is set.
std::size_t amount(std::size_t usual, std::size_t under_torture);

std::string attribute_name(std::size_t number);
void fill(Event& event, const Data& data);

class Oracle {
 public:
  Oracle(std::uint64_t seed, std::size_t attributes) : random_(seed), attributes_(attributes) {}

  /// Anything that the language has.
  Question any_filter(int depth = 3);
  /// An `and` of so many tests, many of them ranges.
  Question conjunction(std::size_t tests);

  /// An attribute mostly has values of its own kind, so that filters often hold.
  Datum value_for(std::size_t attribute);
  Data event(double presence = 0.9);

  std::size_t below(std::size_t end) { return random_() % end; }

 private:
  Datum value_of_kind(std::size_t kind);
  Datum literal_for(std::size_t attribute);
  Question any_test(std::size_t attribute);
  Question comparison(std::size_t attribute);
  Question membership(std::size_t attribute, std::size_t form, bool opposite);

  std::mt19937_64 random_;
  std::size_t attributes_;
};

}  // namespace latchbus::test
