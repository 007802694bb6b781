// Typed publishers and readers, described structs, and keys made from fields.
#include <array>
#include <cstring>

#include "support/child.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

struct Pose {
  double x, y, theta;
};
LATCHBUS_DESCRIBE(Pose, x, y, theta);

struct Twist {
  double forward, sideways, turn;
};

struct Gappy {
  char small;
  double large;
  std::int16_t last;
};
LATCHBUS_DESCRIBE(Gappy, small, large, last);

struct Nested {
  bool flag;
  std::array<Gappy, 2> parts;
};
LATCHBUS_DESCRIBE(Nested, flag, parts);

struct PartlyDescribed {
  char named;
  char unnamed;
  std::int32_t other;
};
LATCHBUS_DESCRIBE(PartlyDescribed, named, other);

struct Image {
  std::uint32_t width;
  std::array<std::uint8_t, 100'000> pixels;
};

enum class Side : std::int8_t { sell = -1, buy = 1 };
struct Venue {
  std::uint16_t id;
};
LATCHBUS_DESCRIBE(Venue, id);
struct Trade {
  double price;
  char symbol[4];
  Venue venue;
  Side side;
};
LATCHBUS_DESCRIBE(Trade, price, symbol, venue, side);

// clang-format off
#define LATCHBUS_TEST_EIGHT(p) p##0, p##1, p##2, p##3, p##4, p##5, p##6, p##7
#define LATCHBUS_TEST_FIELDS \
  LATCHBUS_TEST_EIGHT(a), LATCHBUS_TEST_EIGHT(b), LATCHBUS_TEST_EIGHT(c), LATCHBUS_TEST_EIGHT(d), \
  LATCHBUS_TEST_EIGHT(e), LATCHBUS_TEST_EIGHT(f), LATCHBUS_TEST_EIGHT(g), LATCHBUS_TEST_EIGHT(h)
// clang-format on
struct Wide {
  int LATCHBUS_TEST_FIELDS;
};
LATCHBUS_DESCRIBE(Wide, LATCHBUS_TEST_FIELDS);

void set_fields(Nested& nested, int filler) {
  std::memset(&nested, filler, sizeof nested);
  nested.flag = true;
  for (Gappy& part : nested.parts) {
    part.small = 'c';
    part.large = 2.5;
    part.last = -3;
  }
}

TEST(Types, AStructCrossesBetweenProcesses) {
  ScratchBus bus;
  Child writer([&](const Channel&) { bus.open().publisher<Pose>("pose").publish({1, 2, 3}); });
  ASSERT_EQ(writer.wait(), 0);
  EXPECT_EQ(bus->reader<Pose>("pose").read()->value.theta, 3);
  EXPECT_EQ(bus->get("pose")->as<Pose>().y, 2);
  EXPECT_EQ(bus->get("pose")->view<Pose>().x, 1);
}

TEST(Types, AMismatchNamesBothTypes) {
  ScratchBus bus;
  Reader<Twist> early = bus->reader<Twist>("key");
  Publisher<Pose> publisher = bus->publisher<Pose>("key");
  const auto mismatch = Fails(Errc::type_mismatch, {"'key'", "Pose", "Twist"});
  EXPECT_THAT(thrown_by([&] { bus->publisher<Twist>("key"); }), mismatch);
  EXPECT_THAT(thrown_by([&] { return bus->reader<Twist>("key"); }), mismatch);
  publisher.publish({1, 2, 3});
  EXPECT_THAT(thrown_by([&] { early.read(); }), mismatch);
  EXPECT_THAT(thrown_by([&] { return bus->get("key")->as<Twist>(); }), mismatch);
  EXPECT_THAT(thrown_by([&] { bus->put("key", "text"); }),
              Fails(Errc::type_mismatch, {"Pose", "bytes"}));
  EXPECT_EQ(bus->get("key")->seq(), 1);
}

TEST(Types, AKeyKeepsItsTypeUntilItIsErasedWithNoPublisherOpen) {
  ScratchBus bus;
  std::optional<Publisher<Pose>> publisher = bus->publisher<Pose>("key");
  publisher->publish({});
  bus->erase("key");
  EXPECT_THAT(thrown_by([&] { bus->publisher<Twist>("key"); }), Fails(Errc::type_mismatch));
  publisher->publish({});
  publisher.reset();
  EXPECT_THAT(thrown_by([&] { bus->publisher<Twist>("key"); }), Fails(Errc::type_mismatch));
  bus->erase("key");
  EXPECT_EQ(bus->publisher<Twist>("key").publish({}), 5);
}

