#include <algorithm>
#include <map>
#include <random>
#include <thread>

#include "field/interposition.hpp"
#include "liveliness/helpers.hpp"

namespace latchbus::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

/// The parameter says whether publishers are exclusive.
class WriterLost : public testing::TestWithParam<bool> {
 protected:
  static Publisher<> open(Bus& on, const std::string& key) {
    return on.publisher(key, {.exclusive = GetParam()});
  }
  Subscriber watch_all() { return bus->subscribe("#", {.report_writer_lost = true}); }

  ScratchBus bus;
};
INSTANTIATE_TEST_SUITE_P(Publishers, WriterLost, testing::Bool());

TEST_P(WriterLost, FollowsTheLastValueWhenThePublisherCloses) {
  std::optional<Publisher<>> out = open(*bus, "a");
  out->publish("1");
  Subscriber watch = watch_all();
  const Seq last = out->publish("2");
  out.reset();
  const std::vector<Update> all = drain(watch);
  ASSERT_EQ(all.size(), 3U);
  EXPECT_EQ(summary(all[2]), "a lost");
  EXPECT_EQ(all[2].seq(), last);
  EXPECT_EQ(all[2].writer(), bus->writer_id());
  EXPECT_EQ(text_of(bus->get("a")), "2");
}

TEST_P(WriterLost, WakesASleeperAndADescriptorWhenThePublisherDies) {
  Child child([&](const Channel& parent) {
    Bus own = open_as(bus, "imu");
    Publisher<> out = open(own, "a");
    out.publish("1");
    report_and_hang(parent);
  });
  child.receive();
  Subscriber sleeper = watch_all();
  Subscriber polled = watch_all();
  const int descriptor = polled.fd();
  EXPECT_THAT(summaries(sleeper), ElementsAre("a=1"));
  EXPECT_THAT(summaries(polled), ElementsAre("a=1"));
  child.stop();
  bus->maintain();
  EXPECT_THAT(summaries(polled), IsEmpty());
  child.kill();
  EXPECT_EQ(summary(sleeper.next(kLongWait)), "a lost");
  EXPECT_TRUE(is_readable(descriptor, kLongWait));
  EXPECT_THAT(summaries(polled), ElementsAre("a lost"));
  bus->maintain();
  EXPECT_THAT(summaries(sleeper), IsEmpty());
}

TEST_P(WriterLost, OutlastsThePurgeOfKeysThatWereNeverWritten) {
  Subscriber watch = watch_all();
  for (const std::size_t count : {1, 400}) {  // The second has more events than the bus keeps.
    for (std::size_t number = 0; number < count; ++number)
      open(*bus, std::to_string(count + number));
    bus->trim();
    EXPECT_THAT(summaries(watch),
                testing::AllOf(testing::SizeIs(count), testing::Each(testing::EndsWith(" lost"))));
  }
}

TEST_P(WriterLost, OutlastsThePurgeOfAnErasedKey) {
  std::optional<Publisher<>> out = open(*bus, "a");
  out->publish("1");
  out->erase();
  Subscriber watch = watch_all();
  out.reset();
  bus->trim();
  EXPECT_THAT(summaries(watch), ElementsAre("a lost"));
}

TEST_P(WriterLost, OutlastsThePurgeOfAKeyWhosePublisherDied) {
  Child child([&](const Channel& parent) {
    Bus own = open_as(bus, "imu");
    const Publisher<> out = open(own, "a");
    report_and_hang(parent);
  });
  child.receive();
  Subscriber watch = watch_all();
  child.kill();
  bus->trim();
  EXPECT_THAT(summaries(watch), ElementsAre("a lost"));
}

TEST_P(WriterLost, MakesTheDescriptorReadableOnAClose) {
  Subscriber watch = watch_all();
  const int descriptor = watch.fd();
  std::optional<Publisher<>> out = open(*bus, "never written");
  EXPECT_THAT(summaries(watch), IsEmpty());
  EXPECT_FALSE(is_readable(descriptor));
  out.reset();
  EXPECT_TRUE(is_readable(descriptor));
  EXPECT_THAT(summaries(watch), ElementsAre("never written lost"));
}

