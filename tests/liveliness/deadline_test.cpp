#include <algorithm>
#include <thread>

#include "liveliness/helpers.hpp"

namespace latchbus::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr Duration kDeadline = 5ms;

void let_deadline_pass() { std::this_thread::sleep_for(2 * kDeadline); }

TEST(Deadline, IsReportedOnceEachTimeThatItIsMissedAndTheValueStays) {
  ScratchBus bus;
  Subscriber watch = bus->subscribe("imu/#", {.deadline = kDeadline});
  for (const std::string text : {"1", "2"}) {
    const Seq seq = bus->put("imu/raw", text);
    const Update value = watch.next(kLongWait).value();
    const Update stale = watch.next(kLongWait).value();
    EXPECT_EQ(summary(stale), "imu/raw stale");
    EXPECT_GE(stale.age(), kDeadline);
    EXPECT_EQ(stale.seq(), seq);
    EXPECT_EQ(stale.time(), value.time());
    EXPECT_EQ(stale.writer(), bus->writer_id());
    EXPECT_EQ(stale.size(), 0U);
    EXPECT_EQ(summary(watch.next(3 * kDeadline)), "(none)");
    EXPECT_EQ(text_of(bus->get("imu/raw")), text);
  }
  EXPECT_EQ(watch.missed(), 0U);
}

TEST(Deadline, NeverComesToThoseWhoDoNotAsk) {
  ScratchBus bus;
  Subscriber plain = bus->subscribe("#");
  Subscriber watch = bus->subscribe("#", {.deadline = kDeadline, .report_writer_lost = true});
  bus->publisher("a").publish("1");
  let_deadline_pass();
  EXPECT_THAT(summaries(watch), testing::UnorderedElementsAre("a=1", "a lost", "a stale"));
  EXPECT_THAT(summaries(plain), ElementsAre("a=1"));
}

TEST(Deadline, ThatIsKeptIsNotReported) {
  ScratchBus bus;
  for (const Duration deadline : {Duration(1h), kForever}) {
    Subscriber watch = bus->subscribe("a", {.start = Start::now, .deadline = deadline});
    bus->put("a", "1");
    EXPECT_THAT(summaries(watch), ElementsAre("a=1"));
    EXPECT_FALSE(is_readable(watch.fd(), 2 * kDeadline));
  }
}

TEST(Deadline, ASubscriberThatLooksLateSeesEachMissInItsPlace) {
  ScratchBus bus;
  Subscriber watch = bus->subscribe("a", {.deadline = kDeadline});
  const std::string large(4096, 'x');
  for (const std::string& text : {std::string("1"), large, std::string("3")}) {
    bus->put("a", text);
    let_deadline_pass();
  }
  EXPECT_THAT(summaries(watch),
              ElementsAre("a=1", "a stale", "a=" + large, "a stale", "a=3", "a stale"));
}

TEST(Deadline, ReportsExactlyTheGapsThatTheValuesTimesShow) {
  constexpr Duration kShort = 200us;
  ScratchBus bus;
  Subscriber watch = bus->subscribe("a", {.deadline = kShort});
  Publisher<> out = bus->publisher("a");
  for (int step = 0; step < 200; ++step) {
    out.publish("x");
    if (step % 7 == 0) std::this_thread::sleep_for(kShort);
  }
  let_deadline_pass();
  const std::vector<Update> all = drain(watch);
  ASSERT_EQ(std::ranges::count(all, Kind::updated, &Update::kind), 199);
  for (std::size_t index = 1; index < all.size(); ++index) {
    if (all[index].kind() == Kind::stale) continue;
    // A report has the time of the value before it.
    const bool was_late = all[index].time() - all[index - 1].time() > kShort;
    EXPECT_EQ(all[index - 1].kind() == Kind::stale, was_late) << index;
  }
}

