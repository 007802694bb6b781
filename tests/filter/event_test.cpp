// Attributes from JSON and from structs, and the program that publishers run on a struct.
#include <array>
#include <cstring>
#include <limits>
#include <random>
#include <string>

#include "filter/oracle.hpp"
#include "filter/program.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

using detail::FilterProgram;
using testing::ElementsAre;
using testing::IsEmpty;

enum class Side : std::int8_t { sell = -1, buy = 1 };

struct Level {
  float price;
  std::uint16_t lots;
};
LATCHBUS_DESCRIBE(Level, price, lots);

struct Undescribed {
  int inside : 32;  // A bit-field, so that the struct has no description.
};

struct Quote {
  char symbol[4];
  std::uint64_t order;
  Side side;
  bool firm;
  Level best;
  std::array<Level, 2> depth;
  std::int32_t grid[2][2];
  Undescribed extra;
};
LATCHBUS_DESCRIBE(Quote, symbol, order, side, firm, best, depth, grid, extra);

constexpr Quote kQuote = {.symbol = {'I', 'N', 'T', 'C'},
                          .order = std::numeric_limits<std::uint64_t>::max(),
                          .side = Side::sell,
                          .firm = true,
                          .best = {50.5F, 65535},
                          .depth = {{{1, 2}, {0.1F, 4}}},
                          .grid = {{1, 2}, {-3, 4}},
                          .extra = {7}};

template <class T>
std::span<const std::byte> bytes_of(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}

std::optional<FilterProgram> compile(const std::string& text) {
  return FilterProgram::compile(std::array{Filter(text)}, schema_of<Quote>());
}

std::vector<FilterId> ids_of(std::span<const FilterId> ids) { return {ids.begin(), ids.end()}; }

TEST(FilterEvent, SetCopiesAndReplacesAndClearForgets) {
  Event event;
  const Attribute name = event.attribute("name");
  event.set(name, 1).set(name, std::string("a string too long to be kept in place"));
  for (std::size_t other = 0; other < 100; ++other) event.set(attribute_name(other), other);
  EXPECT_TRUE(Filter("name == 'a string too long to be kept in place'").matches(event));
  event.clear();
  EXPECT_FALSE(Filter("exists name or exists a7").matches(event));
  EXPECT_THAT(thrown_by([&] { Event().set(name, 1); }),
              Fails(Errc::invalid_argument, {"this event"}));
}

TEST(FilterStruct, EveryKindOfFieldIsReadByEventsAndByPrograms) {
  Event event(schema_of<Quote>());
  event.read_struct(bytes_of(kQuote));
  for (const std::string text :
       {"symbol == 'INTC'", "symbol[1] == 'N'", "order == 18446744073709551615", "side == -1",
        "firm", "best.price == 50.5 and best.lots == 65535", "depth[1].lots == 4",
        "depth[1].price > 0.1", "grid[2] == -3", "exists best and exists extra and exists grid"}) {
    EXPECT_NO_THROW(Filter(text).check(schema_of<Quote>())) << text;
    EXPECT_TRUE(Filter(text).matches(event)) << text;
    EXPECT_TRUE(compile(text).value().matches(bytes_of(kQuote))) << text;
    EXPECT_FALSE(compile(std::string("not (") += text + ")").value().matches(bytes_of(kQuote)));
  }
  EXPECT_FALSE(Filter("exists grid[4] or exists depth.price or exists sid").matches(event));
}

TEST(FilterStruct, AFilterAddedAfterTheReadSeesItsFields) {
  FilterIndex index;
  index.add("side == 1");
  Event event(schema_of<Quote>());
  event.read_struct(bytes_of(kQuote));
  EXPECT_THAT(ids_of(index.match(event)), IsEmpty());
  const FilterId firm = index.add("firm");
  EXPECT_THAT(ids_of(index.match(event)), ElementsAre(firm));
  EXPECT_THAT(ids_of(index.match(event.set("firm", false))), IsEmpty());
}

TEST(FilterStruct, BytesOfAnotherSizeAreRefused) {
  Event event(schema_of<Quote>());
  EXPECT_THAT(thrown_by([&] { event.read_struct(bytes_of(kQuote.best)); }),
              Fails(Errc::type_mismatch, {"Quote", "8 bytes"}));
  EXPECT_THAT(thrown_by([] { Event().read_struct({}); }), Fails(Errc::type_mismatch, {"schema"}));
}