TEST(Types, StructsOfOneNameDifferIfBothSidesDescribedOtherFields) {
  Schema changed = schema_of<Pose>();
  std::swap(changed.fields[0].name, changed.fields[1].name);
  EXPECT_FALSE(same_type(schema_of<Pose>(), changed));
  changed.fields.clear();
  EXPECT_TRUE(same_type(schema_of<Pose>(), changed));
}

TEST(Types, PaddingDoesNotChangeAHash) {
  ScratchBus bus;
  Publisher<Nested> publisher = bus->publisher<Nested>("key");
  Nested zeroed;
  set_fields(zeroed, 0);
  const Hash expected = hash_of(std::as_bytes(std::span(&zeroed, 1)));

  Nested noisy;
  set_fields(noisy, 0xAB);
  publisher.publish(noisy);
  EXPECT_EQ(bus->get("key")->hash(), expected);
  TypedLoan<Nested> loan = publisher.loan();
  set_fields(*loan, 0xCD);
  publisher.publish(std::move(loan));
  EXPECT_EQ(bus->get("key")->hash(), expected);

  // What a compiler with no built-in for it does.
  detail::reflect::clear_gaps<Nested>(reinterpret_cast<std::byte*>(&noisy));
  EXPECT_EQ(hash_of(std::as_bytes(std::span(&noisy, 1))), expected);
}

TEST(Types, AFieldLeftOutOfADescriptionIsNotTakenForPadding) {
  ScratchBus bus;
  PartlyDescribed value{'a', 'b', 3};
  bus->publisher<PartlyDescribed>("key").publish(value);
  EXPECT_EQ(bus->get("key")->as<PartlyDescribed>().unnamed, 'b');
  detail::reflect::clear_gaps<PartlyDescribed>(reinterpret_cast<std::byte*>(&value));
  EXPECT_EQ(value.unnamed, 'b');
}

TEST(Types, ALargeStructIsLoanedAndViewedInPlace) {
  ScratchBus bus;
  Publisher<Image> publisher = bus->publisher<Image>("image");
  TypedLoan<Image> loan = *publisher.try_loan();
  const Image* const place = loan.get();
  loan->width = 640;
  loan->pixels.back() = 9;
  publisher.publish(std::move(loan));
  const Value value = *bus->get("image");
  EXPECT_EQ(&value.view<Image>(), place);

  EXPECT_EQ(*publisher.try_publish(value.view<Image>()), 2);
  EXPECT_EQ(bus->reader<Image>("image").read()->value.pixels.back(), 9);
}

TEST(Types, TheBusGivesBackADescription) {
  ScratchBus bus;
  bus->publisher<Nested>("nested").publish({});
  bus->publisher<Wide>("wide").publish({});
  bus->put("bytes", "x");
  const Schema schema = *bus.open().schema(*bus->get("nested"));
  EXPECT_EQ(schema.name, "latchbus::test::Nested");
  const Field& parts = schema.fields.at(1);
  EXPECT_EQ(std::tuple(parts.kind, parts.offset, parts.size, parts.count),
            std::tuple(FieldKind::structure, 8, sizeof(Gappy), 2));
  EXPECT_EQ(parts.fields.at(2), (Field{"last", FieldKind::signed_integer, 16, 2, 1, {}}));
  EXPECT_EQ(bus->schema(*bus->get("wide"))->fields.at(63).name, "h7");
  EXPECT_FALSE(bus->schema(*bus->get("bytes")));
}

TEST(KeyFromFields, SplitsAStreamIntoLastValues) {
  ScratchBus bus;
  Publisher<Trade> publisher = bus->publisher<Trade>("{{t}}/{symbol}/{venue.id}:{side}");
  EXPECT_EQ(publisher.publish({1, {'I', 'N', 'T', 'C'}, {65535}, Side::sell}), 1);
  EXPECT_EQ(publisher.publish({2, "AMD", {7}, Side::buy}), 1);
  TypedLoan<Trade> loan = publisher.loan();
  *loan = {3, {'I', 'N', 'T', 'C'}, {65535}, Side::sell};
  EXPECT_EQ(publisher.publish(std::move(loan)), 2);
  EXPECT_EQ(bus->get("{t}/INTC/65535:-1")->as<Trade>().price, 3);
  EXPECT_EQ(bus->get("{t}/AMD/7:1")->as<Trade>().price, 2);
  EXPECT_EQ(bus->stats().keys, 2);
}

