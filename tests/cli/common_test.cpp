// What the tools share: typed values, schemas and bytes as JSON.
#include <array>
#include <limits>
#include <random>

#include "common/json_object.hpp"
#include "common/schema_json.hpp"
#include "common/struct_json.hpp"
#include "common/text.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::tools {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

struct Wheel {
  float speed;
  std::int8_t gear;
};
LATCHBUS_DESCRIBE(Wheel, speed, gear);

/// The fields of a union cannot be found.
union Undescribed {
  std::array<char, 2> bytes;
};

struct Cart {
  char name[4];
  bool moving;
  Undescribed extra;
  std::array<Wheel, 2> wheels;
  std::uint64_t ticks;
  std::int64_t balance;
  double limits[3];
  long double precise;
};
LATCHBUS_DESCRIBE(Cart, name, moving, extra, wheels, ticks, balance, limits, precise);

constexpr std::string_view kCart =
    R"({"name":"a\n\"b","moving":true,"extra":{"base64":"aGk="},)"
    R"("wheels":[{"speed":0.1,"gear":-128},{"speed":-0,"gear":127}],)"
    R"("ticks":18446744073709551615,"balance":-9223372036854775807,)"
    R"("limits":["NaN","Infinity","-Infinity"],"precise":1.5})";

template <class T>
T read_as(std::string_view text) {
  T value{};
  std::memcpy(&value, struct_from_json(schema_of<T>(), parse_json(text)).data(), sizeof value);
  return value;
}

TEST(StructJson, EveryKindOfFieldIsReadAndWrittenExactly) {
  const Cart cart = read_as<Cart>(kCart);
  EXPECT_EQ(std::string_view(cart.name, 4), "a\n\"b");
  EXPECT_EQ(cart.wheels[0].speed, 0.1F);
  EXPECT_EQ(cart.ticks, std::numeric_limits<std::uint64_t>::max());
  EXPECT_EQ(cart.balance, -std::numeric_limits<std::int64_t>::max());
  EXPECT_EQ(cart.limits[2], -std::numeric_limits<double>::infinity());
  EXPECT_EQ(struct_to_json(schema_of<Cart>(), chars_of(std::as_bytes(std::span(&cart, 1)))), kCart);
}

TEST(StructJson, NumbersMayBeSpelledAsOtherLanguagesWriteThem) {
  EXPECT_EQ(read_as<std::int64_t>(R"("9007199254740993")"), 9007199254740993);
  EXPECT_EQ(read_as<int>("1e3"), 1000);
  EXPECT_EQ(read_as<unsigned>("[3.0]"), 3U);
  EXPECT_EQ(read_as<float>("1e-60"), 0);
}

TEST(StructJson, AnErrorNamesTheFieldAndTheCause) {
  const std::vector<std::array<std::string, 3>> faults{
      {"-128", "-129", "wheels[0].gear: -129 is not a whole number from -128 to 127"},
      {"-128", "1.5", "gear: 1.5 is not a whole number"},
      {"551615", "551616", "ticks: 18446744073709551616 is not a whole number"},
      {"0.1", "1e39", "speed: 1e39 is too large for a float of 32 bits"},
      {"0.1", "null", "speed: null is not a number"},
      {"true", "1", "moving: 1 is not true or false"},
      {"a\\n", "abc", "has 5 bytes, and the field holds 4"},
      {"aGk=", "aA==", "has 1 bytes, and the field holds 2"},
      {"aGk=", "a*k=", "extra: \"a*k=\" is not base64"},
      {"\"NaN\",", "", "is not an array of 3"},
      {"\"moving\":true,", "", "the field \"moving\" is missing"},
      {"\"moving\"", "\"Moving\"", "no field \"Moving\" among name, moving,"},
      {"\"balance\"", "\"ticks\":1,\"balance\"", "\"ticks\" is given twice"},
      {"true", "tru", "bad JSON at column 30"}};
  for (const auto& [good, bad, message] : faults) {
    std::string text(kCart);
    text.replace(text.find(good), good.size(), bad);
    EXPECT_THAT([&] { read_as<Cart>(text); }, ThrowsMessage<JsonError>(HasSubstr(message)));
  }
}

TEST(StructJson, AnyBytesSurviveTheirJsonWhenGivenAsTheBase) {
  std::mt19937_64 random(test::test_seed());
  const Schema& schema = schema_of<Cart>();
  for (int round = 0; round < 300; ++round) {
    const std::string bytes = test::patterned(sizeof(Cart), random());
    const Json json = parse_json(struct_to_json(schema, bytes));
    ASSERT_EQ(struct_from_json(schema, json, bytes), bytes) << json.dump();
  }
}

TEST(SchemaJson, ASchemaComesBackEqualAndABadOneIsRefused) {
  for (const Schema& schema : {schema_of<Cart>(), schema_of<Undescribed>(), schema_of<double>()}) {
    EXPECT_EQ(schema_from_json(parse_json(schema_to_json(schema))), schema);
  }
  const std::vector<std::pair<std::string, std::string>> faults{
      {R"({"name":"T","kind":"int"})", "has no \"size\""},
      {R"({"name":"T","kind":"real","size":8})", "\"kind\" is \"real\", not opaque"},
      {R"({"name":"T","kind":"int","size":-4})", "not a whole number"},
      {R"({"name":"T","kind":"int","size":4,"cuont":2})", "no member called \"cuont\""},
      {R"({"name":"T","kind":"struct","size":4,"fields":[)"
       R"({"name":"x","kind":"int","offset":2,"size":4}]})",
       "reaches past the end"}};
  for (const auto& [text, message] : faults) {
    EXPECT_THAT([&] { schema_from_json(parse_json(text)); },
                ThrowsMessage<JsonError>(HasSubstr(message)));
  }
}

TEST(BytesJson, AnyBytesComeBackTheSame) {
  EXPECT_EQ(json_bytes({"\0\xFF", 2}), R"({"base64":"AP8="})");
  for (std::size_t size = 0; size < 100; ++size) {
    const std::string bytes = test::patterned(size, size);
    EXPECT_EQ(bytes_from_json(parse_json(json_bytes(bytes))), bytes);
  }
}

TEST(Text, WhatCouldSteerATerminalIsEscapedAndOtherTextIsKept) {
  EXPECT_EQ(quote("é\"\\\n\x1b\x7f\u0085\u2028\uFEFF😀\xFF"),
            R"("é\"\\\n\u001b\u007f\u0085\u2028\ufeff😀�")");
  EXPECT_EQ(printable("\"a\\\"\t\n", "\t"), "\"a\\\"\t\\n");
}

TEST(JsonTree, KeepsOrderAndDigitsAndRefusesWhatWouldOverflowTheStack) {
  constexpr std::string_view kText = R"({"b":[1.50,-0,123456789012345678901234567890],"a":null})";
  EXPECT_EQ(parse_json(kText).dump(), kText);
  EXPECT_THAT([] { parse_json(std::string(100'000, '[')); },
              ThrowsMessage<JsonError>(HasSubstr("nested more than 200 deep")));
  EXPECT_THROW(parse_json({"1\0 2", 4}), JsonError);
}

}  // namespace
}  // namespace latchbus::tools
