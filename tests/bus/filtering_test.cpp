// Subscribers with content filters. The language and the index have tests of their own.
#include <thread>

#include "support/child.hpp"
#include "support/readable.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

struct Tick {
  std::array<char, 8> symbol;
  std::int64_t price;
};
LATCHBUS_DESCRIBE(Tick, symbol, price);

struct Headline {
  std::array<char, 200> text;
};
LATCHBUS_DESCRIBE(Headline, text);

Tick intel_at(std::int64_t price) { return {{"INTC"}, price}; }

std::vector<FilterId> ids_of(const Update& update) {
  return {update.matches().begin(), update.matches().end()};
}

/// Every behaviour must be the same whether the publisher filters a struct or the subscriber reads
/// JSON.
class Filtering : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (!GetParam() && !Event::can_read_json()) GTEST_SKIP() << "built without JSON";
  }

  void publish(std::string_view key, std::int64_t price) {
    if (GetParam()) {
      bus_->publisher<Tick>(key).publish(intel_at(price));
    } else {
      bus_->put(key, R"({"symbol": "INTC", "price": )" + std::to_string(price) + "}");
    }
  }

  static std::vector<std::pair<Seq, Kind>> heard(Subscriber& subscriber) {
    std::vector<std::pair<Seq, Kind>> all;
    for (const Update& update : drain(subscriber)) all.emplace_back(update.seq(), update.kind());
    return all;
  }

  ScratchBus bus_;
};
INSTANTIATE_TEST_SUITE_P(StructOrJson, Filtering, testing::Bool());

TEST_P(Filtering, DeliversWhatMatchesAndCountsNoneOfTheRestAsMissed) {
  publish("low", 10);
  publish("high", 60);
  Subscriber subscriber = bus_->subscribe("#", {.where = "symbol == 'INTC' and price > 50"});
  for (const int price : {20, 51, 50, 30, 70}) publish("low", price);
  if (Event::can_read_json()) bus_->put("text", "not JSON");

  const std::vector<Update> updates = drain(subscriber);
  ASSERT_EQ(updates.size(), 3);
  EXPECT_EQ(updates[0].key(), "high");
  EXPECT_EQ(std::tuple(updates[1].seq(), updates[1].kind()), std::tuple(3, Kind::created));
  EXPECT_EQ(std::tuple(updates[2].seq(), updates[2].kind()), std::tuple(6, Kind::updated));
  EXPECT_THAT(ids_of(updates[2]), ElementsAre(0));
  EXPECT_EQ(subscriber.missed(), 0);
  EXPECT_TRUE(subscriber.caught_up());
}

TEST_P(Filtering, SeesOnlyTheVersionsThatSurviveConflation) {
  Subscriber subscriber =
      bus_->subscribe("#", {.delivery = Delivery::latest, .where = "price > 50"});
  publish("k", 60);
  EXPECT_THAT(heard(subscriber), ElementsAre(Pair(1, Kind::created)));
  for (const int price : {61, 62, 63}) publish("k", price);
  EXPECT_EQ(subscriber.try_next()->missed(), 2);
  for (const int price : {64, 10}) publish("k", price);
  EXPECT_FALSE(subscriber.try_next());
  publish("k", 11);
  EXPECT_FALSE(subscriber.try_next());
  publish("k", 65);
  EXPECT_EQ(subscriber.try_next()->missed(), 1);
}

TEST_P(Filtering, AnEraseReachesOnlyThoseWhoWereGivenTheKey) {
  publish("old", 60);
  Subscriber subscriber = bus_->subscribe("#", {.start = Start::now, .where = "price > 50"});
  publish("given", 60);
  publish("given", 10);
  publish("never", 10);
  for (const char* key : {"old", "never", "given"}) bus_->erase(key);
  EXPECT_THAT(heard(subscriber), ElementsAre(Pair(1, Kind::created), Pair(3, Kind::erased)));
}

TEST_P(Filtering, CanSayWhenAKeyStopsMatching) {
  publish("k", 60);
  Subscriber subscriber = bus_->subscribe("#", {.where = "price > 50", .report_unmatched = true});
  for (const int price : {10, 11, 70, 71, 12, 13}) publish("k", price);
  bus_->erase("k");
  EXPECT_THAT(heard(subscriber),
              ElementsAre(Pair(1, Kind::created), Pair(2, Kind::unmatched), Pair(4, Kind::created),
                          Pair(5, Kind::updated), Pair(6, Kind::unmatched)));
}

