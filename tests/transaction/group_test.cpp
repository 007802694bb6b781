// Group publishers and readers, and `get_many` beside writers that never rest.
#include <thread>

#include "bus/helpers.hpp"

namespace latchbus::test {
namespace {

struct Tick {
  std::int32_t number;
  double padded_before;
};
using Medium = std::array<std::uint64_t, 12>;
using Large = std::array<std::uint64_t, 300>;

template <class Words>
Words filled_with(std::uint64_t number) {
  Words words;
  words.fill(number);
  return words;
}

TEST(Group, ReadsWhatWasPublishedOnceEveryKeyHasAValue) {
  ScratchBus bus;
  auto in = bus->group_reader<Tick, Medium>("tick", "medium");
  EXPECT_FALSE(in.read());
  bus->publisher<Tick>("tick").publish({1, 0});
  EXPECT_FALSE(in.read());

  auto out = bus->group_publisher<Tick, Medium>("tick", "medium");
  for (int number = 2; number < 9; ++number) {
    const Seq seq = number % 2 == 0 ? out.publish({number, 0}, filled_with<Medium>(number))
                                    : *out.try_publish({number, 0}, filled_with<Medium>(number));
    for (int reads = 0; reads < 2; ++reads) {
      const auto [tick, medium] = in.read().value();
      EXPECT_EQ(tick.value.number, number);
      EXPECT_EQ(tick.seq, seq);
      EXPECT_EQ(medium.value, filled_with<Medium>(number));
      EXPECT_EQ(medium.time, tick.time);
      EXPECT_EQ(medium.writer, bus->writer_id());
    }
  }
  bus->erase("medium");
  EXPECT_FALSE(in.read());
}

TEST(Group, MissesAreCountedLongAfterAFilterWithheldAVersion) {
  ScratchBus bus;
  Subscriber subscriber = bus->subscribe("#", {.queue_depth = 2, .where = "number >= 0"});
  bus->publisher<Tick>("tick").publish({-1, 0});
  auto out = bus->group_publisher<Tick>("tick");
  out.publish(Tick{0, 0});
  EXPECT_EQ(drain(subscriber).size(), 1U);

  // A verdict keeps 20 bits of its number, so the last of these has the withheld version's.
  constexpr std::size_t kCount = (std::size_t{1} << 20) - 1;
  for (std::size_t index = 0; index < kCount; ++index) out.publish(Tick{1, 0});
  const std::size_t taken = drain(subscriber).size();
  EXPECT_EQ(taken + subscriber.missed(), kCount);
}

TEST(Group, ReaderFollowsAKeyThatIsDroppedAndReportsAnotherType) {
  ScratchBus bus({.capacity_bytes = kSmallCapacity});
  auto in = bus->group_reader<int, Large>("a", "b");
  EXPECT_TRUE(bus->transaction().put("a", 1).put("b", Large{}).commit());
  EXPECT_TRUE(in.read());
  bus->erase("a");
  drop_erased_keys(*bus);
  bus->put("a", "text");
  EXPECT_THAT(thrown_by([&] { in.read(); }), Fails(Errc::type_mismatch, {"'a'"}));
  EXPECT_THAT(thrown_by([&] { static_cast<void>(bus->group_reader<int, int>("a", "b")); }),
              Fails(Errc::type_mismatch));
  bus->erase("a");
  bus->publisher<int>("a").publish(2);
  EXPECT_EQ(std::get<0>(in.read().value()).value, 2);
}

TEST(Group, TakesArraysOfAnyLength) {
  using Scan = Array<float>;
  ScratchBus bus;
  auto out = bus->group_publisher<Scan, int>("scan", "count");
  auto in = bus->group_reader<Scan, int>("scan", "count");
  for (const int count : {0, 3, 5000}) {
    out.publish(Scan(count), count);
    EXPECT_EQ(std::get<0>(in.read().value()).value.size(), static_cast<std::size_t>(count));
  }
  EXPECT_TRUE(bus->transaction().put("scan", Scan(7)).put("count", 7).commit());
  EXPECT_EQ(bus->get("scan")->view<Scan>().size(), 7U);
}

TEST(Group, RefusesWhatItCannotHonour) {
  ScratchBus bus;
  const auto opening = [&](const char* second, PublisherOptions options = {}) {
    return [&bus, second, options] { bus->group_publisher<int, int>("a", second, options); };
  };
  EXPECT_THAT(thrown_by(opening("a")), Fails(Errc::invalid_argument, {"twice"}));
  EXPECT_THAT(thrown_by(opening("b/{id}")), Fails(Errc::invalid_argument, {"field"}));
  EXPECT_THAT(thrown_by(opening("b", {.backpressure = true})), Fails(Errc::invalid_argument));
  bus->put("text", "text");
  EXPECT_THAT(thrown_by(opening("text")), Fails(Errc::type_mismatch));

  auto out = bus->group_publisher<int, int>("a", "b", {.exclusive = true});
  EXPECT_THAT(thrown_by([&] { bus->add("b"); }), Fails(Errc::exclusive));
  EXPECT_TRUE(out.try_publish(1, 2));
  const auto moved = std::move(out);
  EXPECT_EQ(out.try_publish(1, 2).error(),  // NOLINT(bugprone-use-after-move)
            Errc::invalid_argument);
}

TEST(Group, TakesKeysAndTypesThatAreKnownOnlyAtRunTime) {
  ScratchBus bus({.housekeeping_thread = false});
  GroupPublisher<> out = bus->group_publisher_as(
      std::vector<GroupKey>{{"bytes"}, {"number", schema_of<std::int32_t>()}});
  GroupReader<> in = bus->group_reader(std::vector<std::string>{"number", "bytes", "absent"});
  const std::string text = patterned(3000, 1);
  const std::int32_t number = 7;
  std::vector<std::span<const std::byte>> values(2, std::as_bytes(std::span(text)));
  EXPECT_EQ(out.try_publish(values).error(), Errc::type_mismatch);
  EXPECT_THAT(thrown_by([&] { out.publish(std::span(values).first(1)); }),
              Fails(Errc::invalid_argument));
  EXPECT_EQ(bus->stats().loaned_bytes, 0U);
  values[1] = std::as_bytes(std::span(&number, 1));
  out.publish(values);

  std::vector<std::optional<Value>> found(in.size());
  in.read(found);
  EXPECT_EQ(found[0]->as<std::int32_t>(), 7);
  EXPECT_EQ(text_of(found[1]), text);
  EXPECT_FALSE(found[2]);
}

TEST(Group, ReaderNeverSeesMixedTicks) {
  ScratchBus bus;
  auto out = bus->group_publisher<Tick, Medium, Large>("tick", "medium", "large");
  out.publish({0, 0}, {}, {});
  const std::jthread writer([&](const std::stop_token& stop) {
    for (int number = 1; !stop.stop_requested(); ++number)
      out.publish({number, 0}, filled_with<Medium>(number), filled_with<Large>(number));
  });
  auto copied = bus->group_reader<Tick, Medium>("tick", "medium");
  auto held = bus->group_reader<Large, Tick>("large", "tick");
  for (int last = 0; last < 3000;) {
    const auto [tick, medium] = copied.read().value();
    ASSERT_EQ(medium.value, filled_with<Medium>(tick.value.number));
    const auto [large, later] = held.read().value();
    ASSERT_EQ(large.value, filled_with<Large>(later.value.number));
    ASSERT_GE(tick.value.number, last);
    last = later.value.number;
  }
}

/// The writer goes round the keys, so at any instant their numbers step down once, by one.
void expect_instants_beside_a_flood(std::size_t count, const PublisherOptions& options) {
  ScratchBus bus;
  std::vector<std::string> keys;
  std::vector<Publisher<std::uint64_t>> publishers;
  for (std::size_t index = 0; index < count; ++index) {
    keys.push_back("k/" + std::to_string(index));
    publishers.push_back(bus->publisher<std::uint64_t>(keys.back(), options));
    publishers.back().publish(0);
  }
  const std::jthread writer([&](const std::stop_token& stop) {
    for (std::uint64_t round = 1; !stop.stop_requested(); ++round) {
      for (auto& publisher : publishers) publisher.publish(round);
    }
  });
  std::vector<std::uint64_t> rounds(count);
  for (int reads = 0; reads < 20 || rounds.back() < 6000 / count; ++reads) {
    std::ranges::transform(bus->get_many(keys), rounds.begin(),
                           [](const auto& value) { return value->template as<std::uint64_t>(); });
    ASSERT_TRUE(std::ranges::is_sorted(rounds, std::greater()));
    ASSERT_LE(rounds.front() - rounds.back(), 1U);
  }
}

TEST(GetMany, IsOfOneInstantBesidePlainPublishes) { expect_instants_beside_a_flood(3, {}); }
TEST(GetMany, IsNotStarvedOfManyKeys) { expect_instants_beside_a_flood(200, {}); }
TEST(GetMany, IsNotStarvedByExclusivePublishers) {
  expect_instants_beside_a_flood(2, {.exclusive = true});
}

TEST(GetMany, SeesExactlyOneOfTwoKeysThatTakeTurnsToExist) {
  ScratchBus bus({.capacity_bytes = kMinCapacityBytes});
  const auto name = [](int turn) { return "token/" + std::to_string(turn % 4); };
  bus->put(name(0), "here");
  std::atomic<bool> is_done = false;
  const std::jthread writer([&] {
    for (int turn = 0; turn < 1500; ++turn)
      EXPECT_TRUE(bus->transaction().erase(name(turn)).put(name(turn + 1), "here").commit());
    is_done = true;
  });
  while (!is_done) {
    const auto found = bus->get_many({name(0), name(1), name(2), name(3)});
    ASSERT_EQ(std::ranges::count_if(found, &std::optional<Value>::has_value), 1);
  }
}

}  // namespace
}  // namespace latchbus::test
