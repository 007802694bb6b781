// What is found out about a type with no macro, and which types are refused.
#include <functional>
#include <span>
#include <vector>

#include "support/scratch_bus.hpp"
#include "zoo.hpp"

namespace latchbus::test {
namespace {

using namespace zoo;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;

template <class T>
struct Holding {
  int number;
  T field;
};
struct TaggedUnion {
  int kind;
  union {
    const char* text;
    long number;
  };
};
struct InBase : Holding<int*> {
  int more;
};
struct BesideBitField {
  int flag : 1;
  void* place;
};
struct WithReference {
  int& number;
};
class Handle {
 public:
  constexpr explicit Handle(const int* place = nullptr) : place_(place) {}
  [[nodiscard]] const int* place() const { return place_; }

 private:
  const int* place_;
};

template <class... T>
constexpr bool kAllRefused = ((!Publishable<T> && !Publishable<Holding<T>>) && ...);
static_assert(kAllRefused<const char*, void (*)(), int* [2], std::string, std::string_view>);
static_assert(kAllRefused<std::span<int>, std::span<int, 2>, std::reference_wrapper<int>>);
static_assert(kAllRefused<std::vector<int>::iterator, std::array<std::string_view, 2>>);
static_assert(kAllRefused<std::optional<const char*>, std::variant<int, std::string_view>>);
static_assert(kAllRefused<TaggedUnion, InBase, BesideBitField, WithReference, Handle>);

/// Each field as "name@offset".
template <class T>
std::vector<std::string> places() {
  validate_schema(schema_of<T>());
  std::vector<std::string> found;
  for (const Field& field : schema_of<T>().fields) {
    found.push_back(field.name + '@' + std::to_string(field.offset));
  }
  return found;
}

template <class T>
Field field(std::string_view path) {
  return field_at(schema_of<T>(), path).value();
}

TEST(Description, APlainAggregateNeedsNoMacro) {
  EXPECT_THAT(places<Pose>(), ElementsAre("x@0", "y@8", "theta@16"));
  EXPECT_THAT(places<Packed>(), ElementsAre("kind@0", "order@1", "lots@9"));
  EXPECT_THAT(places<Versioned>(), ElementsAre("number@0", "größe@4"));
  EXPECT_THAT(places<WithEmptyParts>(), ElementsAre("number@0", "at@4"));
  EXPECT_THAT(places<WithNoDefault>(), ElementsAre("lots@0", "price@8", "limit@16"));
  EXPECT_THAT(places<Wrapped>(), testing::SizeIs(5));
  EXPECT_EQ(field<WithEmptyParts>("at.y").offset, 8);
}

TEST(Description, AsManyAs128FieldsAreFound) {
#define LATCHBUS_TEST_FOUR(p) p##0, p##1, p##2, p##3
#define LATCHBUS_TEST_SIXTEEN(p)                                                \
  LATCHBUS_TEST_FOUR(p##0), LATCHBUS_TEST_FOUR(p##1), LATCHBUS_TEST_FOUR(p##2), \
      LATCHBUS_TEST_FOUR(p##3)
#define LATCHBUS_TEST_SIXTY_FOUR(p)                                                      \
  LATCHBUS_TEST_SIXTEEN(p##0), LATCHBUS_TEST_SIXTEEN(p##1), LATCHBUS_TEST_SIXTEEN(p##2), \
      LATCHBUS_TEST_SIXTEEN(p##3)
  struct Widest {
    char LATCHBUS_TEST_SIXTY_FOUR(a), LATCHBUS_TEST_SIXTY_FOUR(b);
  };
  struct TooWide {
    char LATCHBUS_TEST_SIXTY_FOUR(a), LATCHBUS_TEST_SIXTY_FOUR(b), last;
  };
  EXPECT_EQ(places<Widest>().at(127), "b333@127");
  EXPECT_THAT(places<TooWide>(), IsEmpty());
}

TEST(Description, AStructWhoseFieldsCannotBeFoundIsOpaqueUnlessItListsThem) {
  EXPECT_THAT(places<WithBitField>(), IsEmpty());
  EXPECT_THAT(places<WithAnonymousUnion>(), IsEmpty());
  EXPECT_THAT(places<WithArrayAndNoDefault>(), IsEmpty());
  EXPECT_THAT(places<Derived>(), IsEmpty());
  EXPECT_THAT(places<HoldsThose>(), ElementsAre("first@0", "second@16"));
  EXPECT_THAT(places<Listed>(), ElementsAre("x@0", "y@8", "theta@16", "speed@24"));
}

TEST(Description, AnArrayKeepsItsDimensions) {
  EXPECT_THAT(field<Arrays>("names").dimensions, ElementsAre(3, 8));
  EXPECT_THAT(field<Arrays>("grid").dimensions, ElementsAre(2, 3));
  EXPECT_THAT(field<Arrays>("one").dimensions, ElementsAre(1));
  EXPECT_THAT(field<Arrays>("path").dimensions, IsEmpty());
  EXPECT_EQ(field<Arrays>("names[2]").offset, 16);
  EXPECT_EQ(field<Arrays>("grid[1][2]").offset, offsetof(Arrays, grid) + 10);
  EXPECT_EQ(field<Arrays>("path[1].y").offset, offsetof(Arrays, path) + 32);
  for (const char* path : {"grid[2]", "grid[0][3]", "path.x", "path[", "pat", "", "[1]"}) {
    EXPECT_FALSE(field_at(schema_of<Arrays>(), path)) << path;
  }
}

TEST(Description, AnEnumerationHasItsNames) {
  const auto names = [](std::string_view path) { return field<Enums>(path).enumerators; };
  const auto is = [](const char* name, std::int64_t value) { return FieldsAre(name, value); };
  EXPECT_THAT(names("mode"), ElementsAre(is("idle", 0), is("moving", 1), is("fault", 200)));
  EXPECT_THAT(names("colour"), ElementsAre(is("red", 0), is("green", 5)));
  EXPECT_THAT(names("side"), ElementsAre(is("buy", 'B'), is("sell", 'S')));
  EXPECT_THAT(names("signal"), ElementsAre(is("lost", -3), is("found", 1000), is("flag", 1 << 20)));
  EXPECT_THAT(names("baud"), ElementsAre(is("slow", 9600), is("fast", 115'200)));
}

TEST(Description, ATimeIsANumberWithAUnit) {
  EXPECT_EQ(field<Times>("timeout").kind, FieldKind::signed_integer);
  EXPECT_EQ(field<Times>("timeout").unit, "ms");
  EXPECT_EQ(field<Times>("frames").kind, FieldKind::floating);
  EXPECT_EQ(field<Times>("frames").unit, "1/30 s");
  EXPECT_EQ(field<Times>("stamp").unit, "ns of std::chrono::system_clock");
}

TEST(Description, TheBusGivesBackEveryDetail) {
  struct All {
    Enums enums;
    Arrays arrays;
    Times times;
  };
  ScratchBus bus;
  bus->publisher<All>("key").publish({});
  EXPECT_EQ(bus.open().schema(*bus->get("key")), schema_of<All>());
}

TEST(Description, DetailsMustSuitTheirField) {
  const auto refused = [](const std::function<void(Field&)>& spoil, const std::string& words) {
    Schema schema = schema_of<Enums>();
    spoil(schema.fields[0]);
    EXPECT_THAT(thrown_by([&] { validate_schema(schema); }),
                Fails(Errc::invalid_argument, {"'mode'", words}));
  };
  refused([](Field& field) { field.dimensions = {2, 3}; }, "product");
  refused([](Field& field) { field.dimensions = {0}; }, "product");
  refused([](Field& field) { field.enumerators[0].value = 256; }, "cannot hold");
  refused([](Field& field) { field.enumerators[0].name = "fault"; }, "name of another");
  refused([](Field& field) { field.unit = "two\nlines"; }, "unit");
}

TEST(Description, FiltersNameFoundFieldsRowsAndEnumerators) {
  struct Report {
    Enums enums;
    Arrays arrays;
    Times times;
  };
  Report report{};
  report.enums.mode = Mode::moving;
  report.enums.side = Side::sell;
  report.enums.signal = Signal::lost;
  report.arrays = {{"one", "two", "three"}, {{{1, 2, 3}, {4, 5, 6}}}, {}, {}};
  report.times.timeout = std::chrono::milliseconds(250);

  ScratchBus bus;
  Publisher<Report> publisher = bus->publisher<Report>("key");
  for (const char* where :
       {"enums.mode == 1", "enums.mode.name == 'moving'", "enums.signal.name in ('lost')",
        "enums.side == 'S' and enums.side.name == 'sell'", "arrays.names[1] == 'two'",
        "arrays.grid[1][2] == 6", "arrays.grid[4] == 5", "arrays.grid[1] == 2",
        "times.timeout > 200"}) {
    Subscriber subscriber = bus->subscribe("key", {.start = Start::now, .where = where});
    publisher.publish({});
    EXPECT_FALSE(subscriber.try_next()) << where;
    publisher.publish(report);
    EXPECT_TRUE(subscriber.try_next()) << where;
  }
  EXPECT_THAT(thrown_by([] { Filter("mode == 'idle'").check(schema_of<Enums>()); }),
              Fails(Errc::invalid_argument, {"mode.name"}));
}

}  // namespace
}  // namespace latchbus::test
