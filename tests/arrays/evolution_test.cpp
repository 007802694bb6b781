// Versions of one struct. Another version is published by its schema, under the struct's name.
#include <chrono>
#include <cmath>
#include <limits>

#include "arrays/messages.hpp"
#include "support/stored_bus.hpp"

namespace limits {
struct Limits {
  int most = 5;
};
}  // namespace limits
LATCHBUS_EVOLVES(limits::Limits);

namespace latchbus::test {
namespace {

using namespace control;
using testing::ElementsAre;

constexpr OldGains kOld{-7, 9, 0.5F};

void expect_old_values_and_defaults(const Gains& gains) {
  EXPECT_EQ(gains.p, 0.5);
  EXPECT_EQ(gains.limit, -7);
  EXPECT_EQ(gains.d, 0.25F);
  EXPECT_STREQ(gains.mode, "auto");
}

template <class To, class From>
To converted(const From& from) {
  To to{};
  Conversion(version<From>(), version<To>())
      .apply(object_bytes(from), std::as_writable_bytes(std::span(&to, 1)));
  return to;
}

template <class T>
struct Holder {
  T field;
};

template <class To, class From>
To as_field(From value) {
  return converted<Holder<To>>(Holder<From>{value}).field;
}

TEST(Evolution, ANewFieldTakesItsDefaultAnUnknownOneIsDroppedAndANumberWidens) {
  ScratchBus bus;
  Reader<Gains> early = bus->reader<Gains>("gains");
  Subscriber subscriber = bus->subscribe("gains");
  bus->put_as("gains", version<OldGains>(), object_bytes(kOld));
  expect_old_values_and_defaults(early.read()->value);
  expect_old_values_and_defaults(bus->reader<Gains>("gains").read()->value);
  expect_old_values_and_defaults(bus->get("gains")->as<Gains>());
  const auto handle = [](const UpdateView& each) {
    expect_old_values_and_defaults(each.as<Gains>());
  };
  EXPECT_EQ(subscriber.poll(handle, 1), 1);
  EXPECT_THAT(thrown_by([&] { return bus->get("gains")->view<Gains>(); }),
              Fails(Errc::type_mismatch, {"take a copy"}));
}

TEST(Evolution, TheMacroWorksOutsideTheNamespaceToo) {
  EXPECT_TRUE(schema_of<limits::Limits>().evolves);
  EXPECT_FALSE(schema_of<OldGains>().evolves);
}

TEST(Evolution, PublishersOfBothVersionsShareAKey) {
  ScratchBus bus;
  Publisher<> older = bus->publisher_as("gains", version<OldGains>());
  Publisher<Gains> newer = bus->publisher<Gains>("gains");
  Reader<Gains> reader = bus->reader<Gains>("gains");
  for (int round = 0; round < 3; ++round) {
    for (int repeat = 0; repeat < 3; ++repeat) older.publish(object_bytes(kOld));
    expect_old_values_and_defaults(reader.read()->value);
    for (int repeat = 0; repeat < 3; ++repeat) newer.publish({.d = 3});
    EXPECT_EQ(reader.read()->value.d, 3);
    EXPECT_EQ(bus->get("gains")->view<Gains>().d, 3);
  }
}

TEST(Evolution, TheSameBytesOfAnotherVersionAreAChange) {
  ScratchBus bus;
  Schema renamed = schema_of<limits::Limits>();
  renamed.fields.front().name = "least";
  bus->put_as("limits", renamed, object_bytes(7));
  auto newer = bus->publisher<limits::Limits>("limits", {.skip_unchanged = true});
  EXPECT_EQ(newer.publish({7}), 2);
  EXPECT_EQ(newer.publish({7}), 2);
  EXPECT_EQ(bus->get("limits")->as<limits::Limits>().most, 7);
}

TEST(Evolution, WhatAProgramStoredBeforeItsStructEvolvedStillReads) {
  StoredBus bus;
  bus->persist("gains");
  bus->stream("changes", {.pattern = "gains"});
  bus->put_as("gains", version<OldGains>(false), object_bytes(kOld));
  bus.reboot();
  bus->configure("gains", {.history = 3});
  expect_old_values_and_defaults(bus->reader<Gains>("gains").read()->value);
  bus->publisher<Gains>("gains").publish({.p = 8});
  bus.reboot();
  EXPECT_EQ(bus->get("gains")->as<Gains>().p, 8);
  StreamReader reader = bus->stream("changes").read();
  expect_old_values_and_defaults(reader.try_next()->as<Gains>());
  EXPECT_EQ(reader.try_next()->as<Gains>().p, 8);
}

TEST(Evolution, AStructWithoutTheMacroAndOneOfAnotherNameAreStillRefused) {
  ScratchBus bus;
  bus->put_as("old", version<Gains, OldGains>(), object_bytes(Gains()));
  EXPECT_THAT(thrown_by([&] { return bus->get("old")->as<OldGains>(); }),
              Fails(Errc::type_mismatch, {"add LATCHBUS_EVOLVES"}));
  EXPECT_THAT(thrown_by([&] { return bus->get("old")->as<Gains>(); }), Fails(Errc::type_mismatch));
  EXPECT_THAT(thrown_by([&] { bus->publisher<Gains>("old"); }), Fails(Errc::type_mismatch));
  bus->put("bytes", object_bytes(Gains()));
  EXPECT_THAT(thrown_by([&] { return bus->get("bytes")->as<Gains>(); }),
              Fails(Errc::type_mismatch));
  EXPECT_THAT(thrown_by([&] { bus->publisher<Gains>("bytes"); }), Fails(Errc::type_mismatch));
}

TEST(Evolution, AVersionThatDoesNotNameItsFieldsIsReadOnlyIfItHasTheSameSize) {
  ScratchBus bus;
  Schema opaque{schema_of<Gains>().name, FieldKind::opaque, 0, sizeof(Gains), 1, {}};
  bus->put_as("same", opaque, object_bytes(Gains{.p = 4}));
  EXPECT_EQ(bus->get("same")->as<Gains>().p, 4);
  opaque.size = sizeof kOld;
  bus->put_as("other", opaque, object_bytes(kOld));
  EXPECT_THAT(thrown_by([&] { return bus->get("other")->as<Gains>(); }),
              Fails(Errc::type_mismatch, {"does not name its fields"}));
}

TEST(Evolution, AFieldThatChangedItsKindIsRefusedByName) {
  struct Worded {
    char limit[8];
  };
  ScratchBus bus;
  Reader<Gains> early = bus->reader<Gains>("gains");
  bus->put_as("gains", version<Worded>(), object_bytes(Worded{"none"}));
  const auto refusal = Fails(Errc::type_mismatch, {"the field 'limit'", "cannot change"});
  EXPECT_THAT(thrown_by([&] { early.read(); }), refusal);
  EXPECT_THAT(thrown_by([&] { return bus->reader<Gains>("gains"); }), refusal);
  EXPECT_THAT(thrown_by([&] { return bus->get("gains")->as<Gains>(); }), refusal);
  EXPECT_THAT(thrown_by([&] { bus->publisher<Gains>("gains"); }), refusal);
}

TEST(Evolution, AValueThatWouldChangeIsRefusedByNameAndTheNextOneReads) {
  struct Precise {
    double d;
  };
  ScratchBus bus;
  bus->put_as("gains", version<Precise>(), object_bytes(0.1));
  Reader<Gains> reader = bus->reader<Gains>("gains");
  EXPECT_THAT(thrown_by([&] { reader.read(); }),
              Fails(Errc::type_mismatch, {"version 1 of 'gains'", "'d'", "0.1", "float32"}));
  bus->put_as("gains", version<Precise>(), object_bytes(0.5));
  EXPECT_EQ(reader.read()->value.d, 0.5F);
}

TEST(Evolution, ANumberConvertsOnlyIfItStaysTheSame) {
  EXPECT_EQ(as_field<std::int8_t>(std::int64_t{-128}), -128);
  EXPECT_EQ(as_field<std::uint64_t>(INT64_MAX), INT64_MAX);
  EXPECT_EQ(as_field<double>(1 << 30), 1 << 30);
  EXPECT_EQ(as_field<int>(-3.0), -3);
  EXPECT_EQ(as_field<float>(HUGE_VAL), HUGE_VALF);
  EXPECT_TRUE(std::isnan(as_field<float>(std::nan(""))));
  const auto refusal = Fails(Errc::type_mismatch, {"'field'", "would change"});
  EXPECT_THAT(thrown_by([] { as_field<std::int8_t>(128); }), refusal);
  EXPECT_THAT(thrown_by([] { as_field<std::uint32_t>(-1); }), refusal);
  EXPECT_THAT(thrown_by([] { as_field<std::int64_t>(UINT64_MAX); }), refusal);
  EXPECT_THAT(thrown_by([] { as_field<double>(INT64_MAX); }), refusal);
  EXPECT_THAT(thrown_by([] { as_field<std::int64_t>(0x1p63); }), refusal);
  EXPECT_THAT(thrown_by([] { as_field<float>(1e300); }), refusal);
  EXPECT_THAT(thrown_by([] { as_field<int>(0.5); }), refusal);
  EXPECT_THAT(thrown_by([] { as_field<int>(std::nan("")); }), refusal);
}

TEST(Evolution, AUnitOrAnEnumeratorMayNotChangeItsMeaning) {
  enum class Before : std::uint8_t { idle, moving };
  enum class Wider : std::uint32_t { idle, moving, stuck };
  enum class Renumbered : std::uint8_t { moving, idle };
  EXPECT_EQ(as_field<Wider>(Before::moving), Wider::moving);
  const auto refusal = Fails(Errc::type_mismatch, {"'field'", "cannot change"});
  EXPECT_THAT(thrown_by([] { as_field<Renumbered>(Before::moving); }), refusal);
  EXPECT_THAT(thrown_by([] { as_field<std::chrono::microseconds>(std::chrono::milliseconds(1)); }),
              refusal);
  EXPECT_THAT(thrown_by([] { as_field<bool>(1); }), refusal);
  EXPECT_THAT(thrown_by([] { as_field<std::array<int, 2>>(1); }), refusal);
}

TEST(Evolution, NestedStructsArraysAndStringsConvertBothWays) {
  struct OldJoint {
    float angle;
    char name[4];
  };
  struct Joint {
    std::array<char, 8> name{};
    int gear = 50;
    double angle = -1;
  };
  using OldArm = Holder<std::array<OldJoint, 2>>;
  using Arm = Holder<std::array<Joint, 3>>;
  Arm arm = converted<Arm>(OldArm{{{{0.5F, "hip"}, {2, "toe"}}}});
  EXPECT_STREQ(arm.field[1].name.data(), "toe");
  EXPECT_EQ(arm.field[1].angle, 2);
  EXPECT_EQ(arm.field[1].gear, 50);
  EXPECT_EQ(arm.field[2].angle, -1);

  EXPECT_THAT(thrown_by([&] { converted<OldArm>(arm); }),
              Fails(Errc::type_mismatch, {"3 elements"}));
  std::ranges::fill(std::as_writable_bytes(std::span(arm.field).last(1)), std::byte{0});
  EXPECT_STREQ(converted<OldArm>(arm).field[0].name, "hip");
  arm.field[1].name = {"knee"};
  EXPECT_THAT(thrown_by([&] { converted<OldArm>(arm); }),
              Fails(Errc::type_mismatch, {"'field[1].name'"}));

  using Narrow = std::array<std::array<std::int8_t, 2>, 2>;
  using Wide = std::array<std::array<int, 3>, 2>;
  EXPECT_THAT(as_field<Wide>(Narrow{{{1, 2}, {3, 4}}}),
              ElementsAre(ElementsAre(1, 2, 0), ElementsAre(3, 4, 0)));
}

TEST(Evolution, AFilterMayNameAFieldThatOnlyAnotherVersionHas) {
  ScratchBus bus;
  bus->put_as("gains", version<OldGains>(false), object_bytes(kOld));
  bus->publisher<Gains>("elsewhere").publish({});
  Subscriber subscriber = bus->subscribe("gains", {.where = "d > 1"});
  bus->put_as("gains", version<OldGains>(), object_bytes(kOld));
  const Seq wanted = bus->publisher<Gains>("gains").publish({.d = 2});
  EXPECT_EQ(subscriber.try_next()->seq(), wanted);
  EXPECT_THAT(thrown_by([&] { return bus->subscribe("gains", {.where = "misspelt > 1"}); }),
              Fails(Errc::invalid_argument, {"misspelt"}));
}

TEST(Evolution, AFilterMayNameAFieldOfAVersionThatOnlyTheStoreKnows) {
  StoredBus bus;
  bus->stream("all", {.pattern = "#"});
  bus->put_as("gains", version<OldGains>(), object_bytes(kOld));
  bus->publisher<Gains>("gains").publish({.d = 2});
  bus.reboot();
  EXPECT_EQ(bus->stream("all").durable("d", {.where = "d > 1"}).try_next().value().offset(), 2);
}

TEST(Evolution, AFilterFindsItsFieldInEachVersion) {
  ScratchBus bus;
  Subscriber subscriber = bus->subscribe("gains", {.where = "limit < 0"});
  Publisher<Gains> newer = bus->publisher<Gains>("gains");
  bus->put_as("gains", version<OldGains>(), object_bytes(kOld));
  newer.publish({.limit = -9});
  EXPECT_EQ(subscriber.try_next()->as<Gains>().limit, -7);
  EXPECT_EQ(subscriber.try_next()->as<Gains>().limit, -9);
}

}  // namespace
}  // namespace latchbus::test