TEST(KeyFromFields, RefusesWhatCannotMakeAKey) {
  ScratchBus bus;
  const auto refused = [&](std::string_view key, const std::string& word) {
    EXPECT_THAT(thrown_by([&] { bus->publisher<Trade>(key); }),
                Fails(Errc::invalid_argument, {word}));
  };
  refused("ticks/{name}", "'name'");
  refused("ticks/{venue.}", "'venue.'");
  refused("ticks/{price}", "not an integer");
  refused("ticks/{symbol", "byte 7");
  EXPECT_THAT(thrown_by([&] { bus->publisher<Trade>("{symbol}", {.exclusive = true}); }),
              Fails(Errc::invalid_argument, {"exclusive"}));

  struct Undescribed {
    char symbol[4];
    int flag : 1;
  };
  EXPECT_THAT(thrown_by([&] { bus->publisher<Undescribed>("ticks/{symbol}"); }),
              Fails(Errc::invalid_argument, {"LATCHBUS_DESCRIBE"}));
  EXPECT_EQ(bus->publisher<Trade>("ticks/{symbol}").try_publish({}).error(),
            Errc::invalid_argument);

  Publisher<Trade> publisher = bus->publisher<Trade>("{symbol}");
  for (const Trade& tick : {Trade{1, "a/b", {}, {}}, {1, "#", {}, {}}, {1, "$x", {}, {}}, {}}) {
    EXPECT_EQ(publisher.try_publish(tick).error(), Errc::invalid_argument);
    EXPECT_THAT(thrown_by([&] { publisher.publish(tick); }),
                Fails(Errc::invalid_argument, {"{symbol}"}));
  }
  EXPECT_EQ(bus->stats().keys, 0);
}

TEST(RunTimeTypes, AreTheSameTypeAsTheCompiledOne) {
  ScratchBus bus;
  const Pose pose{1, 2, 3};
  const auto bytes = std::as_bytes(std::span(&pose, 1));
  bus->put_as("put", schema_of<Pose>(), bytes);
  bus->publisher_as("published", schema_of<Pose>()).publish(bytes);

  EXPECT_EQ(bus->reader<Pose>("put").read()->value.y, 2);
  EXPECT_EQ(bus->schema(*bus->get("published")), schema_of<Pose>());
  EXPECT_EQ(bus->get("put")->type_tag(), bus->get("published")->type_tag());
  EXPECT_EQ(bus->publisher<Pose>("put").publish(pose), 2);
}

TEST(RunTimeTypes, RefuseValuesOfAnotherSize) {
  ScratchBus bus;
  Publisher<> publisher = bus->publisher_as("pose", schema_of<Pose>());
  const auto refusal = Fails(Errc::type_mismatch, {"5 bytes", "Pose"});
  EXPECT_THAT(thrown_by([&] { publisher.publish("short"); }), refusal);
  EXPECT_THAT(thrown_by([&] { publisher.publish(publisher.loan(5)); }), refusal);
  EXPECT_THAT(
      thrown_by([&] { bus->put_as("pose", schema_of<Pose>(), std::array<std::byte, 5>{}); }),
      refusal);
  EXPECT_EQ(publisher.try_publish("short").error(), Errc::type_mismatch);
  EXPECT_FALSE(bus->get("pose"));
}

TEST(RunTimeTypes, MustHoldTogether) {
  const auto refused = [](const std::function<void(Field&)>& spoil, const std::string& words) {
    Schema schema = schema_of<Pose>();
    spoil(schema.fields[2]);
    EXPECT_THAT(thrown_by([&] { validate_schema(schema); }),
                Fails(Errc::invalid_argument, {words}));
  };
  validate_schema(schema_of<Nested>());
  refused([](Field& field) { field.offset = 17; }, "'theta' reaches past");
  refused([](Field& field) { field.count = std::size_t{1} << 61; }, "'theta' reaches past");
  refused([](Field& field) { field.size = 3; }, "'theta' has a size");
  refused([](Field& field) { field.name = "two\nlines"; }, "no name");
  refused([](Field& field) { field.fields.emplace_back(); }, "not a structure");
}

TEST(Types, OnePastTheLimitIsRefusedAndTheRestStillWork) {
  ScratchBus bus;
  Schema schema = schema_of<Trade>();
  const std::array<std::byte, sizeof(Trade)> bytes{};
  const auto put_type = [&](std::size_t number) {
    schema.name = "Type" + std::to_string(number);
    return bus->put_as(schema.name, schema, bytes);
  };
  for (std::size_t number = 0; number < kMaxTypes; ++number) put_type(number);
  EXPECT_THAT(thrown_by([&] { put_type(kMaxTypes); }),
              Fails(Errc::limit, {std::to_string(kMaxTypes)}));
  EXPECT_EQ(put_type(kMaxTypes - 1), 2);
}

}  // namespace
}  // namespace latchbus::test