TEST_P(WriterLost, ComesBetweenTheValuesOfSuccessivePublishersHoweverLateItIsTaken) {
  Subscriber watch = watch_all();
  open(*bus, "a").publish("1");
  Child child([&](const Channel& parent) {
    Bus own = open_as(bus, "second");
    Publisher<> out = open(own, "a");
    out.publish("2");
    report_and_hang(parent);
  });
  child.receive();
  child.kill();
  bus->maintain();
  Publisher<> third = open(*bus, "a");
  third.publish("3");
  EXPECT_THAT(summaries(watch), ElementsAre("a=1", "a lost", "a=2", "a lost", "a=3"));
}

TEST_P(WriterLost, IsNotForAPublisherThatHadGoneOrForAPut) {
  open(*bus, "old").publish("1");
  Subscriber watch = watch_all();
  Child child([&](const Channel& parent) {
    Bus own = open_as(bus, "shell");
    own.put("b", "2");
    report_and_hang(parent);
  });
  child.receive();
  child.kill();
  bus->maintain();
  EXPECT_THAT(summaries(watch), ElementsAre("old=1", "b=2"));
}

TEST_P(WriterLost, IsNotForAPublisherThatHadGoneBeforeItsKeyWasAdded) {
  Subscriber watch = bus->subscribe("other", {.report_writer_lost = true});
  const Subscriber earlier = watch_all();
  open(*bus, "a").publish("old");
  Publisher<> present = open(*bus, "a");
  present.publish("new");
  watch.add("a");
  EXPECT_THAT(summaries(watch), ElementsAre("a=new"));
}

TEST_P(WriterLost, CanBeAskedForWhilePublishersComeAndGo) {
  const Subscriber earlier = watch_all();
  const std::jthread churn([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) open(*bus, "a").publish("x");
  });
  bus->put("b", "1");
  for (int count = 0; count < 500; ++count) {
    Subscriber watch = bus->subscribe("b", {.report_writer_lost = true});
    ASSERT_THAT(summaries(watch), ElementsAre("b=1"));
  }
}

TEST_P(WriterLost, OutlastsARestartJustAfterATransaction) {
  Subscriber watch = watch_all();
  bus->group_publisher<char, char>("a", "b", {.exclusive = GetParam()}).publish('x', 'y');
  EXPECT_EQ(summary(watch.try_next()), "a=x");
  watch.restart();
  EXPECT_THAT(summaries(watch), testing::IsSupersetOf({"a lost", "b lost"}));
}

TEST_P(WriterLost, IsReportedForEachKeyWhenMoreCloseThanTheBusRemembers) {
  constexpr int kKeys = 700;
  Subscriber watch = bus->subscribe("#", {.kinds = Kind::writer_lost});
  Publisher<> stays = open(*bus, "stays");
  stays.publish("x");
  bus->put("put", "x");
  for (int key = 0; key < kKeys; ++key) open(*bus, std::to_string(key)).publish("x");
  std::vector<std::string> expected;
  expected.reserve(kKeys);
  for (int key = 0; key < kKeys; ++key) expected.push_back(std::to_string(key) + " lost");
  std::vector<std::string> found = summaries(watch);
  std::ranges::sort(expected);
  std::ranges::sort(found);
  EXPECT_EQ(found, expected);
}

TEST(LastPublisher, IsTheOnlyOneWhoseGoingIsReported) {
  ScratchBus bus;
  Subscriber watch = bus->subscribe("a", {.report_writer_lost = true});
  std::optional<Publisher<>> first = bus->publisher("a");
  std::optional<Publisher<>> second = bus->publisher("a");
  first->publish("1");
  first.reset();
  EXPECT_THAT(thrown_by([&] { bus->publisher<int>("a"); }), Fails(Errc::type_mismatch));
  EXPECT_THAT(summaries(watch), ElementsAre("a=1"));
  second->publish("2");
  second.reset();
  EXPECT_THAT(summaries(watch), ElementsAre("a=2", "a lost"));
}

