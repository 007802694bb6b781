// Damaged descriptions, values and JSON give an error or a sound result. The sanitizers' runs are
// what would catch a read out of bounds, so each input has an allocation of exactly its size.
#include <random>

#include "arrays/messages.hpp"
#include "common/schema_json.hpp"
#include "common/struct_json.hpp"
#include "common/text.hpp"
#include "data/schema_codec.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

using tools::JsonError;

struct Example {
  Schema schema;
  std::string bytes;
};

template <class T>
Example example(const T& value) {
  return {schema_of<T>(), std::string(tools::chars_of(value.bytes()))};
}

std::vector<Example> examples() {
  return {example(lidar::Scan({7, "front"}, lidar::points(3))),
          example(Array<char>(std::span("text"))),
          example(Array<std::array<std::int16_t, 2>, bool>(2)),
          example(Tensor<>(DType::float16, {2, 3})),
          example(Tensor<>(DType::complex64, {1, 2})),
          example(Tensor<>(DType::uint8, {4, 0, 2})),
          {encoded_schema("Imu", {"cdr", "ros2msg", "float64 x\nb 9\n"}), "message"},
          {schema_of<control::Gains>(), std::string(sizeof(control::Gains), '\1')},
          {control::version<control::OldGains>(), std::string(sizeof(control::OldGains), '\2')}};
}

class Fuzz : public testing::Test {
 protected:
  static constexpr int kRounds = 400;

  std::size_t below(std::size_t bound) { return random_() % bound; }

  std::vector<char> damaged(std::string text) {
    constexpr std::array kPieces{"0", "1",    "7",          "9",          "64",
                                 "-", "\n",   "[",          "]",          "[]",
                                 ",", "\xff", "1073741824", "4294967297", "18446744073709551615"};
    for (std::size_t edits = 1 + below(2); edits != 0; --edits) {
      const std::size_t place = below(text.size() + 1);
      const std::size_t digit = std::min(text.find_first_of("0123456789", place), text.size());
      switch (below(6)) {
        case 0:
          text.resize(place);
          break;
        case 1:
          text.insert(place, text.substr(below(text.size() + 1), below(40)));
          break;
        case 2:
          text.replace(place, 1, 1, static_cast<char>(below(20)));
          break;
        default:
          text.replace(below(2) == 0 ? place : digit, below(2), kPieces.at(below(kPieces.size())));
      }
    }
    return {text.begin(), text.end()};
  }

  /// Every reader of values, on bytes that may be anything.
  void read(const Schema& schema, std::span<const char> value) {
    const std::span<const std::byte> bytes = std::as_bytes(value);
    const std::string_view chars = tools::chars_of(bytes);
    if (!fits(schema, bytes)) {
      ++refused;
      EXPECT_THROW(tools::struct_to_json(schema, chars), JsonError);
      EXPECT_THROW(Event(schema).read_struct(bytes), Error);
      return;
    }
    ++accepted;
    const std::string json = tools::struct_to_json(schema, chars);
    EXPECT_LT(json.size(), 1000 + (200 * bytes.size()));
    Event event(schema);
    event.read_struct(bytes);
    static_cast<void>(filter_.matches(event));
    if (schema.kind == FieldKind::array) {
      EXPECT_EQ(array_parts(schema, bytes).items.data() + array_parts(schema, bytes).items.size(),
                bytes.data() + bytes.size());
    } else if (schema.kind == FieldKind::tensor) {
      const TensorView<> tensor(bytes);
      EXPECT_EQ(tensor.data().size(), tensor.size() * size_of(tensor.dtype()));
    } else if (can_share_key(schema, schema_of<control::Gains>())) {
      convert(schema, bytes);
    }
  }

  void TearDown() override {
    EXPECT_GT(accepted, 20);
    EXPECT_GT(refused, 20);
  }

  int accepted = 0;
  int refused = 0;

 private:
  static void convert(const Schema& schema, std::span<const std::byte> bytes) try {
    std::vector<std::byte> gains(sizeof(control::Gains));
    Conversion(schema, schema_of<control::Gains>()).apply(bytes, gains);
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), Errc::type_mismatch);
  }

  std::mt19937_64 random_{test_seed()};
  Filter filter_{"count > 1 or frame == 7 or sensor == 'x' or dtype.name == 'x' or shape[13] > 0"};
};

TEST_F(Fuzz, Values) {
  for (const auto& [schema, bytes] : examples()) {
    for (int round = 0; round < kRounds; ++round) read(schema, damaged(bytes));
  }
}

TEST_F(Fuzz, StoredDescriptions) {
  for (const auto& [original, bytes] : examples()) {
    const detail::TypeInfo type(original);
    ASSERT_EQ(detail::decode_schema(type.text), original);
    for (int round = 0; round < kRounds; ++round) {
      const std::vector<char> held = damaged(type.text);
      const std::string_view text(held.data(), held.size());
      detail::agree({type.tag ^ 2, 0, text}, description_of(type));
      detail::may_be_versions(text, type);
      Schema schema;
      try {
        schema = detail::decode_schema(text);
        validate_schema(schema);
      } catch (const Error&) {
        ++refused;
        continue;
      }
      EXPECT_EQ(detail::decode_schema(detail::encode_schema(schema)), schema);
      read(schema, std::vector(bytes.begin(), bytes.end()));
    }
  }
}

TEST_F(Fuzz, SchemasInJson) {
  for (const auto& [original, bytes] : examples()) {
    const std::string json = tools::schema_to_json(original);
    ASSERT_EQ(tools::schema_from_json(tools::parse_json(json)), original);
    for (int round = 0; round < kRounds / 2; ++round) {
      const std::vector<char> text = damaged(json);
      Schema schema;
      try {
        schema = tools::schema_from_json(tools::parse_json({text.data(), text.size()}));
      } catch (const JsonError&) {
        ++refused;
        continue;
      }
      read(schema, std::vector(bytes.begin(), bytes.end()));
    }
  }
}

TEST_F(Fuzz, ValuesInJson) {
  for (const auto& [schema, bytes] : examples()) {
    const std::string json = tools::struct_to_json(schema, bytes);
    ASSERT_EQ(
        tools::struct_to_json(schema, tools::struct_from_json(schema, tools::parse_json(json))),
        json);
    for (int round = 0; round < kRounds / 2; ++round) {
      const std::vector<char> text = damaged(json);
      try {
        const tools::Json parsed = tools::parse_json({text.data(), text.size()});
        EXPECT_TRUE(fits(schema, text_bytes(tools::struct_from_json(schema, parsed, bytes))));
        ++accepted;
      } catch (const JsonError&) {
        ++refused;
      }
    }
  }
}

TEST(StoredDescription, ThatNestsWithoutEndIsDamage) {
  std::string text;
  for (int depth = 0; depth < 100'000; ++depth) text += "6 0 1 1 1 a\n";
  EXPECT_THAT(thrown_by([&] { detail::decode_schema(text); }), Fails(Errc::damaged));
}

}  // namespace
}  // namespace latchbus::test
