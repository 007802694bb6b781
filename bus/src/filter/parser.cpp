// filter  = all {"or" all}
// all     = factor {"and" factor}
// factor  = "not" factor | "(" filter ")" | "true" | "false" | "exists" (name | "(" name ")")
//         | value comparison name | name [comparison value | ["not"] membership]
// membership = "between" value "and" value | "in" "(" value {"," value} ")" | "starts_with" string
//
// Each rule is told whether it is negated, so that `not` ends up inside the sets of values.
#include <algorithm>
#include <array>
#include <optional>
#include <unordered_map>
#include <utility>

#include <latchbus/filter.hpp>

#include "base/messages.hpp"
#include "filter/expansion.hpp"
#include "filter/lexer.hpp"
#include "filter/parsed_filter.hpp"

namespace latchbus::detail {
namespace {

struct Literal {
  Kinds kind;
  Point point;
  std::size_t position;
};

/// Which values a comparison accepts, beside its literal.
struct Comparison {
  std::string_view symbol;
  bool below;
  bool equal;
  bool above;
};

constexpr auto kComparisons = std::to_array<Comparison>({{"==", false, true, false},
                                                         {"!=", true, false, true},
                                                         {"<", true, false, false},
                                                         {"<=", true, true, false},
                                                         {">", false, false, true},
                                                         {">=", false, true, true}});

constexpr auto kReservedWords =
    std::to_array<std::string_view>({"and", "or", "not", "exists", "true", "false", "inf", "nan"});

/// What a test accepts, and the kinds of value that it names.
struct Test {
  Kinds kinds;
  ValueSet values;

  /// The other values of those kinds.
  [[nodiscard]] Test opposite() const {
    const std::array both = {ValueSet::all_of(kinds), values.complement()};
    return {kinds, ValueSet::intersection_of(both)};
  }
};

class Parser {
 public:
  explicit Parser(std::string_view text) : lexer_(text) { filter_.text = text; }

  ParsedFilter parse() && {
    Formula formula = parse_any(false);
    if (token().kind != TokenKind::end) lexer_.fail_expecting("'and', 'or' or the end");
    filter_.clauses = expansion_.clauses_of(std::move(formula));
    return std::move(filter_);
  }

 private:
  [[nodiscard]] const Token& token() const { return lexer_.token(); }

  void expect(std::string_view wanted) {
    if (!lexer_.accept(wanted)) lexer_.fail_expecting(join('\'', wanted, '\''));
  }

  Formula parse_any(bool negated) {
    return parse_series("or", negated, [&] { return parse_all(negated); });
  }

  Formula parse_all(bool negated) {
    return parse_series("and", !negated, [&] { return parse_factor(negated); });
  }

  template <class ParseOperand>
  Formula parse_series(std::string_view keyword, bool needs_all, const ParseOperand& operand) {
    Formula first = operand();
    if (!token().is(keyword)) return first;
    const std::size_t position = token().position;
    std::vector<Formula> operands;
    operands.push_back(std::move(first));
    while (lexer_.accept(keyword)) operands.push_back(operand());
    std::optional<Formula> whole =
        needs_all ? Expansion::all_of(std::move(operands)) : expansion_.any_of(std::move(operands));
    if (!whole) {
      lexer_.fail_at(position, join("multiplied out, this passes the limit of ",
                                    kMaxFilterAlternatives, " alternatives or ", kMaxFilterTests,
                                    " tests. Use 'in', or split it into several filters"));
    }
    return std::move(*whole);
  }

  Formula parse_factor(bool negated) {
    if (token().is("not") || token().is("(")) return parse_nested(negated);
    if (starts_a_value()) return parse_value_first(negated);
    if (lexer_.accept("exists")) {
      const bool bracketed = lexer_.accept("(");
      const std::uint32_t attribute = parse_name("a name");
      if (bracketed) expect(")");
      return formula_of(attribute, {0, ValueSet::from(Point(kOtherKey))}, negated);
    }
    const std::uint32_t attribute = parse_name("a test, such as price > 50");
    return formula_of(attribute, parse_test(), negated);
  }

  Formula parse_nested(bool negated) {
    if (++depth_ > kMaxFilterDepth) {
      lexer_.fail_at(token().position, join("parentheses and 'not' pass the limit of ",
                                            kMaxFilterDepth, " levels of nesting"));
    }
    const bool bracketed = token().is("(");
    lexer_.advance();
    Formula inner = bracketed ? parse_any(negated) : parse_factor(!negated);
    if (bracketed && !lexer_.accept(")")) lexer_.fail_expecting("'and', 'or' or ')'");
    --depth_;
    return inner;
  }

  Formula parse_value_first(bool negated) {
    const Literal literal = parse_value();
    std::optional<Comparison> comparison = accept_comparison();
    if (!comparison) {
      if (literal.kind != kBooleans) lexer_.fail_expecting("a comparison");
      return Formula::constant((literal.point.key == kTrueKey) != negated);
    }
    std::swap(comparison->below, comparison->above);
    return formula_of(parse_name("a name"), test_of(*comparison, literal), negated);
  }

