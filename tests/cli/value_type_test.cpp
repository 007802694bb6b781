// What `--type` names, and text as a value of it.
#include "common/value_type.hpp"

#include <cmath>
#include <cstring>

#include "cli/program.hpp"
#include "common/schema_json.hpp"

namespace latchbus::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;
using tools::bytes_from_text;
using tools::type_named;

struct Gains {
  float p;
  std::int32_t limit;
};
LATCHBUS_DESCRIBE(Gains, p, limit);

template <class T>
T parsed(const std::string& type, std::string_view text) {
  EXPECT_EQ(type_named(type), schema_of<T>());
  T value{};
  const std::string bytes = bytes_from_text(type_named(type), text);
  EXPECT_EQ(bytes.size(), sizeof value);
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

auto Refuses(const std::string& words) {
  return ThrowsMessage<std::invalid_argument>(HasSubstr(words));
}

TEST(ValueType, NumbersAreReadAsPeopleAndDevicesWriteThem) {
  for (const char* text : {"0.25", ".25", "+0.25", " 2.5e-1\r\n", "\"0.25\""}) {
    EXPECT_EQ(parsed<float>("f32", text), 0.25F) << text;
  }
  EXPECT_TRUE(std::isnan(parsed<double>("f64", "NaN")));
  EXPECT_EQ(parsed<std::int8_t>("i8", "-128"), -128);
  EXPECT_EQ(parsed<std::int32_t>("i32", "1234"), 1234);
  EXPECT_EQ(parsed<std::uint16_t>("u16", "20.0"), 20);
  EXPECT_EQ(parsed<std::uint64_t>("u64", "18446744073709551615"), UINT64_MAX);
  for (const char* text : {"0", "false", "False", "OFF\n"}) {
    EXPECT_FALSE(parsed<bool>("bool", text)) << text;
  }
  for (const char* text : {"1", "true", "on"}) EXPECT_TRUE(parsed<bool>("bool", text)) << text;
}

TEST(ValueType, TextThatIsNoSuchValueIsRefusedEvenIfItHasTheSize) {
  const auto reading = [](const char* type, std::string_view text) {
    return [=] { return bytes_from_text(type_named(type), text); };
  };
  EXPECT_THAT(reading("f32", "fast"), Refuses("\"fast\" is not a number"));
  EXPECT_THAT(reading("f32", "0,25"), Refuses("is not a number"));
  EXPECT_THAT(reading("f32", ""), Refuses("is not a number"));
  EXPECT_THAT(reading("f32", "1e60"), Refuses("too large"));
  EXPECT_THAT(reading("u8", "256"), Refuses("from 0 to 255"));
  EXPECT_THAT(reading("i32", "1.25"), Refuses("not a whole number"));
  EXPECT_THAT(reading("bool", "2"), Refuses("not true or false"));
}

TEST_F(CommandLine, ATypeMayBeAFileThatHoldsASchema) {
  const std::string file = write_file("gains.json", tools::schema_to_json(schema_of<Gains>()));
  EXPECT_EQ(parsed<Gains>(file, R"({"limit": 7, "p": 0.5})").limit, 7);
  EXPECT_THAT([&] { return bytes_from_text(type_named(file), R"({"p":1})"); },
              Refuses("\"limit\" is missing"));
  EXPECT_THAT([&] { return bytes_from_text(type_named(file), "p=1"); }, Refuses("as JSON"));
  bus->publisher<Gains>("gains").publish({});
  EXPECT_EQ(type_named(write_file("exported.jsonl", run({"export", "gains"}).out)),
            schema_of<Gains>());
  EXPECT_THAT([] { return type_named("float32"); }, Refuses("f32, f64, or a file"));
  EXPECT_THAT([&] { return type_named(write_file("bad.json", "{}")); },
              ThrowsMessage<std::invalid_argument>(
                  AllOf(HasSubstr("bad.json"), HasSubstr("has no \"name\""))));
}

}  // namespace
}  // namespace latchbus::test