TEST_P(Filtering, AFilterAppliesFromTheMomentItIsAdded) {
  Subscriber subscriber = bus_->subscribe("#", {.where = "false"});
  publish("k", 60);
  const FilterId dear = subscriber.add_filter("price > 50");
  publish("k", 61);
  const FilterId intel = subscriber.add_filter("symbol == 'INTC'");
  publish("k", 62);
  std::vector<Update> updates = drain(subscriber);
  ASSERT_EQ(updates.size(), 2);
  EXPECT_THAT(ids_of(updates[0]), ElementsAre(dear));
  EXPECT_THAT(ids_of(updates[1]), ElementsAre(dear, intel));

  EXPECT_TRUE(subscriber.remove_filter(intel));
  EXPECT_FALSE(subscriber.remove_filter(intel));
  publish("k", 10);
  publish("other", 63);
  EXPECT_EQ(drain(subscriber).size(), 1);
  subscriber.restart();
  updates = drain(subscriber);
  ASSERT_EQ(updates.size(), 1);
  EXPECT_EQ(updates[0].key(), "other");
}

TEST_P(Filtering, TestsTheValuesOfKeysThatAreAddedLaterAndOfNoEarlierOnes) {
  publish("early", 10);
  publish("late/cheap", 10);
  publish("late/dear", 60);
  Subscriber subscriber = bus_->subscribe("early");
  subscriber.add_filter("price > 50");
  subscriber.add("late/#");
  std::vector<std::string> keys;
  for (const Update& update : drain(subscriber)) keys.emplace_back(update.key());
  EXPECT_THAT(keys, ElementsAre("early", "late/dear"));
}

TEST_P(Filtering, CanBeginLaterAndNeedNotDeliverBytes) {
  Subscriber subscriber = bus_->subscribe("#", {.keys_only = true});
  publish("k", 10);
  EXPECT_THAT(thrown_by([&] { subscriber.add_filter("price >"); }),
              Fails(Errc::invalid_argument, {"column"}));
  publish("k", 11);
  const FilterId id = subscriber.add_filter("price > 50");
  publish("k", 12);
  publish("k", 60);
  const std::vector<Update> updates = drain(subscriber);
  ASSERT_EQ(updates.size(), 3);
  EXPECT_THAT(ids_of(updates[1]), IsEmpty());
  EXPECT_THAT(ids_of(updates[2]), ElementsAre(id));
  EXPECT_EQ(std::tuple(updates[2].seq(), updates[2].size()), std::tuple(4, 0));
}

TEST_P(Filtering, ThousandsOfFiltersGiveEachUpdateItsOwnMatches) {
  Subscriber subscriber = bus_->subscribe("#", {.where = "false"});
  for (int bound = 1; bound <= 2000; ++bound) {
    subscriber.add_filter("price >= " + std::to_string(bound));
  }
  const std::array prices = {3, 2000, 0, 5, 777, 4};
  for (const int price : prices) publish("k", price);
  std::vector<std::size_t> counts;
  for (const Update& update : drain(subscriber)) {
    counts.push_back(update.matches().size());
    EXPECT_EQ(update.matches().back(), update.matches().size());
  }
  EXPECT_THAT(counts, ElementsAre(3, 2000, 5, 777, 4));
}

TEST(Verdict, ASubscriberIsNotWokenByStructsThatFailItsFilters) {
  ScratchBus bus;
  // One comes before the bus knows the type, and one after.
  Subscriber early = bus->subscribe("#", {.where = "price > 50"});
  Child child([&](const Channel&) { bus.open().publisher<Tick>("first").publish(intel_at(1)); });
  ASSERT_EQ(child.wait(), 0);
  Subscriber late = bus->subscribe("#", {.delivery = Delivery::latest, .start = Start::now});
  const FilterId cheap = late.add_filter("price < 0");
  late.add_filter("symbol == 'AMD' or price > 50");

  Publisher<Tick> publisher = bus->publisher<Tick>("k", {.backpressure = true});
  for (int count = 0; count < 10000; ++count)
    ASSERT_TRUE(publisher.try_publish(intel_at(count % 50)));
  EXPECT_FALSE(is_readable(early.fd()));
  EXPECT_FALSE(is_readable(late.fd()));
  late.remove_filter(cheap);
  publisher.publish(intel_at(-1));
  EXPECT_FALSE(is_readable(early.fd()));
  EXPECT_FALSE(is_readable(late.fd()));

  publisher.publish(intel_at(51));
  for (Subscriber* subscriber : {&early, &late}) {
    EXPECT_TRUE(is_readable(subscriber->fd()));
    EXPECT_EQ(subscriber->try_next()->as<Tick>().price, 51);
  }
}

