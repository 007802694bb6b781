// Which values may be read as a type, and which may be published over one another.
#include <cstring>

#include "support/scratch_bus.hpp"
#include "support/stored_bus.hpp"
#include "zoo.hpp"

namespace latchbus::test {
namespace {

using namespace zoo;

struct Large {
  std::array<char, 200> text;
};

template <class T>
void put_as(Bus& bus, std::string_view key, const Schema& schema, const T& value) {
  bus.put_as(key, schema, std::as_bytes(std::span(&value, 1)));
}

/// The type as another program has it, after a change to its source.
template <class T>
Schema changed(const std::function<void(std::vector<Field>&)>& change) {
  Schema schema = schema_of<T>();
  change(schema.fields);
  return schema;
}

template <class T>
void expect_another_type(const Schema& other) {
  ScratchBus bus;
  Reader<T> early = bus->reader<T>("key");
  put_as(*bus, "key", other, T{});
  const auto mismatch = Fails(Errc::type_mismatch, {other.name});
  EXPECT_THAT(thrown_by([&] { early.read(); }), mismatch);
  EXPECT_THAT(thrown_by([&] { return bus->reader<T>("key"); }), mismatch);
  EXPECT_THAT(thrown_by([&] { return bus->get("key")->as<T>(); }), mismatch);
  EXPECT_THAT(thrown_by([&] { bus->publisher<T>("key"); }), mismatch);
  EXPECT_FALSE(same_type(other, schema_of<T>()));
}

template <class T>
void expect_same_type(const Schema& other) {
  ScratchBus bus;
  Reader<T> early = bus->reader<T>("key");
  put_as(*bus, "key", other, T{});
  EXPECT_EQ(early.read()->seq, 1);
  EXPECT_NO_THROW(std::ignore = bus->get("key")->as<T>());
  EXPECT_EQ(bus->publisher<T>("key").publish({}), 2);
  put_as(*bus, "key", other, T{});
  EXPECT_TRUE(same_type(schema_of<T>(), other));
}

TEST(PlainBytes, AreNoTypeByAnyPath) {
  StoredBus bus;
  const Stream stream = bus->stream("all", {.pattern = "#"});
  Reader<float> early = bus->reader<float>("speed");
  Reader<Large> early_large = bus->reader<Large>("large");
  Subscriber subscriber = bus->subscribe("speed");
  bus->put("speed", "0.25");
  bus->put("large", std::string(sizeof(Large), 'x'));

  const auto mismatch = Fails(Errc::type_mismatch, {"untyped bytes", "as_unchecked"});
  EXPECT_THAT(thrown_by([&] { return bus->get("speed")->as<float>(); }), mismatch);
  EXPECT_THAT(thrown_by([&] { return bus->get("large")->view<Large>(); }), mismatch);
  EXPECT_THAT(thrown_by([&] { return subscriber.try_next()->as<float>(); }), mismatch);
  EXPECT_THAT(thrown_by([&] { return stream.read().try_next()->as<float>(); }), mismatch);
  EXPECT_THAT(thrown_by([&] { early.read(); }), mismatch);
  EXPECT_THAT(thrown_by([&] { early_large.read(); }), mismatch);
  EXPECT_THAT(thrown_by([&] { return bus->reader<float>("speed"); }),
              Fails(Errc::type_mismatch, {"bytes"}));
}

TEST(PlainBytes, OfAnotherSizeAreRefusedWithARemedy) {
  ScratchBus bus;
  Reader<Pose> reader = bus->reader<Pose>("target");
  bus->put("target", R"({"x": 1})");
  EXPECT_THAT(thrown_by([&] { reader.read(); }),
              Fails(Errc::type_mismatch, {"untyped bytes", "Erase the key", "--like"}));

  bus->erase("target");
  bus->publisher<Pose>("target").publish({});
  EXPECT_TRUE(reader.read());
}

TEST(PlainBytes, AndOtherTypesAreReadUncheckedIfTheyHaveTheSize) {
  ScratchBus bus;
  bus->put("bytes", std::string("\x01\x02\0\0", 4));
  bus->put("large", std::string(sizeof(Large), 'x'));
  bus->publisher<float>("float").publish(1);
  EXPECT_EQ(bus->get("bytes")->as_unchecked<std::int32_t>(), 0x0201);
  EXPECT_EQ(bus->get("float")->as_unchecked<std::uint32_t>(), 0x3F800000);
  const Value large = *bus->get("large");
  EXPECT_EQ(static_cast<const void*>(&large.view_unchecked<Large>()), large.bytes().data());
  EXPECT_THAT(thrown_by([&] { return bus->get("bytes")->as_unchecked<Pose>(); }),
              Fails(Errc::type_mismatch, {"4 bytes", "Pose", "24 bytes"}));
}

TEST(Identity, FieldsInAnotherOrderMakeAnotherType) {
  expect_another_type<Pose>(changed<Pose>([](auto& all) { std::swap(all[0].name, all[2].name); }));
  expect_another_type<Arrays>(changed<Arrays>([](auto& all) { all[2].fields[0].name = "z"; }));
  expect_another_type<Pose>(changed<Pose>([](auto& all) { all.pop_back(); }));
}

TEST(Identity, RenumberedEnumeratorsMakeAnotherTypeAndAddedOnesDoNot) {
  const auto with_modes = [](std::vector<Enumerator> modes) {
    return changed<Enums>([&](auto& all) { all[0].enumerators = modes; });
  };
  expect_another_type<Enums>(with_modes({{"moving", 0}, {"idle", 1}, {"fault", 200}}));
  expect_another_type<Enums>(with_modes({{"idle", 0}, {"homing", 1}, {"moving", 2}}));
  expect_another_type<Enums>(with_modes({{"idle", 0}, {"stopped", 1}}));
  expect_same_type<Enums>(with_modes({{"idle", 0}, {"moving", 1}, {"homing", 2}, {"fault", 200}}));
  expect_same_type<Enums>(with_modes({{"idle", 0}}));

  Schema alone = schema_of<Mode>();
  std::swap(alone.enumerators[0].name, alone.enumerators[1].name);
  expect_another_type<Mode>(alone);
}

TEST(Identity, OtherDimensionsOrUnitsMakeAnotherType) {
  expect_another_type<Arrays>(changed<Arrays>([](auto& all) { all[1].dimensions = {3, 2}; }));
  expect_another_type<Times>(changed<Times>([](auto& all) { all[0].unit = "us"; }));
}

TEST(Identity, ADescriptionThatSaysLessIsOfTheSameType) {
  expect_same_type<Enums>(without_details(schema_of<Enums>()));
  expect_same_type<Arrays>(without_details(schema_of<Arrays>()));
  expect_same_type<Pose>({"zoo::Pose", FieldKind::opaque, 0, sizeof(Pose), 1, {}});
  expect_same_type<Gaps>(changed<Gaps>([](auto& all) {
    all[2].kind = FieldKind::opaque;
    all[2].fields.clear();
  }));
}

TEST(Identity, AValueIsStillCheckedAfterItsBusIsClosed) {
  Schema same = schema_of<Times>();
  Schema other = same;
  same.fields[1].unit.clear();
  other.fields[1].unit = "ms";
  std::vector<Value> values;
  {
    ScratchBus bus;
    put_as(*bus, "same", same, Times{std::chrono::milliseconds(5), {}, {}});
    put_as(*bus, "other", other, Times{});
    values = {*bus->get("same"), *bus->get("other")};
  }
  EXPECT_EQ(values[0].as<Times>().timeout.count(), 5);
  EXPECT_THAT(thrown_by([&] { return values[1].as<Times>(); }),
              Fails(Errc::type_mismatch, {"float32(ms)"}));
}

TEST(KeyFromFields, IsRefusedWhereThereAreNoFields) {
  ScratchBus bus;
  const auto refusal = Fails(Errc::invalid_argument, {"'j/{sym}'", "{{"});
  EXPECT_THAT(thrown_by([&] { bus->publisher("j/{sym}"); }), refusal);
  EXPECT_THAT(thrown_by([&] { bus->publisher<double>("j/{sym}"); }), refusal);
  EXPECT_THAT(thrown_by([&] { bus->publisher<Derived>("j/{sym}"); }), refusal);
  EXPECT_EQ(bus->publisher("j/{{sym}}").key(), "j/{sym}");
  EXPECT_EQ(bus->publisher("j/{6B29-FC40}").key(), "j/{6B29-FC40}");
  EXPECT_EQ(bus->publisher<Packed>("j/{order}").publish({'a', 7, {}}), 1);
  EXPECT_TRUE(bus->get("j/7"));
}

}  // namespace
}  // namespace latchbus::test
