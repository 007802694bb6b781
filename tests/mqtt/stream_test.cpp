// --stream: every message reaches the broker, and none is acknowledged before it has.
#include "mqtt/site.hpp"

namespace latchbus::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

class MqttStream : public testing::Test {
 protected:
  DurableInfo durable() { return stream.durables().at(0); }
  bool acknowledges(Offset offset) {
    return eventually([&] { return durable().acknowledged == offset; });
  }

  ScratchDirectory store;
  Broker broker;
  Link link{broker.port()};
  Site site{
      "a", link.url(), {"--stream", "orders", "--both", "+/last"}, {.store_dir = store.path()}};
  Stream stream = site->stream("orders", {.pattern = "orders/#"});
};

TEST_F(MqttStream, EveryMessageGoesInOrderThoughTheBridgeStartsLate) {
  Client spy(broker, "orders/#");
  std::vector<std::string> expected;
  for (int number = 0; number < 500; ++number) {
    site->put("orders/7", std::to_string(number));
    expected.push_back("orders/7=" + std::to_string(number));
    if (number == 250) site.start();
  }
  stream.append("no key");
  expected.emplace_back("orders=no key");
  ASSERT_TRUE(acknowledges(501));
  EXPECT_EQ(spy.lines(), expected);
  EXPECT_THAT(spy.heard().back().properties, Contains(Pair("latchbus-offset", "501")));
  EXPECT_THAT(retained(broker, "orders/#"), IsEmpty());
}

TEST_F(MqttStream, AnotherBusGetsEachVersionWithItsTypeAndEachErase) {
  Site far("far", broker.url(), {"--in", "orders/#"});
  Subscriber subscriber = far->subscribe("orders/#");
  far.start();
  site.start();
  site->publisher<Pose>("orders/1").publish({1, 2, "map"});
  site->erase("orders/1");
  site->put("orders/1", "");
  EXPECT_EQ(far->schema(subscriber.next(kLongWait).value()), schema_of<Pose>());
  EXPECT_EQ(subscriber.next(kLongWait).value().kind(), Kind::erased);
  EXPECT_EQ(subscriber.next(kLongWait).value().kind(), Kind::created);
  EXPECT_EQ(text_of(far->get("orders/1")), "");
}

TEST_F(MqttStream, AKeyThatIsAlsoSentIsRetainedButGoesOnceAndNeverComesBack) {
  Client client(broker, "orders/#");
  site.start();
  site->put("orders/last", "ours");
  ASSERT_TRUE(acknowledges(1));
  EXPECT_THAT(retained(broker, "orders/#"), ElementsAre("orders/last=ours"));
  client.publish("orders/last", "theirs");
  client.publish("other/last", "end");
  ASSERT_TRUE(site.gets("other/last", "end"));
  EXPECT_EQ(stream.info().last, 1);
  EXPECT_THAT(client.lines(), ElementsAre("orders/last=ours", "orders/last=theirs"));
}

TEST_F(MqttStream, AMessageWhoseAcknowledgementWasLostIsSentAgain) {
  Client spy(broker, "orders/#");
  site.start();
  link.set(Link::State::deaf);
  site->put("orders/1", "first");
  site->put("orders/1", "second");
  ASSERT_TRUE(eventually([&] { return spy.heard().size() == 2; }));
  EXPECT_EQ(durable().acknowledged, 0);
  link.set(Link::State::cut);
  site->put("orders/1", "third");
  link.set(Link::State::whole);
  ASSERT_TRUE(acknowledges(3));
  EXPECT_THAT(spy.lines(), ElementsAre("orders/1=first", "orders/1=second", "orders/1=first",
                                       "orders/1=second", "orders/1=third"));
}

TEST_F(MqttStream, AKilledBridgeLosesNothingAndRepeatsNothingThatWasAcknowledged) {
  Client spy(broker, "orders/#");
  site.start();
  site->put("orders/1", "settled");
  ASSERT_TRUE(acknowledges(1));
  link.set(Link::State::silent);
  site->put("orders/1", "in flight");
  ASSERT_TRUE(site.reports({{"backlog", "1"}}));
  site.kill();
  link.set(Link::State::cut);
  link.set(Link::State::whole);
  site.start();
  ASSERT_TRUE(acknowledges(2));
  EXPECT_THAT(spy.lines(), ElementsAre("orders/1=settled", "orders/1=in flight"));
}

TEST_F(MqttStream, WhatTheBrokerCannotAcknowledgeWaitsAndWhatItCannotTakeIsSetAside) {
  broker.stop();
  broker.start("max_qos 0");
  site->put("orders/1", std::string(2000, 'x'));
  site->put("orders/2", "small");
  site.start();
  EXPECT_TRUE(site.bridge().says("takes only QoS 0"));
  EXPECT_EQ(durable().acknowledged, 0);

  broker.stop();
  broker.start("max_packet_size 1000");
  EXPECT_TRUE(site.bridge().says("cannot send message 1 of stream \"orders\": it is too large"));
  EXPECT_TRUE(site.settles({{"streamed", "1"}, {"set_aside", "1"}}));
  EXPECT_TRUE(acknowledges(2));
  EXPECT_EQ(site->stream("orders.mqtt-a.dead").read().try_next().value().text(),
            std::string(2000, 'x'));
}

TEST_F(MqttStream, AStreamThatDoesNotExistIsAnError) {
  const Arguments command = bridge_command(LATCHBUS_MQTT, site.bus);
  EXPECT_TRUE(Service(command + Arguments{"--broker", broker.url(), "--stream", "absent"})
                  .ends(2, "absent"));
  EXPECT_EQ(site->streams().size(), 1);
}

TEST_F(MqttStream, TheLongestIdMakesADurablesName) {
  const Service bridge(
      bridge_command(LATCHBUS_MQTT, site.bus) +
      Arguments{"--broker", broker.url(), "--stream", "orders", "--id", std::string(64, 'i')});
  ASSERT_TRUE(bridge.says("connected"));
  EXPECT_EQ(durable().name, "mqtt-" + std::string(64, 'i'));
}

}  // namespace
}  // namespace latchbus::test