TEST(Deadline, MakesTheDescriptorReadable) {
  ScratchBus bus;
  Subscriber watch = bus->subscribe("a", {.kinds = Kind::stale, .deadline = kDeadline});
  const int descriptor = watch.fd();
  for (int round = 0; round < 2; ++round) {
    bus->put("a", "1");
    std::optional<Update> update;
    for (int wakes = 0; !update && wakes < 3; ++wakes) {
      ASSERT_TRUE(is_readable(descriptor, kLongWait));
      update = watch.try_next();
    }
    EXPECT_EQ(summary(update), "a stale");
    EXPECT_THAT(summaries(watch), IsEmpty());
    EXPECT_FALSE(is_readable(descriptor, 2 * kDeadline));
  }
}

TEST(Deadline, HoldsForValuesFromBeforeSubscribing) {
  ScratchBus bus;
  bus->put("a", "1");
  bus->put("b", "2");
  let_deadline_pass();
  Subscriber current = bus->subscribe("#", {.deadline = kDeadline});
  EXPECT_THAT(summaries(current), ElementsAre("a=1", "b=2", "a stale", "b stale"));
  Subscriber now = bus->subscribe("a", {.start = Start::now, .deadline = kDeadline});
  EXPECT_TRUE(is_readable(now.fd()));
  EXPECT_THAT(summaries(now), ElementsAre("a stale"));
  now.add("b");
  EXPECT_THAT(summaries(now), ElementsAre("b stale"));
  now.restart();
  EXPECT_THAT(summaries(now), ElementsAre("a=1", "b=2"));
}

TEST(Deadline, EndsWithAnErase) {
  ScratchBus bus;
  Subscriber watch = bus->subscribe("a", {.deadline = kDeadline});
  bus->put("a", "1");
  bus->erase("a");
  let_deadline_pass();
  EXPECT_EQ(summaries(watch).back(), "a erased");
}

TEST(Deadline, WorksWithEachWayOfTaking) {
  ScratchBus bus;
  const std::string key(300, 'k');
  Subscriber latest = bus->subscribe(key, {.delivery = Delivery::latest, .deadline = kDeadline});
  Subscriber spinning = bus->subscribe(key, {.spin = kForever, .deadline = kDeadline});
  Subscriber polled = bus->subscribe(key, {.keys_only = true, .deadline = kDeadline});
  bus->put(key, "1");
  for (Subscriber* const each : {&spinning, &latest}) {
    EXPECT_EQ(summary(each->next(kLongWait)), key + "=1");
    EXPECT_EQ(summary(each->next(kLongWait)), key + " stale");
  }
  std::vector<Kind> kinds;
  polled.poll([&](const UpdateView& view) { kinds.push_back(view.kind()); });
  EXPECT_THAT(kinds, ElementsAre(Kind::created, Kind::stale));
}

TEST(Deadline, WithAFilterIsForTheKeysThatItWasGivenAndCountsEveryValue) {
  ScratchBus bus;
  Subscriber watch = bus->subscribe("#", {.where = "level > 5", .deadline = kDeadline});
  bus->publisher<Reading>("low").publish({0, 1});
  Publisher<Reading> high = bus->publisher<Reading>("high");
  high.publish({0, 9});
  let_deadline_pass();
  const Seq unmatched = high.publish({0, 2});
  let_deadline_pass();
  const std::vector<Update> all = drain(watch);
  ASSERT_EQ(all.size(), 3U);
  EXPECT_EQ(summary(all[1]), "high stale");
  EXPECT_EQ(summary(all[2]), "high stale");
  EXPECT_EQ(all[2].seq(), unmatched);
}

TEST(Deadline, IsReportedForEachOfManyKeysAfterAnOverflow) {
  constexpr int kKeys = 3000;
  ScratchBus bus;
  Subscriber watch =
      bus->subscribe("#", {.queue_depth = 16, .kinds = Kind::stale, .deadline = kDeadline});
  for (int key = 0; key < kKeys; ++key) bus->put(std::to_string(key), "x");
  let_deadline_pass();
  EXPECT_EQ(drain(watch).size(), std::size_t{kKeys});
}

TEST(Deadline, MayNotBeNegative) {
  ScratchBus bus;
  EXPECT_THAT(thrown_by([&] { return bus->subscribe("a", {.deadline = -1ms}); }),
              Fails(Errc::invalid_argument, {"deadline", "negative"}));
}

}  // namespace
}  // namespace latchbus::test