TEST(FilterStruct, AMissingFieldOrAWrongKindIsReportedWithTheType) {
  const std::vector<std::vector<std::string>> cases = {
      {"prise > 1", "'prise'", "does not have"},
      {"exists best.size", "'best.size'", "does not have"},
      {"grid[4] == 1", "'grid[4]'", "does not have"},
      {"extra.inside == 7", "'extra.inside'", "does not have"},
      {"symbol > 5", "'symbol' with a number", "is a string"},
      {"order in (1, 'two')", "'order' with a string", "is a number"},
      {"firm == 1", "'firm' with a number", "is a boolean"},
      {"grid == 1", "'grid' with a number", "is not a number"}};
  FilterIndex index;
  index.add("order > 1 and symbol == 'A'");
  for (const std::vector<std::string>& each : cases) {
    const auto fails = Fails(Errc::invalid_argument, {each[1], each[2], "Quote"});
    EXPECT_THAT(thrown_by([&] { Filter(each[0]).check(schema_of<Quote>()); }), fails);
    const FilterId id = index.add(each[0]);
    EXPECT_THAT(thrown_by([&] { index.check(schema_of<Quote>()); }), fails);
    index.remove(id);
    EXPECT_NO_THROW(index.check(schema_of<Quote>()));
  }
  EXPECT_THAT(thrown_by([] { Filter("inside > 1").check(schema_of<Undescribed>()); }),
              Fails(Errc::invalid_argument, {"LATCHBUS_DESCRIBE"}));
}

/// The keys that a new subscriber gets, once from the values that they have and once as published.
template <class T>
std::vector<std::string> keys_where(const std::string& filter, const T& first, const T& second) {
  ScratchBus bus;
  std::vector<std::string> keys;
  Publisher<T> one = bus->publisher<T>("first");
  Publisher<T> other = bus->publisher<T>("second");
  one.publish(first);
  other.publish(second);
  Subscriber subscriber = bus->subscribe("#", {.where = filter});
  while (const auto update = subscriber.try_next()) keys.emplace_back(update->key());
  one.publish(first);
  other.publish(second);
  while (const auto update = subscriber.try_next()) keys.emplace_back(update->key());
  return keys;
}

TEST(FilterStruct, WhatIsInNoStructIsCalledValue) {
  using Pair = std::array<int, 2>;
  using Word = std::array<char, 4>;
  const auto only_second = ElementsAre("second", "second");
  EXPECT_THAT(keys_where("value > 1", 0.5, 1.5), only_second);
  EXPECT_THAT(keys_where("value", false, true), only_second);
  EXPECT_THAT(keys_where("value.name == 'sell'", Side::buy, Side::sell), only_second);
  EXPECT_THAT(keys_where("value == 'off'", Word{"on"}, Word{"off"}), only_second);
  EXPECT_THAT(keys_where("value[1] == 7", Pair{7, 0}, Pair{0, 7}), only_second);

  for (const char* other_name : {"speed > 1", "values > 1", "value.x > 1"}) {
    EXPECT_THAT(thrown_by([&] { Filter(other_name).check(schema_of<double>()); }),
                Fails(Errc::invalid_argument, {"calls it 'value'"}));
  }
  EXPECT_THAT(thrown_by([] { Filter("value == 'sell'").check(schema_of<Side>()); }),
              Fails(Errc::invalid_argument, {"write value.name"}));
  EXPECT_THAT(thrown_by([] { Filter("value > 1").check(schema_of<Level>()); }),
              Fails(Errc::invalid_argument, {"does not have"}));
}

class FilterJson : public testing::Test {
 protected:
  void SetUp() override {
    if (Event::can_read_json()) return;
    EXPECT_THAT(thrown_by([&] { event.read_json("{}"); }),
                Fails(Errc::invalid_argument, {"LATCHBUS_JSON"}));
    GTEST_SKIP() << "built without JSON";
  }

  Event event;
};

