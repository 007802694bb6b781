// What filters mean, and how bad ones are refused.
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>

#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

using testing::ElementsAre;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// Asks both a filter and an index, which must agree.
bool holds(std::string_view text, Event& event) {
  const Filter filter(text);
  FilterIndex index;
  index.add(filter);
  const bool result = filter.matches(event);
  EXPECT_EQ(index.match(event).size(), result ? 1 : 0) << text;
  return result;
}

struct Verdicts {
  std::vector<std::string_view> accept;
  std::vector<std::string_view> refuse;
};

void expect_verdicts(Event& event, const Verdicts& verdicts) {
  for (const std::string_view text : verdicts.accept) EXPECT_TRUE(holds(text, event)) << text;
  for (const std::string_view text : verdicts.refuse) EXPECT_FALSE(holds(text, event)) << text;
}

void expect_verdicts(const Scalar& x, const Verdicts& verdicts) {
  Event event;
  expect_verdicts(event.set("x", x), verdicts);
}

std::string repeated(std::string_view text, std::size_t times) {
  std::string whole;
  while (times-- > 0) whole += text;
  return whole;
}

/// `pairs` times over, "(a0 or b0) and (a1 or b1) and ...".
std::string product_of(int pairs) {
  std::string text = "true";
  for (int pair = 0; pair < pairs; ++pair) {
    text += " and (a" + std::to_string(pair) + " or b" + std::to_string(pair) + ")";
  }
  return text;
}

auto parsing(const std::string& text) {
  return [text] { const Filter filter(text); };
}

TEST(FilterLanguage, BoundsAreOpenOrClosedAsWritten) {
  expect_verdicts(-5, {.accept = {"x == -5", "x <= -5", "x >= -5.0", "x < -4.999", "x > -6",
                                  "x between -5 and -5", "x in (1, -5)", "-6 < x", "x != 5",
                                  "x not in (4, 5)", "x not between 0 and 9", "x == -0x5"},
                       .refuse = {"x < -5", "x > -5", "x != -5", "x between -4 and -6", "-5 > x",
                                  "x in (5)", "x not in (-5)", "x > -5 and x < -5"}});
}

TEST(FilterLanguage, IntegersPastTwoToThe53AreExact) {
  expect_verdicts(std::int64_t{9007199254740993},
                  {.accept = {"x == 9007199254740993", "x > 9007199254740992",
                              "x > 9007199254740992.0", "x < 9007199254740994"},
                   .refuse = {"x == 9007199254740992", "x == 9007199254740993.0"}});
  expect_verdicts(9007199254740992.0, {.accept = {"x < 9007199254740993", "x == 9007199254740992"},
                                       .refuse = {"x >= 9007199254740993"}});
  expect_verdicts(std::numeric_limits<std::uint64_t>::max(),
                  {.accept = {"x == 18446744073709551615", "x > 18446744073709551614", "x > -1",
                              "x < 18446744073709551616.0", "x == 0xffffFFFFffffFFFF"},
                   .refuse = {"x == -1", "x == 18446744073709551615.0"}});
  expect_verdicts(std::numeric_limits<std::int64_t>::min() + 1,
                  {.accept = {"x > -9223372036854775808", "x < -9223372036854775806"},
                   .refuse = {"x <= -9223372036854775808.0", "x > -9223372036854775807"}});
}

TEST(FilterLanguage, DoublesFollowIeee) {
  expect_verdicts(-0.0, {.accept = {"x == 0", "x >= 0.0", "x < 5e-324"}, .refuse = {"x < 0"}});
  expect_verdicts(kInfinity, {.accept = {"x == inf", "x > 1.7e308", "x >= +inf"},
                              .refuse = {"x > inf", "x < inf"}});
  expect_verdicts(-kInfinity, {.accept = {"x == -inf", "x < -1e308"}, .refuse = {"x < -inf"}});
  expect_verdicts(std::nextafter(0.1, 1.0), {.accept = {"x > .1"}, .refuse = {"x == 0.1"}});
  expect_verdicts(kNan, {.accept = {"x != 1", "exists x", "not x < 1", "x not in (1, 2)",
                                    "x not between -inf and inf"},
                         .refuse = {"x < 1", "x >= 1", "x == 1", "x between -inf and inf"}});
}

TEST(FilterLanguage, StringsCompareByteByByte) {
  expect_verdicts(
      "INTC", {.accept = {"x == 'INTC'", R"(x == "INTC")", "x starts_with 'IN'", "x starts_with ''",
                          "x > 'INT'", "x < 'intc'", "x in ('AMD', 'INTC')", R"(x == '\x49NTC')"},
               .refuse = {"x == 'intc'", "x == 'INT'", "x starts_with 'INTC.'", R"(x == 'INTC\0')",
                          "x not starts_with 'I'"}});
  expect_verdicts("plant/boiler/7",
                  {.accept = {"x starts_with 'plant/'", "x starts_with 'plant/boiler/7'",
                              "x between 'plant/a' and 'plant/c'", "x != 'plant/boiler/70'"},
                   .refuse = {"x starts_with 'plant/boiler/8'", "x == 'plant/boiler/'"}});
  expect_verdicts("\xFF\xFF'", {.accept = {R"(x starts_with '\xff')", R"(x == '\xff\xff\'')"},
                                .refuse = {R"(x starts_with '\xfe')"}});
}

