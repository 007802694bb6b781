// A stream from bus to bus arrives whole, in order and once.
#include <random>
#include <thread>

#include "mqtt/site.hpp"
#include "support/torture.hpp"

namespace latchbus::test {
namespace {

using testing::ElementsAre;

/// The sender deletes whatever has been acknowledged, so nothing can be made good by luck.
class MqttOrders : public testing::Test {
 protected:
  void SetUp() override {
    far.start();
    near.start();
    ASSERT_TRUE(near.comes_to_know("far"));
  }

  void restart_broker() {
    broker.child().kill();
    broker.start();
  }
  bool is_emptied() {
    return eventually([&] { return near.stream.info().first > near.stream.info().last; });
  }

  Broker broker;
  Link near_link{broker.port()};
  Link far_link{broker.port()};
  Shop near{"near", near_link.url(), kSendOrders, {.until_acknowledged = true}};
  Shop far{"far", far_link.url(), kTakeOrders};
};

TEST_F(MqttOrders, NoneIsSentTwiceWhileAllIsWell) {
  near.order_up_to(5000);
  EXPECT_TRUE(far.gets_orders(numbers(1, 5000)));
  EXPECT_TRUE(near.reports({{"streamed", "5000"}, {"replayed", "0"}, {"backlog", "0"}}));
  EXPECT_TRUE(is_emptied());
}

TEST_F(MqttOrders, TheyAreKeptForAReceiverThatIsAwayThoughTheBrokerForgetsThem) {
  far.kill();
  near.order_up_to(100);
  ASSERT_TRUE(near.reports({{"streamed", "100"}, {"backlog", "100"}}));
  restart_broker();
  near.start();
  EXPECT_EQ(near.stream.info().first, 1);
  far.start();
  EXPECT_TRUE(far.gets_orders(numbers(1, 100)));
  EXPECT_TRUE(is_emptied());
}

TEST_F(MqttOrders, AGapThatTheBrokersQueueMakesIsAskedForAgain) {
  far.kill();
  near.order_up_to(3000);
  ASSERT_TRUE(near.reports({{"streamed", "3000"}}));
  far.start();
  near.order_up_to(3500);
  EXPECT_TRUE(far.gets_orders(numbers(1, 3500)));
  EXPECT_TRUE(far.reports({{"behind", "0"}, {"lost", "0"}}));
}

TEST_F(MqttOrders, TheLossOfTheLastMessagesIsNoticed) {
  far_link.set(Link::State::silent);
  near.order_up_to(10);
  ASSERT_TRUE(near.reports({{"streamed", "10"}}));
  restart_broker();
  far_link.set(Link::State::whole);
  EXPECT_TRUE(far.gets_orders(numbers(1, 10)));
}

TEST_F(MqttOrders, WhatTheSenderRepeatsIsDropped) {
  near_link.set(Link::State::deaf);
  near.order_up_to(10);
  ASSERT_TRUE(far.gets_orders(numbers(1, 10)));
  near.kill();
  near_link.set(Link::State::whole);
  near.start();
  near.order_up_to(20);
  EXPECT_TRUE(far.gets_orders(numbers(1, 20)));
}

TEST_F(MqttOrders, TheReceiversPlaceOutlastsARebootThoughTheSenderNeverHeardOfIt) {
  near.order_up_to(5);
  ASSERT_TRUE(is_emptied());
  far_link.set(Link::State::held);
  near.order_up_to(50);
  ASSERT_TRUE(far.gets_orders(numbers(1, 50)));
  ASSERT_TRUE(eventually([&] {
    return text_of(far->get("latchbus/received/far/near/orders")).find("-50-") != std::string::npos;
  }));
  far_link.set(Link::State::cut);
  far.reboot();
  near.reboot();
  far_link.set(Link::State::whole);
  near.start();
  far.start();
  near.order_up_to(60);
  EXPECT_TRUE(far.gets_orders(numbers(1, 60)));
}

TEST_F(MqttOrders, AStreamThatIsMadeAnewIsNotTakenForRepeats) {
  near.order_up_to(10);
  ASSERT_TRUE(far.gets_orders(numbers(1, 10)));
  near.kill();
  near->remove_stream("orders");
  near.stream = near->stream("orders", {.pattern = "orders/#"});
  near.order_up_to(30);
  near.start();
  EXPECT_TRUE(far.gets_orders(numbers(1, 30)));
}

TEST_F(MqttOrders, AKeyThatAPublisherHoldsMakesTheStreamWait) {
  auto holder = std::make_optional(far->publisher("orders/3", {.exclusive = true}));
  near.order_up_to(6);
  EXPECT_TRUE(far.bridge().says("cannot take \"orders/3\""));
  EXPECT_EQ(far.orders(), numbers(1, 2));
  holder.reset();
  EXPECT_TRUE(far.gets_orders(numbers(1, 6)));
}

TEST_F(MqttOrders, OneWhoseKeyHasAnotherTypeThereIsCountedAndLeavesThatKeyAlone) {
  Publisher<char> typed = far->publisher<char>("orders/3");
  typed.publish('x');
  near.order_up_to(4);
  EXPECT_TRUE(far.gets_orders({"x", "1", "2", "4"}));
  EXPECT_TRUE(far.reports({{"lost", "1"}}));
}

TEST_F(MqttOrders, AReceiverOfSomeKeysGetsJustThoseAndKeepsNothingBack) {
  Shop some("some", broker.url(), {"--in", "orders/3"});
  some.start();
  ASSERT_TRUE(near.comes_to_know("some"));
  near.order_up_to(14);
  ASSERT_TRUE(some.gets_orders({"3", "10"}));
  ASSERT_TRUE(is_emptied());
  EXPECT_EQ(near.health("replayed"), "0");
  some.kill();
  near.order_up_to(28);
  ASSERT_TRUE(far.gets_orders(numbers(1, 28)));
  restart_broker();
  some.start();
  EXPECT_TRUE(some.gets_orders({"3", "10", "17", "24"}));
  EXPECT_TRUE(is_emptied());
}

TEST_F(MqttOrders, AMessageThatMakesTheBrokerHangUpIsSetAsideAndCountedAtBothEnds) {
  std::string deep = "orders";
  for (int level = 0; level < 210; ++level) deep += "/x";
  near.order_up_to(10);
  near->put(deep, "too deep");
  near.order_up_to(20);
  EXPECT_TRUE(far.gets_orders(numbers(1, 20)));
  EXPECT_TRUE(near.bridge().says("cannot send message 11 of stream \"orders\""));
  EXPECT_TRUE(near.reports({{"set_aside", "1"}, {"backlog", "0"}}));
  EXPECT_TRUE(far.reports({{"lost", "1"}}));
  EXPECT_EQ(near->stream("orders.mqtt-near.dead").read().try_next().value().key(), deep);
}

TEST_F(MqttOrders, AReceiverWhoseDurableIsRemovedIsNoLongerWaitedFor) {
  Shop other("other", broker.url(), kTakeOrders);
  other.start();
  ASSERT_TRUE(near.comes_to_know("other"));
  other.kill();
  near.start();  // So it has heard from one of the two since it started, and not from the other.
  near.order_up_to(1);
  ASSERT_TRUE(far.gets_orders({"1"}));
  ASSERT_EQ(far.bridge().terminate(), 0);
  near.order_up_to(10);
  ASSERT_TRUE(near.reports({{"streamed", "10"}, {"backlog", "10"}}));
  const Durable keeper = near.stream.durable("keeper");  // Or retention would empty the backlog.
  for (const char* name : {"mqtt-near.to.far", "mqtt-near.to.other"})
    near.stream.remove_durable(name);
  EXPECT_TRUE(near.reports({{"backlog", "0"}}));
}

TEST_F(MqttOrders, RandomKillsCutsAndBrokerRestartsLoseAndRepeatNothing) {
  // It erases each order at once, so a bridge that died cannot tell by the key whether it wrote it.
  const std::jthread consumer([&](const std::stop_token& stop) {
    Subscriber arrivals = far->subscribe("orders/#", {.kinds = Kind::created | Kind::updated});
    while (!stop.stop_requested()) {
      if (const auto order = arrivals.next(std::chrono::milliseconds(10))) far->erase(order->key());
    }
  });
  std::mt19937_64 random(test_seed());
  const int rounds = is_torture() ? 200 : 20;
  constexpr int kOrders = 400;
  for (int round = 1; round <= rounds; ++round) {
    near.order_up_to(round * kOrders);
    // So that the fault strikes while orders are arriving.
    const Offset written = far.stream.info().last;
    ASSERT_TRUE(eventually([&] {
      return far.stream.info().last > written + 1 || std::ssize(far.orders()) == round * kOrders;
    }));
    const std::uint64_t fault = random() % 6;
    if (fault <= 1) far.launch();
    if (fault == 2) near.launch();
    if (fault == 3) restart_broker();
    if (fault >= 4) {
      Link& link = fault == 4 ? near_link : far_link;
      link.set(Link::State::cut);
      link.set(Link::State::whole);
    }
  }
  EXPECT_TRUE(far.gets_orders(numbers(1, rounds * kOrders)));
  EXPECT_TRUE(is_emptied());
  EXPECT_EQ(far.health("lost"), "0");
}

TEST(MqttNewReceiver, GetsAllThatTheStreamStillHas) {
  const Broker broker;
  Shop near("near", broker.url(), kSendOrders + Arguments{"--out", "orders/#"});
  Shop far("far", broker.url(), kTakeOrders);
  near.order_up_to(2000);
  near.start();
  ASSERT_TRUE(near.reports({{"streamed", "2000"}}));
  far.start();
  EXPECT_TRUE(far.gets_orders(numbers(1, 2000)));
}

TEST(MqttRetention, WhatItDropsIsCountedAtBothEnds) {
  Broker broker;
  Shop near("near", broker.url(), kSendOrders, {.max_bytes = 256 * kKiB});
  Shop far("far", broker.url(), kTakeOrders);
  far.start();
  near.start();
  near.order_up_to(1);
  ASSERT_TRUE(far.gets_orders({"1"}) && near.comes_to_know("far"));
  ASSERT_EQ(near.bridge().terminate(), 0);
  near.order_up_to(10'000);
  const int first = static_cast<int>(near.stream.info().first);
  ASSERT_GT(first, 2);
  near.start();
  EXPECT_TRUE(far.gets_orders(Arguments{"1"} + numbers(first, 10'000)));
  EXPECT_TRUE(far.reports({{"lost", std::to_string(first - 2)}}));
  EXPECT_TRUE(near.reports({{"dropped", std::to_string(first - 2)}}));
}

TEST(MqttOrdersAccess, WithNoRightsToTheIndexTopicTheyStillFlowAndTheLimitIsNamed) {
  const ScratchDirectory files;
  const Broker broker("acl_file " + write_file(files.path() / "acl", "topic readwrite orders/#\n"));
  Shop near("near", broker.url(), kSendOrders);
  Shop far("far", broker.url(), kTakeOrders);
  far.start();
  near.start();
  near.order_up_to(3);
  EXPECT_TRUE(far.gets_orders(numbers(1, 3)));
  EXPECT_TRUE(near.bridge().says("cannot be asked for again"));
}

TEST(MqttOrdersAccess, TheBridgesOwnKeysStayOutOfAStreamOfEverything) {
  const Broker broker;
  const ScratchDirectory store;
  Site site("a", broker.url(), {"--stream", "all", "--prefix", "p"}, {.store_dir = store.path()});
  site->stream("all", {.pattern = "#"});
  Client spy(broker, "p/#");
  site.start();
  site->put("k", "v");
  ASSERT_TRUE(site.reports({{"streamed", "1"}}));
  EXPECT_THAT(spy.lines(), ElementsAre("p/k=v"));
}

}  // namespace
}  // namespace latchbus::test
