// Multiplies `and` and `or` out into clauses. Each step learns its size before it does its work,
// so a filter that would grow too large is refused at once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "filter/parsed_filter.hpp"

namespace latchbus::detail {

/// An `or` of `and`s of an `Expansion`'s terms, by their numbers.
struct Formula {
  std::vector<std::vector<std::uint32_t>> alternatives;
  std::size_t tests = 0;  ///< The ranges in all of them, and more for long strings.

  static Formula constant(bool truth);
};

class Expansion {
 public:
  Formula formula_of(ParsedTerm term);

  /// Both give nothing past `kMaxFilterAlternatives` or `kMaxFilterTests`.
  static std::optional<Formula> all_of(std::vector<Formula> operands);
  std::optional<Formula> any_of(std::vector<Formula> operands);

  /// Merges each alternative's terms on one attribute, and drops what is always or never true.
  [[nodiscard]] std::vector<Clause> clauses_of(Formula formula) const;

 private:
  void unite_lone_terms(std::vector<Formula>& operands);
  [[nodiscard]] std::optional<Clause> clause_of(std::vector<std::uint32_t>& numbers) const;

  std::vector<ParsedTerm> terms_;
};

}  // namespace latchbus::detail
