#include "filter/program.hpp"

#include <algorithm>
#include <string_view>
#include <vector>

#include "filter/access.hpp"
#include "filter/parsed_filter.hpp"

namespace latchbus::detail {
namespace {

struct BoundTerm {
  FieldAccess field;
  const ValueSet* values;
};

/// The terms that the struct's bytes decide. Nothing if an absent field makes the clause false.
std::optional<std::vector<BoundTerm>> bind(const ParsedFilter& filter, const Clause& clause,
                                           const Schema& schema) {
  std::vector<BoundTerm> bound;
  for (const ParsedTerm& term : clause) {
    if (const auto field = find_field(schema, filter.names[term.attribute])) {
      bound.push_back({*field, &term.values});
    } else if (!term.values.contains({kAbsentKey})) {
      return std::nullopt;
    }
  }
  return bound;
}

class Assembler {
 public:
  /// False if there is no room.
  bool add_clause(std::span<const BoundTerm> terms) {
    std::size_t clause_end = program_.step_count;
    for (const BoundTerm& term : terms) clause_end += term.values->range_count();
    if (clause_end > FilterProgram::kMaxSteps) return false;

    for (const BoundTerm& term : terms) {
      const std::size_t term_end = program_.step_count + term.values->range_count();
      const std::span<const Point> edges = term.values->edges();
      for (std::size_t low = 0; low < edges.size(); low += 2) {
        const std::size_t following = program_.step_count + std::size_t{1};
        const PointView high = low + 1 < edges.size() ? edges[low + 1].view() : PointView{};
        if (!add_step(term.field, edges[low].view(), high,
                      term_end == clause_end ? FilterProgram::kAccept : term_end,
                      following == term_end ? clause_end : following)) {
          return false;
        }
      }
    }
    return true;
  }

  [[nodiscard]] const FilterProgram& program() const { return program_; }

 private:
  bool add_step(FieldAccess field, PointView low, PointView high, std::size_t if_inside,
                std::size_t if_outside) {
    if (low.tail.size() + high.tail.size() > FilterProgram::kTailBytes - tails_used_) return false;
    program_.steps.at(program_.step_count++) = {
        .low_key = low.key,
        .high_key = high.key,
        .offset = field.offset,
        .size = field.size,
        .type = field.type,
        .if_inside = static_cast<std::uint8_t>(if_inside),
        .if_outside = static_cast<std::uint8_t>(if_outside),
        .tails_start = static_cast<std::uint8_t>(tails_used_),
        .low_tail_size = static_cast<std::uint8_t>(low.tail.size()),
        .high_tail_size = static_cast<std::uint8_t>(high.tail.size()),
        .reserved = {}};
    for (const std::string_view tail : {low.tail, high.tail}) {
      tails_used_ += tail.copy(program_.tails.data() + tails_used_, tail.size());
    }
    return true;
  }

  FilterProgram program_{};
  std::size_t tails_used_ = 0;
};

bool is_inside(const FilterProgram& program, const FilterProgram::Step& step, PointView value) {
  const auto reaches = [&](std::uint64_t key, std::size_t tail_start, std::size_t tail_size) {
    if (value.key != key) return value.key > key;
    const std::string_view tails(program.tails.data(), program.tails.size());
    return value.tail >= tails.substr(std::min(tail_start, tails.size()), tail_size);
  };
  return reaches(step.low_key, step.tails_start, step.low_tail_size) &&
         (step.high_key == kAbsentKey ||
          !reaches(step.high_key, step.tails_start + step.low_tail_size, step.high_tail_size));
}

}  // namespace

std::optional<FilterProgram> FilterProgram::compile(std::span<const Filter> filters,
                                                    const Schema& schema) {
  Assembler assembler;
  for (const Filter& filter : filters) {
    const ParsedFilter& parsed = FilterAccess::parsed(filter);
    for (const std::string& name : parsed.names) {
      if (!enumerators_named_by(schema, name).empty()) return std::nullopt;  // It has no table.
    }
    for (const Clause& clause : parsed.clauses) {
      const auto terms = bind(parsed, clause, schema);
      if (!terms) continue;
      if (terms->empty()) {
        FilterProgram always{};
        always.first_step = kAccept;
        return always;
      }
      if (!assembler.add_clause(*terms)) return std::nullopt;
    }
  }
  return assembler.program();
}

bool FilterProgram::matches(std::span<const std::byte> bytes) const noexcept {
  const std::size_t end = std::min<std::size_t>(step_count, kMaxSteps);
  std::size_t at = first_step;
  while (at < end) {
    const Step step = steps[at];
    const PointView value = read_field({step.offset, step.size, step.type}, bytes);
    const std::size_t next = is_inside(*this, step, value) ? step.if_inside : step.if_outside;
    if (next <= at) return false;
    at = next;
  }
  return at == kAccept;
}

}  // namespace latchbus::detail