TEST(LastPublisher, WithAKeyTemplateIsLostToEachKeyThatItWroteLast) {
  ScratchBus bus;
  Subscriber watch = bus->subscribe("#", {.kinds = Kind::writer_lost});
  Child child([&](const Channel& parent) {
    Bus own = open_as(bus, "fleet");
    Publisher<Reading> out = own.publisher<Reading>("s/{sensor}");
    for (const int sensor : {1, 2, 3}) out.publish({sensor, 0});
    report_and_hang(parent);
  });
  child.receive();
  std::optional<Publisher<Reading>> out = bus->publisher<Reading>("s/{sensor}");
  out->publish({3, 0});
  EXPECT_THAT(summaries(watch), IsEmpty());
  child.kill();
  bus->maintain();
  EXPECT_THAT(summaries(watch), testing::UnorderedElementsAre("s/1 lost", "s/2 lost"));
  out.reset();
  EXPECT_THAT(summaries(watch), ElementsAre("s/3 lost"));
}

TEST(LastPublisher, RandomOpensAndClosesAreReportedAsAModelSays) {
  ScratchBus bus;
  Subscriber watch = bus->subscribe("#", {.report_writer_lost = true});
  std::mt19937_64 random(test_seed());
  std::map<std::string, std::vector<Publisher<>>> open;
  std::map<std::string, std::vector<std::string>> expected;
  std::map<std::string, std::vector<std::string>> found;
  const auto take = [&](std::size_t most) {
    watch.poll(
        [&](const UpdateView& view) {
          found[std::string(view.key())].push_back(summary(view.to_update()));
        },
        most);
  };
  for (int step = 0; step < 3000; ++step) {
    const std::string key = std::to_string(random() % 4);
    std::vector<Publisher<>>& publishers = open[key];
    const std::uint64_t choice = random() % 8;
    if (publishers.empty() || choice == 0) {
      publishers.push_back(bus->publisher(key));
    } else if (choice <= 3) {
      publishers.back().publish(std::to_string(step));
      expected[key].push_back(key + "=" + std::to_string(step));
    } else if (choice <= 6) {
      publishers.erase(publishers.begin() + static_cast<int>(random() % publishers.size()));
      if (publishers.empty()) expected[key].push_back(key + " lost");
    } else {
      take(random() % 12);
    }
  }
  take(10000);
  EXPECT_EQ(found, expected);
}

TEST(LastPublisher, ThatComesAndGoesInAnotherThreadIsReportedEachTime) {
  constexpr int kRounds = 200;
  ScratchBus bus;
  Subscriber watch = bus->subscribe("a", {.report_writer_lost = true});
  Subscriber answers = bus->subscribe("answer");
  const std::jthread writer([&] {
    for (int round = 0; round < kRounds; ++round) {
      bus->publisher("a").publish("x");
      if (!answers.next(kLongWait)) return;
    }
  });
  for (int round = 0; round < kRounds; ++round) {
    ASSERT_EQ(summary(watch.next(kLongWait)), "a=x");
    ASSERT_EQ(summary(watch.next(kLongWait)), "a lost");
    bus->put("answer", "");
  }
}

TEST(LastPublisher, AndADeadlineNeedNoAllocationForAKeyThatIsKnown) {
  ScratchBus bus;
  std::optional<Publisher<>> out = bus->publisher("a");
  Subscriber watch = bus->subscribe("a", {.deadline = 1us, .report_writer_lost = true});
  out->publish("1");
  out.reset();
  const std::size_t before = heap_calls();
  int taken = 0;
  while (taken < 3 && watch.next(kLongWait)) ++taken;
  EXPECT_EQ(heap_calls(), before);
  EXPECT_EQ(taken, 3);
}

}  // namespace
}  // namespace latchbus::test
