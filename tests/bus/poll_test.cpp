// `Subscriber::poll`, and `Publisher::subscriber_count`.
#include <poll.h>

#include "bus/helpers.hpp"

namespace latchbus::test {
namespace {

using testing::ElementsAre;

std::vector<std::string> polled(Subscriber& subscriber, std::size_t most = 256) {
  std::vector<std::string> texts;
  const std::size_t count =
      subscriber.poll([&](const UpdateView& view) { texts.emplace_back(view.text()); }, most);
  EXPECT_EQ(count, texts.size());
  return texts;
}

auto facts_of(const auto& update) {
  return std::tuple(std::string(update.key()), std::string(update.text()), update.seq(),
                    update.kind(), update.time(), update.writer(), update.hash(), update.missed());
}

TEST(Poll, ShowsWhatTryNextWouldGive) {
  ScratchBus bus;
  bus->put("early", "before");
  Subscriber by_view = bus->subscribe("#");
  Subscriber by_update = bus->subscribe("#");
  for (const std::string& key : {std::string("key"), std::string(300, 'k')}) {
    Publisher<> publisher = bus->publisher(key);
    for (const std::size_t size :
         {0UL, 8UL, 32UL, 33UL, kMaxCopiedBytes, kMaxCopiedBytes + 1, kMiB}) {
      for (int turn = 0; turn < 3; ++turn) publisher.publish(patterned(size, turn));
    }
    publisher.publish_batch(std::as_bytes(std::span(key)), 1);
    bus->erase(key);
  }
  const std::vector<Update> updates = drain(by_update);
  ASSERT_EQ(updates.size(), 1 + 2 * 22 + 303);
  std::vector<Update> kept;
  while (by_view.poll([&](const UpdateView& view) {
    ASSERT_TRUE(facts_of(view) == facts_of(updates.at(kept.size()))) << kept.size();
    kept.push_back(view.to_update());
  }) != 0) {
  }
  for (int turn = 0; turn < 10'000; ++turn) bus->put("key", "overwrites the queue");
  ASSERT_EQ(kept.size(), updates.size());
  for (std::size_t index = 0; index < kept.size(); ++index) {
    ASSERT_TRUE(facts_of(kept[index]) == facts_of(updates[index])) << index;
  }
}

TEST(Poll, TakesNoMoreThanItIsAskedForAndMixesWithTryNext) {
  ScratchBus bus;
  Subscriber subscriber = bus->subscribe("key");
  for (int value = 1; value <= 7; ++value) bus->put("key", std::to_string(value));
  EXPECT_THAT(polled(subscriber, 0), ElementsAre());
  EXPECT_THAT(polled(subscriber, 3), ElementsAre("1", "2", "3"));
  EXPECT_EQ(subscriber.try_next().value().text(), "4");
  EXPECT_THAT(polled(subscriber), ElementsAre("5", "6", "7"));
  EXPECT_THAT(polled(subscriber), ElementsAre());
}

TEST(Poll, LeavesTheRestWhenItsHandlerThrows) {
  ScratchBus bus;
  Subscriber subscriber = bus->subscribe("key");
  for (int value = 1; value <= 5; ++value) bus->put("key", std::to_string(value));
  const auto refuse_three = [](const UpdateView& view) {
    if (view.text() == "3") throw std::range_error("three");
  };
  EXPECT_THROW(subscriber.poll(refuse_three), std::range_error);
  EXPECT_THAT(polled(subscriber), ElementsAre("4", "5"));
  EXPECT_EQ(subscriber.missed(), 0);
}

TEST(Poll, RefusesAHandlerThatTakesFromItsOwnSubscriber) {
  ScratchBus bus;
  Subscriber subscriber = bus->subscribe("key");
  for (int value = 1; value <= 3; ++value) bus->put("key", std::to_string(value));
  const std::size_t count = subscriber.poll([&](const UpdateView&) {
    EXPECT_THAT(thrown_by([&] { subscriber.try_next(); }),
                Fails(Errc::invalid_argument, {"handler"}));
    EXPECT_THAT(thrown_by([&] { polled(subscriber); }), Fails(Errc::invalid_argument, {"handler"}));
  });
  EXPECT_EQ(count, 3);
}

TEST(Poll, KeepsAViewWholeWhileItsQueueIsLapped) {
  ScratchBus bus;
  Subscriber subscriber = bus->subscribe("key", {.queue_depth = 4});
  Publisher<> publisher = bus->publisher("key");
  for (int turn = 0; turn < 3; ++turn) publisher.publish(patterned(200, 1));
  const std::size_t count = subscriber.poll([&](const UpdateView& view) {
    if (view.seq() != 2) return;
    for (int turn = 0; turn < 5000; ++turn) publisher.publish(patterned(200, 2));
    EXPECT_EQ(view.text(), patterned(200, 1));
  });
  const std::size_t rest = drain(subscriber).size();
  EXPECT_EQ(count + rest + subscriber.missed(), 5003);
}

TEST(Poll, ChecksATypeAndClearsTheDescriptor) {
  ScratchBus bus;
  Subscriber subscriber = bus->subscribe("key");
  pollfd descriptor{subscriber.fd(), POLLIN, 0};
  Publisher<double> publisher = bus->publisher<double>("key");
  for (int round = 0; round < 3; ++round) {
    for (int turn = 0; turn < 3; ++turn) publisher.publish(1.5);
    EXPECT_EQ(poll(&descriptor, 1, 0), 1);
    double sum = 0;
    while (subscriber.poll([&](const UpdateView& view) {
      sum += view.as<double>();
      EXPECT_THAT(thrown_by([&] { static_cast<void>(view.as<std::int64_t>()); }),
                  Fails(Errc::type_mismatch));
    }) != 0) {
    }
    EXPECT_EQ(sum, 4.5);
    EXPECT_EQ(poll(&descriptor, 1, 0), 0);
  }
}

TEST(SubscriberCount, FollowsThoseWhoMatchTheKey) {
  ScratchBus bus;
  const Publisher<> publisher = bus->publisher("robot/pose");
  const Subscriber elsewhere = bus->subscribe("robot/scan");
  EXPECT_EQ(publisher.subscriber_count(), 0);
  const Subscriber exact = bus->subscribe("robot/pose");
  {
    const Subscriber wide = bus.open().subscribe("robot/#");
    EXPECT_EQ(publisher.subscriber_count(), 2);
  }
  EXPECT_EQ(publisher.subscriber_count(), 1);
}

}  // namespace
}  // namespace latchbus::test
