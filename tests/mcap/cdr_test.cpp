// Values of random types through CDR and back. tests/recording has Foxglove's decoder read them.
#include "recording/cdr.hpp"

#include <cstring>
#include <random>

#include "support/scratch_bus.hpp"
#include "support/torture.hpp"

namespace latchbus::test {
namespace {

using namespace std::string_literals;
using tools::recording::CdrPlan;
using tools::recording::Half;

std::string message_of(const CdrPlan& plan, std::string_view value) {
  std::string message;
  tools::recording::CdrWriter writer(message);
  plan.write(writer, value);
  return message;
}

std::string value_in(const CdrPlan& plan, std::string_view message) {
  std::string value;
  tools::recording::CdrReader reader(message);
  plan.read(reader, value);
  return value;
}

/// Its members may be unaligned, leave gaps and overlap.
Field random_field(std::mt19937_64& random, int depth) {
  Field field{"field", static_cast<FieldKind>(random() % (depth < 3 ? 9 : 6)), 0, 1, 1, {}};
  if (field.kind >= FieldKind::structure) {
    field.kind = FieldKind::structure;
    std::size_t end = 0;
    for (std::uint64_t left = random() % 5; left != 0; --left) {
      Field& member = field.fields.emplace_back(random_field(random, depth + 1));
      member.offset = random() % 3 != 0 ? end : random() % (end + 4);
      end = std::max(end, member.offset + member.size * member.count);
    }
    field.size = std::max<std::size_t>(end + (random() % 2) * (random() % 8), 1);
  } else if (field.kind != FieldKind::boolean && field.kind != FieldKind::character) {
    field.size = std::size_t{1} << (random() % 5);
  }
  if (random() % 3 == 0) field.count = 1 + random() % 4;
  if (field.count == 4) field.dimensions = {2, 2};
  return field;
}

TEST(Cdr, NumbersAreAlignedAndStringsCountedAsRosHasThem) {
  struct Sample {
    std::uint8_t flag;
    std::int64_t count;
    char name[6];
    std::uint16_t last;
  };
  Sample sample;
  std::memset(&sample, 0, sizeof sample);
  sample.flag = 1;
  sample.count = 2;
  sample.name[0] = 'a';
  sample.last = 3;
  const CdrPlan plan(schema_of<Sample>());
  const std::string_view value(reinterpret_cast<const char*>(&sample), sizeof sample);
  const std::string message = "\0\1\0\0\1\0\0\0\0\0\0\0\2\0\0\0\0\0\0\0\2\0\0\0a\0\3\0"s;
  EXPECT_EQ(message_of(plan, value), message);
  sample.name[5] = 'z';
  EXPECT_EQ(message_of(plan, value), message + "\0\0\0\0z"s + std::string(7, '\0'));
}

TEST(Cdr, EveryFloatOfTwoBytesComesBack) {
  std::string all;
  for (unsigned bits = 0; bits <= 0xffff; ++bits) {
    tools::mcap::put(all, static_cast<std::uint16_t>(bits));
  }
  for (const Half half : {Half::float16, Half::bfloat16}) {
    const CdrPlan plan(array_schema({"half", FieldKind::floating, 0, 2, 1, {}}), half);
    const std::string message = message_of(plan, all);
    EXPECT_TRUE(value_in(plan, message) == all);
    float wide = 0;
    std::memcpy(&wide, &message[8 + sizeof wide * 0xc100], sizeof wide);
    EXPECT_EQ(wide, half == Half::float16 ? -2.5F : -8.0F);
  }
}

TEST(Cdr, AnyBytesOfAnyTypeComeBackAndAChangedMessageIsAValueOrAnError) {
  std::mt19937_64 random(test_seed());
  int refused = 0;
  for (int round = 0; round < (is_torture() ? 300'000 : 1500); ++round) {
    Schema type = random_field(random, 0);
    std::size_t size = type.size * type.count;
    if (random() % 2 == 0) {
      type = random() % 2 == 0 ? array_schema(type) : array_schema(type, random_field(random, 1));
      size = type.size + size * (random() % 4);
    }
    validate_schema(type);
    std::string value = patterned(size, random());
    const std::uint64_t zeroes = random() % 5;
    for (char& byte : value) byte = random() % 4 < zeroes ? '\0' : byte;
    const CdrPlan plan(type);
    std::string message = message_of(plan, value);
    ASSERT_EQ(value_in(plan, message), value) << round;

    message[random() % message.size()] = static_cast<char>(random());
    if (random() % 4 == 0) message.resize(random() % (message.size() + 8));
    try {
      const std::string other = value_in(plan, message);
      ASSERT_TRUE(fits(type, std::as_bytes(std::span(other)))) << round;
    } catch (const tools::mcap::Malformed&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 100);
}

}  // namespace
}  // namespace latchbus::test
