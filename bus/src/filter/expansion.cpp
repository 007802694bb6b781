#include "filter/expansion.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <span>
#include <utility>

#include <latchbus/filter.hpp>

namespace latchbus::detail {
namespace {

/// Each alternative has its own copy of a string, so a long one counts for the room that it takes.
constexpr std::size_t kBytesForTest = 128;

bool is_within_limits(std::size_t alternatives, std::size_t tests) {
  return alternatives <= kMaxFilterAlternatives && tests <= kMaxFilterTests;
}

bool is_lone_term(const Formula& formula) {
  return formula.alternatives.size() == 1 && formula.alternatives.front().size() == 1;
}

/// Makes `left` the `and` of both. False if that is too large.
bool multiply(Formula& left, const Formula& right) {
  const std::size_t left_count = left.alternatives.size();
  const std::size_t right_count = right.alternatives.size();
  left.tests = (left.tests * right_count) + (right.tests * left_count);
  if (!is_within_limits(left_count * right_count, left.tests)) return false;

  left.alternatives.resize(left_count * right_count);
  // Backwards, so that the originals are copied before they are extended.
  for (std::size_t at = left.alternatives.size(); at-- > 0;) {
    std::vector<std::uint32_t>& product = left.alternatives[at];
    if (at >= left_count) product = left.alternatives[at % left_count];
    const std::vector<std::uint32_t>& factor = right.alternatives[at / left_count];
    product.insert(product.end(), factor.begin(), factor.end());
  }
  return true;
}

}  // namespace

Formula Formula::constant(bool truth) {
  Formula formula;
  formula.alternatives.resize(truth ? 1 : 0);
  return formula;
}

Formula Expansion::formula_of(ParsedTerm term) {
  Formula formula = Formula::constant(true);
  formula.alternatives.front().push_back(static_cast<std::uint32_t>(terms_.size()));
  std::size_t tail_bytes = 0;
  for (const Point& edge : term.values.edges()) tail_bytes += edge.tail.size();
  formula.tests =
      std::max<std::size_t>(term.values.range_count(), 1) + (tail_bytes / kBytesForTest);
  terms_.push_back(std::move(term));
  return formula;
}

std::optional<Formula> Expansion::all_of(std::vector<Formula> operands) {
  for (const Formula& operand : std::span(operands).subspan(1)) {
    if (!multiply(operands.front(), operand)) return std::nullopt;
  }
  return std::move(operands.front());
}

std::optional<Formula> Expansion::any_of(std::vector<Formula> operands) {
  unite_lone_terms(operands);
  Formula sum;
  for (Formula& operand : operands) {
    sum.tests += operand.tests;
    std::ranges::move(operand.alternatives, std::back_inserter(sum.alternatives));
    if (!is_within_limits(sum.alternatives.size(), sum.tests)) return std::nullopt;
  }
  return sum;
}

// "x == 1 or x == 2" is one term, as "x in (1, 2)" is, and so multiplies nothing.
void Expansion::unite_lone_terms(std::vector<Formula>& operands) {
  std::map<std::uint32_t, std::vector<ValueSet>> by_attribute;
  for (const Formula& operand : operands) {
    if (!is_lone_term(operand)) continue;
    ParsedTerm& term = terms_[operand.alternatives.front().front()];
    by_attribute[term.attribute].push_back(std::move(term.values));
  }
  std::erase_if(operands, is_lone_term);
  for (const auto& [attribute, sets] : by_attribute) {
    operands.push_back(formula_of({attribute, ValueSet::union_of(sets)}));
  }
}

std::vector<Clause> Expansion::clauses_of(Formula formula) const {
  std::vector<Clause> clauses;
  for (std::vector<std::uint32_t>& numbers : formula.alternatives) {
    std::optional<Clause> clause = clause_of(numbers);
    if (!clause) continue;
    if (clause->empty()) return {Clause()};
    clauses.push_back(std::move(*clause));
  }
  return clauses;
}

std::optional<Clause> Expansion::clause_of(std::vector<std::uint32_t>& numbers) const {
  const auto attribute_of = [&](std::uint32_t number) { return terms_[number].attribute; };
  std::ranges::sort(numbers, {}, attribute_of);
  Clause clause;
  clause.reserve(numbers.size());
  std::vector<ValueSet> sets;
  for (auto number = numbers.begin(); number != numbers.end();) {
    const std::uint32_t attribute = attribute_of(*number);
    for (sets.clear(); number != numbers.end() && attribute_of(*number) == attribute; ++number) {
      sets.push_back(terms_[*number].values);
    }
    ValueSet values = sets.size() == 1 ? std::move(sets.front()) : ValueSet::intersection_of(sets);
    if (values.is_empty()) return std::nullopt;
    if (!values.is_everything()) clause.push_back({attribute, std::move(values)});
  }
  return clause;
}

}  // namespace latchbus::detail