TEST_F(FilterJson, MembersAreFoundByDottedNameAndSubscript) {
  ASSERT_TRUE(event.read_json(std::string(R"( {"symbol": "IN\u0054C", "big": 18446744073709551615,
      "odd": -9007199254740993, "bid": {"price": 50.5, "firm": true}, "none": null, "a.b": 1,
      "rows": [[1, 2], {"x": 3}], "twice": 1, "twice": 2, "two words": ""})")));
  for (const char* const text :
       {"symbol == 'INTC'", "big == 18446744073709551615", "odd < -9007199254740992",
        "bid.price == 50.5 and bid.firm", "exists bid and not bid == 0", "not exists none",
        "a.b == 1", "rows[0][1] == 2 and rows[1].x == 3", "not exists rows[2]", "twice == 2",
        "`two words` == ''", "not exists symbol.length", "not exists price"}) {
    EXPECT_TRUE(Filter(text).matches(event)) << text;
  }
}

TEST_F(FilterJson, AMemberThatComesAgainReplacesAllOfTheFirst) {
  const std::string text = R"({"a": {"b": 1, "c": 1}, "list": [1, 2], "gone": {"x": 1},
      "a": {"c": 2}, "list": [3], "gone": null, "deep": [{"d": {"e": 1}, "d": 0}]})";
  for (const char* const filter :
       {"not exists a.b and a.c == 2", "list[0] == 3 and not exists list[1]", "not exists gone.x",
        "not exists deep[0].d.e"}) {
    EXPECT_TRUE(event.read_json(text) && Filter(filter).matches(event)) << filter;
  }
}

TEST_F(FilterJson, AMemberThatAFilterDoesNotNameDoesNotMatter) {
  const Filter hot("temp > 100 and at.unit == 'NaN'");
  for (const std::string& odd : std::vector<std::string>{
           "NaN", "Infinity", "-Infinity", "-nan", "[1,NaN,{\"y\":inf}]", "18446744073709551616",
           "-9223372036854775809", std::string(400, '9'), "1e999", R"("\ud83d")", "\"caf\xE9\"",
           "\"a\tb\"", R"("C:\dir")", std::string(2000, '[') + std::string(2000, ']')}) {
    EXPECT_TRUE(event.read_json(R"({"temp":900,"x":)" + odd + R"(,"at":{"unit":"NaN"}})") &&
                hot.matches(event))
        << odd;
  }
  EXPECT_TRUE(event.read_json("\uFEFF{\"caf\xE9\":1,\"temp\":900,\"at\":{\"unit\":\"NaN\"}}") &&
              hot.matches(event));
}

TEST_F(FilterJson, ValuesBeyondStrictJsonCompareAsWhatTheyAre) {
  ASSERT_TRUE(event.read_json(
      R"({"n": NaN, "up": Infinity, "down": [-Infinity, -1e999], "tiny": 1e-999,)"
      R"("wide": 18446744073709551616, "exact": 18446744073709551615, "nul": "\u00000",)"
      "\"bytes\": \"caf\xE9\\n\\u00e9\\ud83d\\ude00\\ud83d\"}"));
  for (const char* const text :
       {"n not between -inf and inf", "not n < 1 and not n >= 1 and n != 1", "up == inf",
        "down[0] == -inf and down[1] == -inf", "tiny == 0",
        "wide > 18446744073709551615 and wide < 1.9e19", "exact == 18446744073709551615",
        R"(nul == '\x000')", R"(bytes == 'caf\xE9\né😀\\ud83d')"}) {
    EXPECT_TRUE(Filter(text).matches(event)) << text;
  }
  EXPECT_TRUE(event.read_json(R"({"nul": "\u00000"})") &&
              Filter(R"(nul == '\x000')").matches(event));
}

TEST_F(FilterJson, WhatIsNotAnObjectHasNoAttributes) {
  const Filter has_x("exists x");
  for (const std::string& text :
       {std::string(), std::string("7"), std::string(R"([{"x": 1}])"), std::string(R"({"x": 1)"),
        std::string(R"({"x": 1} more)"), std::string(R"({"x": NaN)"),
        std::string(R"({"x": 1, "y": NaNs})"), std::string(R"({"x": 1, "y": "\")"),
        std::string(5000, '{'), patterned(1000, 1)}) {
    ASSERT_TRUE(event.read_json(R"({"x": 1})") && has_x.matches(event));
    EXPECT_FALSE(event.read_json(text));
    EXPECT_FALSE(has_x.matches(event));
  }
}