  /// What follows a name.
  Test parse_test() {
    if (const auto comparison = accept_comparison()) return test_of(*comparison, parse_value());
    const bool opposite = lexer_.accept("not");
    if (std::optional<Test> test = accept_membership()) {
      return opposite ? test->opposite() : std::move(*test);
    }
    if (opposite) lexer_.fail_expecting("'between', 'in' or 'starts_with'");
    const bool stands_alone =
        token().kind == TokenKind::end || token().is("and") || token().is("or") || token().is(")");
    if (!stands_alone) lexer_.fail_expecting("a comparison, 'between', 'in' or 'starts_with'");
    return {kBooleans, ValueSet::only({kTrueKey})};
  }

  std::optional<Comparison> accept_comparison() {
    for (const Comparison& comparison : kComparisons) {
      if (lexer_.accept(comparison.symbol)) return comparison;
    }
    return std::nullopt;
  }

  std::optional<Test> accept_membership() {
    if (lexer_.accept("between")) return parse_bounds();
    if (lexer_.accept("in")) return parse_list();
    if (!lexer_.accept("starts_with")) return std::nullopt;
    if (token().kind != TokenKind::string) lexer_.fail_expecting("a string in quotes");
    Test test{kStrings, ValueSet::starting_with(token().text)};
    lexer_.advance();
    return test;
  }

  Test parse_bounds() {
    Literal low = parse_value();
    require_order(low);
    expect("and");
    const Literal high = parse_value();
    if (high.kind != low.kind) {
      lexer_.fail_at(high.position, "the bounds must both be numbers, or both be strings");
    }
    return {low.kind, ValueSet::range(std::move(low.point), just_above(high.point.view()))};
  }

  Test parse_list() {
    expect("(");
    Kinds kinds = 0;
    std::vector<ValueSet> items;
    do {
      const Literal item = parse_value();
      kinds |= item.kind;
      items.push_back(ValueSet::only(item.point.view()));
    } while (lexer_.accept(","));
    if (!lexer_.accept(")")) lexer_.fail_expecting("',' or ')'");
    return {kinds, ValueSet::union_of(items)};
  }

  [[nodiscard]] Test test_of(const Comparison& comparison, const Literal& literal) const {
    if (comparison.below == comparison.above) {
      const Test equal{literal.kind, ValueSet::only(literal.point.view())};
      return comparison.equal ? equal : equal.opposite();
    }
    require_order(literal);
    const bool is_number = literal.kind == kNumbers;
    Point edge =
        comparison.below == comparison.equal ? just_above(literal.point.view()) : literal.point;
    if (comparison.below) {
      Point least(is_number ? kLeastNumberKey : kEmptyTextKey);
      return {literal.kind, ValueSet::range(std::move(least), std::move(edge))};
    }
    return {literal.kind, is_number
                              ? ValueSet::range(std::move(edge), Point(kGreatestNumberKey + 1))
                              : ValueSet::from(std::move(edge))};
  }

  void require_order(const Literal& literal) const {
    if (literal.kind == kBooleans) {
      lexer_.fail_at(literal.position, "booleans have no order. Use '==' or '!='");
    }
  }

  [[nodiscard]] bool starts_a_value() const {
    return token().kind == TokenKind::number || token().kind == TokenKind::string ||
           token().is("true") || token().is("false") || token().is("inf");
  }

  Literal parse_value() {
    if (token().is("nan")) {
      lexer_.fail_at(token().position,
                     "nothing equals NaN. To find it, write x not between -inf and inf");
    }
    if (!starts_a_value()) lexer_.fail_expecting("a number, a string in quotes, true or false");
    Literal literal{kNumbers, Point(kGreatestNumberKey), token().position};
    if (token().kind == TokenKind::number) {
      literal.point = Point(token().number);
    } else if (token().kind == TokenKind::string) {
      literal.kind = kStrings;
      literal.point = Point(point_of_text(token().text));
    } else if (!token().is("inf")) {
      literal.kind = kBooleans;
      literal.point = Point(point_of_boolean(token().is("true")));
    }
    lexer_.advance();
    return literal;
  }

  std::uint32_t parse_name(std::string_view wanted) {
    const bool quoted = token().kind == TokenKind::quoted_name;
    const auto is_this = [&](std::string_view word) { return token().is(word); };
    if (!quoted &&
        (token().kind != TokenKind::word || std::ranges::any_of(kReservedWords, is_this))) {
      lexer_.fail_expecting(wanted);
    }
    const auto [entry, is_new] =
        numbers_.try_emplace(quoted ? token().text : std::string(token().spelling),
                             static_cast<std::uint32_t>(numbers_.size()));
    if (is_new) {
      filter_.names.push_back(entry->first);
      filter_.compared_with.push_back(0);
    }
    lexer_.advance();
    return entry->second;
  }

  Formula formula_of(std::uint32_t attribute, Test test, bool negated) {
    filter_.compared_with[attribute] |= test.kinds;
    return expansion_.formula_of(
        {attribute, negated ? test.values.complement() : std::move(test.values)});
  }

  Lexer lexer_;
  Expansion expansion_;
  ParsedFilter filter_;
  std::unordered_map<std::string, std::uint32_t> numbers_;
  std::size_t depth_ = 0;
};

}  // namespace

ParsedFilter parse_filter(std::string_view text) {
  if (text.size() > kMaxFilterBytes) {
    fail(Errc::invalid_argument, "the filter ", in_quotes(text), " has ", text.size(),
         " bytes, and the limit is ", kMaxFilterBytes, ". Split it into several filters");
  }
  return Parser(text).parse();
}

}  // namespace latchbus::detail