TEST(Verdict, MissedCountsTheMatchesThatAFullQueueLost) {
  ScratchBus bus;
  Subscriber subscriber = bus->subscribe("#", {.queue_depth = 4, .where = "price > 50"});
  Publisher<Tick> publisher = bus->publisher<Tick>("k");
  for (int count = 0; count < 100; ++count) {
    publisher.publish(intel_at(0));
    publisher.publish(intel_at(100));
  }
  const std::vector<Update> updates = drain(subscriber);
  EXPECT_EQ(updates.back().seq(), 200);
  EXPECT_EQ(updates.size() + subscriber.missed(), 100);
}

TEST(Verdict, ChangingFiltersBesideAPublisherLosesNoMatch) {
  ScratchBus bus;
  Subscriber subscriber = bus->subscribe("#", {.where = "price == 7"});
  constexpr int kCount = 50000;
  std::jthread writer([&] {
    Publisher<Tick> publisher = bus->publisher<Tick>("k", {.backpressure = true});
    for (int count = 0; count < kCount; ++count) publisher.publish(intel_at(count % 100));
  });
  for (Seq expected = 8; expected < kCount; expected += 100) {
    subscriber.remove_filter(subscriber.add_filter("price < -" + std::to_string(expected)));
    ASSERT_EQ(subscriber.next(kLongWait)->seq(), expected);
  }
  EXPECT_EQ(subscriber.missed(), 0);
}

TEST(FilterFields, ThatAKnownTypeLacksAreRefused) {
  ScratchBus bus;
  const Publisher<Tick> tick = bus->publisher<Tick>("ticks/a");
  bus->publisher<Headline>("news/a").publish({});
  const auto refusal = Fails(Errc::invalid_argument, {"prise", "Tick", "ticks/a"});
  EXPECT_THAT(
      thrown_by([&] { static_cast<void>(bus->subscribe("ticks/#", {.where = "prise > 1"})); }),
      refusal);
  Subscriber subscriber = bus->subscribe("ticks/#", {.where = "price > 1"});
  EXPECT_THAT(thrown_by([&] { subscriber.add_filter("prise > 1"); }), refusal);
  EXPECT_THAT(thrown_by([&] { subscriber.add("news/#"); }),
              Fails(Errc::invalid_argument, {"Headline"}));
  EXPECT_THAT(bus->stats().subscribers.at(0).patterns, ElementsAre("ticks/#"));
}

TEST(FilterFields, ThatALaterTypeLacksAreReportedOnceAndLoseNothing) {
  ScratchBus bus;
  Subscriber subscriber = bus->subscribe("#", {.where = "price > 1 or text == 'hello'"});
  Subscriber batched = bus->subscribe("#", {.where = "price > 1"});
  bus->publisher<Tick>("tick").publish(intel_at(2));
  bus->publisher<Headline>("news").publish({{"hello"}});

  EXPECT_THAT(thrown_by([&] { subscriber.try_next(); }),
              Fails(Errc::invalid_argument, {"text", "Tick"}));
  EXPECT_EQ(subscriber.try_next()->key(), "tick");
  EXPECT_THAT(thrown_by([&] { subscriber.try_next(); }),
              Fails(Errc::invalid_argument, {"price", "Headline"}));
  EXPECT_EQ(subscriber.try_next()->key(), "news");

  std::array<Update, 4> batch;
  EXPECT_EQ(batched.try_next(batch), 1);
  EXPECT_THAT(thrown_by([&] { batched.try_next(batch); }),
              Fails(Errc::invalid_argument, {"Headline"}));
  EXPECT_EQ(batched.try_next(batch), 0);
}

TEST(FilteredWaits, ABusWithNoHousekeepingThreadStartsNoneForItsFilters) {
  const auto threads = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  };
  ScratchBus bus({.housekeeping_thread = false});
  const auto before = threads();
  Subscriber subscriber = bus->subscribe("#", {.where = "false"});
  for (int price = 1; price <= 1000; ++price)
    subscriber.add_filter("price == " + std::to_string(price));
  bus->publisher<Tick>("k").publish(intel_at(700));
  EXPECT_THAT(ids_of(subscriber.try_next().value()), ElementsAre(700));
  EXPECT_LE(threads(), before);
}

TEST(FilteredWaits, AFloodThatMatchesNothingDoesNotKeepNextFromReturning) {
  ScratchBus bus;
  Subscriber subscriber = bus->subscribe("#", {.where = "price < 0"});
  for (std::size_t count = 0; count < 100; ++count) subscriber.add_filter("price < -1");
  Child flood([&](const Channel& parent) {
    Publisher<Tick> publisher = bus.open().publisher<Tick>("k");
    for (parent.send();;) publisher.publish(intel_at(1));
  });
  flood.receive();
  for (int count = 0; count < 20; ++count) EXPECT_FALSE(subscriber.next(1ms));
}

}  // namespace
}  // namespace latchbus::test