TEST(FilterProgram, ItFitsAFewSmallFiltersAndRefusesMore) {
  std::string list = "order in (0";
  for (std::size_t item = 1; item < FilterProgram::kMaxSteps; ++item) {
    list.append(",").append(std::to_string(item));
  }
  EXPECT_TRUE(compile(list + ")"));
  EXPECT_FALSE(compile(list + ",99)"));
  EXPECT_FALSE(compile(std::string("symbol == '").append(100, 'x').append("'")));
  EXPECT_FALSE(FilterProgram{}.matches(bytes_of(kQuote)));
  EXPECT_TRUE(compile("not missing > 1").value().matches(bytes_of(kQuote)));
  EXPECT_FALSE(compile("missing > 1").value().matches(bytes_of(kQuote)));
}

/// Its fields have the oracle's names, and each holds the kind of value that the oracle gives it.
struct Sampled {
  std::int8_t a0;
  std::uint32_t a1;
  float a2;
  double a3;
  std::int64_t a4;
  bool a5;
  char a6[7];
  char a7[20];
};
LATCHBUS_DESCRIBE(Sampled, a0, a1, a2, a3, a4, a5, a6, a7);

template <class Drawn>
Drawn draw(Oracle& oracle, std::size_t attribute) {
  for (;;) {
    const Datum value = oracle.value_for(attribute);
    if (const auto* const drawn = std::get_if<Drawn>(&value)) return *drawn;
  }
}

std::pair<Sampled, Data> draw_struct(Oracle& oracle) {
  Sampled value = {.a0 = static_cast<std::int8_t>(draw<std::int64_t>(oracle, 0)),
                   .a1 = static_cast<std::uint32_t>(draw<std::int64_t>(oracle, 1)),
                   .a2 = static_cast<float>(draw<double>(oracle, 2)),
                   .a3 = draw<double>(oracle, 3),
                   .a4 = draw<std::int64_t>(oracle, 4),
                   .a5 = draw<bool>(oracle, 5),
                   .a6 = {},
                   .a7 = {}};
  draw<std::string>(oracle, 6).copy(value.a6, sizeof value.a6);
  draw<std::string>(oracle, 7).copy(value.a7, sizeof value.a7);
  return {value,
          {std::int64_t{value.a0},
           std::int64_t{value.a1},
           double{value.a2},
           value.a3,
           value.a4,
           value.a5,
           std::string(value.a6, strnlen(value.a6, sizeof value.a6)),
           value.a7,
           {}}};
}

TEST(FilterProgram, ItAgreesWithTheOracleOnRandomFiltersAndStructs) {
  Oracle oracle(test_seed(), 9);
  Event event(schema_of<Sampled>());
  std::size_t compiled = 0;
  const std::size_t rounds = amount(1500, 200'000);
  for (std::size_t round = 0; round < rounds; ++round) {
    const std::array questions = {oracle.any_filter(2), oracle.conjunction(2)};
    const std::array filters = {Filter(questions[0].text), Filter(questions[1].text)};
    const auto program = FilterProgram::compile(filters, schema_of<Sampled>());
    if (!program) continue;
    ++compiled;
    for (int each = 0; each < 20; ++each) {
      const auto [value, data] = draw_struct(oracle);
      event.read_struct(bytes_of(value));
      ASSERT_EQ(filters[0].matches(event), questions[0].answer(data)) << questions[0].text;
      ASSERT_EQ(program->matches(bytes_of(value)),
                questions[0].answer(data) || questions[1].answer(data))
          << questions[0].text << " or " << questions[1].text;
    }
  }
  EXPECT_GT(compiled, rounds / 2);
}

// ASan is what sees a stray read here.
TEST(FilterProgram, ADamagedOneEndsAndStaysInBounds) {
  const FilterProgram whole =
      compile("symbol not in ('A', 'a long symbol') and order > 5 and best.price < 60 and firm")
          .value();
  std::mt19937_64 random(test_seed());
  std::array<std::size_t, 2> verdicts{};
  for (std::size_t round = amount(30'000, 10'000'000); round > 0; --round) {
    const auto program = std::make_unique<FilterProgram>(whole);
    const auto bytes = std::as_writable_bytes(std::span(program.get(), 1));
    for (std::size_t blows = std::size_t{1} << random() % 10; blows > 0; --blows) {
      bytes[random() % bytes.size()] = static_cast<std::byte>(random() >> random() % 64);
    }
    const auto kept = bytes_of(kQuote).first(random() % (sizeof kQuote + 1));
    ++verdicts.at(program->matches(std::vector(kept.begin(), kept.end())) ? 1 : 0);
  }
  EXPECT_THAT(verdicts, testing::Each(testing::Gt(1000)));
}

}  // namespace
}  // namespace latchbus::test