TEST(FilterLanguage, ATestOfAnAbsentOrMismatchedAttributeIsFalseAndNotNegatesIt) {
  const Verdicts verdicts = {
      .accept = {"not x == 1", "not x != 1", "not (x < 1 or x >= 1)", "not x"},
      .refuse = {"x == 1", "x != 1", "x < 1", "x not in (1)", "x not between 1 and 2", "x"}};
  Event empty;
  expect_verdicts(empty, verdicts);
  expect_verdicts(empty, {.accept = {"not exists x"}, .refuse = {"exists(x)"}});
  expect_verdicts("1", verdicts);
  expect_verdicts(false, verdicts);
  expect_verdicts(true, {.accept = {"x", "x == true", "x != false", "x in (1, true)"},
                         .refuse = {"x == 1", "not x", "x == 'true'"}});
}

TEST(FilterLanguage, NotBindsTighterThanAndWhichBindsTighterThanOr) {
  Event event;
  event.set("yes", true).set("no", false).set("two words", 2).set("and", 3).set("größe", 4);
  expect_verdicts(event, {.accept = {"true", "yes or no and no", "not no and yes", "NOT no OR no",
                                     "not (yes and no)", "not not yes", "`two words` == 2",
                                     "`and` == 3", "größe\n>\t3"},
                          .refuse = {"false", "(yes or no) and no", "not yes or no", "not true"}});
}

TEST(FilterLanguage, AFilterKeepsItsTextAndListsItsNames) {
  const Filter filter("b.c[1] > 1 and (a or b.c[1] < 9)");
  EXPECT_EQ(filter.text(), "b.c[1] > 1 and (a or b.c[1] < 9)");
  EXPECT_THAT(std::vector(filter.attributes().begin(), filter.attributes().end()),
              ElementsAre("b.c[1]", "a"));
}

TEST(FilterSyntax, AnErrorNamesItsColumnAndItsCause) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"", "1", "the end"},
      {"price >", "8", "expected a number"},
      {"price = 5", "7", "write '=='"},
      {"a && b", "3", "write 'and'"},
      {"a <> 1", "3", "write '!='"},
      {"a in[1]", "5", "write '('"},
      {"symbol == INTC", "11", "string in quotes"},
      {"symbol == 'INTC", "11", "never closed"},
      {"(a > 1", "7", "')'"},
      {"a > 1)", "6", "found ')'"},
      {"a > 1 b > 2", "7", "'and', 'or'"},
      {"a > 10ms", "5", "not a number"},
      {"a > -", "5", "not a number"},
      {"a > -nan", "5", "not a number"},
      {"a > 1e999", "5", "range"},
      {"a > 18446744073709551616", "5", "64 bits"},
      {"a > -9223372036854775809", "5", "64 bits"},
      {"a == nan", "6", "NaN"},
      {"a < true", "5", "no order"},
      {"a between 1 and 'z'", "17", "both"},
      {"a between 1, 2", "12", "'and'"},
      {"a in ()", "7", "expected a number"},
      {"a starts_with 1", "15", "string"},
      {"a like 'b'", "3", "'starts_with'"},
      {"a not > 1", "7", "'between'"},
      {R"(a == '\q')", "7", "escapes"},
      {"a. > 1", "3", "name"},
      {"a[x] > 1", "3", "element"},
      {"größe ? 1", "7", "no meaning"},
      {"and > 1", "1", "found 'and'"},
      {"5", "2", "comparison"}};
  for (const auto& [text, column, cause] : cases) {
    EXPECT_THAT(thrown_by(parsing(text)),
                Fails(Errc::invalid_argument, {"column " + column + ":", cause}))
        << text;
  }
}

TEST(FilterLimits, SizeAndNestingAreAllowedUpToTheirLimits) {
  EXPECT_NO_THROW(parsing(repeated(" ", kMaxFilterBytes - 1) + "a")());
  EXPECT_THAT(thrown_by(parsing(repeated(" ", kMaxFilterBytes) + "a")),
              Fails(Errc::invalid_argument, {"65537 bytes", "65536"}));
  EXPECT_NO_THROW(parsing(repeated("(", kMaxFilterDepth) + "a" + repeated(")", kMaxFilterDepth))());
  for (const std::string_view opening : {"(", "not "}) {
    EXPECT_THAT(thrown_by(parsing(repeated(opening, 10'000) + "a")),
                Fails(Errc::invalid_argument, {"64 levels"}));
  }
}

TEST(FilterLimits, ExpansionIsRefusedBeforeItIsDone) {
  EXPECT_NO_THROW(parsing(product_of(10))());
  for (const int pairs : {11, 2000}) {
    EXPECT_THAT(thrown_by(parsing(product_of(pairs))),
                Fails(Errc::invalid_argument, {"1024 alternatives"}));
  }
  EXPECT_THAT(thrown_by(parsing(product_of(10) + repeated(" and c > 1", 100))),
              Fails(Errc::invalid_argument, {"65536 tests"}));
}

TEST(FilterLimits, ALongStringCannotBeMultipliedIntoHundredsOfMegabytes) {
  const std::string test = " and s == '" + std::string(60'000, 'x') + "'";
  EXPECT_NO_THROW(parsing(product_of(4) + test)());
  EXPECT_THAT(thrown_by(parsing(product_of(10) + test)),
              Fails(Errc::invalid_argument, {"65536 tests"}));
}

TEST(FilterLimits, ListsAndTestsOfOneAttributeDoNotMultiply) {
  std::string list = "0";
  std::string alternatives = "y == 0";
  for (int item = 1; item < 3000; ++item) {
    list.append(",").append(std::to_string(2 * item));
    alternatives += " or y==" + std::to_string(2 * item);
  }
  const std::string text = "x in (" + list + ") and (" + alternatives + ")";
  Event event;
  EXPECT_TRUE(holds(text, event.set("x", 5998).set("y", 1234)));
  EXPECT_FALSE(holds(text, event.set("x", 5997)));
}

}  // namespace
}  // namespace latchbus::test
