// What stock clients send: it waits in the broker's session, and it becomes typed values.
#include "common/schema_json.hpp"
#include "mqtt/site.hpp"

namespace latchbus::test {
namespace {

using namespace std::string_literals;

class MqttDevices : public testing::Test {
 protected:
  void send_events(int first, int last) {
    for (const std::string& text : numbers(first, last)) device.publish("orders/door", text);
  }

  Broker broker{"set_tcp_nodelay true"};
  Client device{broker};
};

TEST_F(MqttDevices, EventsSentWhileTheBridgeRestartsAllArrive) {
  Shop site("a", broker.url(), kTakeOrders);
  site.start();
  site.kill();
  send_events(1, 200);
  site.start();
  send_events(201, 300);
  EXPECT_TRUE(site.gets_orders(numbers(1, 300)));
}

TEST_F(MqttDevices, AClearOfATopicReachesABridgeThatWasAway) {
  Site site("a", broker.url(), kIn);
  device.retain("k/one", "x");
  site.start();
  site.kill();
  device.retain("k/one", "");
  site.start();
  EXPECT_FALSE(site->get("k/one"));
}

TEST_F(MqttDevices, AMessageThatWasTakenOnceDoesNotUndoALaterWriteOrErase) {
  Site far("far", broker.url(), kOut);
  Site site("a", broker.url(), kIn);
  device.retain("k/device/job", "do it");
  device.retain("k/device/mode", "theirs");
  far->put("k/bridge/job", "do it");
  far->put("k/bridge/mode", "theirs");
  far.start();
  site.start();
  for (const std::string source : {"k/device", "k/bridge"}) {
    ASSERT_TRUE(site->erase(source + "/job"));
    site->put(source + "/mode", "ours");
  }
  site.start();
  EXPECT_TRUE(site.settles({{"received", "0"}, {"missing", "0"}}));
}

TEST_F(MqttDevices, APatternThatIsNoLongerGivenLeavesTheSession) {
  Site site("a", broker.url(), kIn);
  const Arguments earlier = {"--id", "a", "--broker", broker.url(), "--in", "old/#"};
  EXPECT_TRUE(Service(bridge_command(LATCHBUS_MQTT, site.bus) + earlier).says("connected"));
  site->maintain();
  site->erase("latchbus/mqtt/a");
  site.start();
  site.kill();
  for (int number = 0; number < 1100; ++number) device.publish("old/noise", "fills its queue");
  device.publish("k/event", "x");
  site.start();
  EXPECT_TRUE(site.gets("k/event", "x"));
}

TEST_F(MqttDevices, AFullBusHoldsTheBrokerBackButAValueThatCanNeverFitDoesNot) {
  Site site("a", broker.url(), kIn, {.capacity_bytes = 8 * kMiB});
  site.start();
  device.publish("k/huge", std::string(9 * kMiB, 'x'));
  const std::string value(256 * kKiB, 'x');
  for (const std::string& text : numbers(1, 60)) device.publish("k/" + text, value);
  ASSERT_TRUE(site.reports({{"state", "blocked"}, {"rejected", "1"}}));
  for (const std::string& text : numbers(1, 60)) {
    ASSERT_TRUE(eventually([&] { return site->erase("k/" + text); })) << text;
  }
}

/// The stream holds about 1,700 of the events, and nobody consumes them until `drain`.
class MqttFullStream : public MqttDevices {
 protected:
  static constexpr int kEvents = 4000;

  void fill(const Arguments& more = {}) {
    site.add_arguments(more);
    site.start();
    for (const std::string& text : numbers(1, kEvents))
      device.publish("orders/door", text + kPadding);
    ASSERT_TRUE(site.reports({{"state", "blocked"}}));
  }

  void drain() {
    for (const std::string& text : numbers(1, kEvents)) {
      const std::optional<Message> event = worker.next(kLongWait);
      ASSERT_TRUE(event) << "event " << text << " never came";
      ASSERT_EQ(event->text(), text + kPadding);
      event->ack();
    }
  }

  const std::string kPadding = std::string(60, ' ');
  Shop site{"a", broker.url(), kTakeOrders, {.max_bytes = 256 * kKiB, .until_acknowledged = true}};
  Durable worker = site.stream.durable("worker");
};

TEST_F(MqttFullStream, HoldsTheBrokerBackAndLosesNothing) {
  fill();
  drain();
  EXPECT_TRUE(site.settles({{"received", "4000"}, {"rejected", "0"}, {"connections", "1"}}));
}

TEST_F(MqttFullStream, WhatTheBusNeverHadWasNeverAcknowledged) {
  fill();
  site.launch();
  drain();
}

TEST_F(MqttFullStream, DoesNotStopWhatTheBridgeSends) {
  Stream results = site->stream("results", {.pattern = "results/#"});
  Site far("far", broker.url(), kIn + Arguments{"--in", "results/#"});
  far.start();
  fill(kOut + Arguments{"--stream", "results"});
  site->put("k/status", "full");
  site->put("results/1", "done");
  EXPECT_TRUE(far.gets("k/status", "full"));
  EXPECT_TRUE(far.gets("results/1", "done"));
  drain();
  site->put("results/1", "again");
  EXPECT_TRUE(far.gets("results/1", "again"));
  EXPECT_EQ(far.seq("results/1"), 2);
}

TEST_F(MqttFullStream, KeepsTheConnectionAlive) {
  broker.stop();
  broker.start("set_tcp_nodelay true\nlog_type debug\nlog_type information");
  site.start();
  Client client(broker);
  for (int number = 0; number < 300; ++number)
    client.publish("orders/large", std::string(1000, 'x'));
  ASSERT_TRUE(site.reports({{"state", "blocked"}}));
  const std::size_t since = broker.log().size();
  EXPECT_TRUE(
      eventually([&] { return broker.log().find("PINGREQ from a", since) != std::string::npos; }));
}

class MqttTypes : public MqttDevices {
 protected:
  MqttTypes() {
    const std::string pose =
        write_file(files.path() / "pose.json", tools::schema_to_json(schema_of<Pose>()));
    site.add_arguments(
        {"--type", "k/+/on=bool", "--type", "k/pose=" + pose, "--type", "k/+/+=f32"});
    site.start();
  }

  /// Returns the value, once it has come.
  Value send(const std::string& key, const std::string& payload) {
    device.publish(key, payload);
    return arrivals.next(kLongWait).value();
  }

  ScratchDirectory files;
  Site site{"a", broker.url(), kIn};
  Subscriber arrivals = site->subscribe("k/#");
};

TEST_F(MqttTypes, TextBecomesAValueOfTheFirstTypeThatMatches) {
  EXPECT_FALSE(send("k/pump/on", "0").as<bool>());
  EXPECT_TRUE(send("k/pump/on", "true").as<bool>());
  EXPECT_EQ(send("k/pump/speed", "0.25").as<float>(), 0.25F);
  EXPECT_EQ(send("k/pump/speed", "-3\r\n").as<float>(), -3.0F);
  EXPECT_EQ(send("k/pose", R"({"x": 1, "y": 2.5, "frame": "map"})").as<Pose>().y, 2.5);
  EXPECT_EQ(site->schema(send("k/untyped", "0")), std::nullopt);
  EXPECT_EQ(site->schema(*site->get("k/pump/speed")), schema_of<float>());
}

TEST_F(MqttTypes, ABadPayloadIsNamedAndCountedAndWritesNothing) {
  send("k/pump/speed", "1");
  for (const std::string& payload : {"n/a!"s, ""s, "1,5"s, "1e99"s, "\xFF\x00\x01\x02"s}) {
    device.publish("k/pump/speed", payload);
  }
  device.publish("k/pump/on", "2");
  device.publish("k/pose", R"({"x": 1})");
  EXPECT_TRUE(site.reports({{"rejected", "7"}, {"received", "1"}}));
  EXPECT_TRUE(site.bridge().says("cannot take \"k/pump/speed\": the key holds float"));
  EXPECT_TRUE(site.bridge().says("n/a!"));
  EXPECT_FALSE(arrivals.try_next());
}

TEST_F(MqttTypes, AKeyThatHeldTextTakesTheTypeAndAClearStillErases) {
  site->put("k/pump/speed", "text");
  device.retain("k/pump/speed", "2");
  EXPECT_TRUE(site.gets("k/pump/speed", "\0\0\0\x40"s));
  device.retain("k/pump/speed", "");
  EXPECT_TRUE(site.gets("k/pump/speed", kNone));
}

TEST_F(MqttTypes, ADeviceThatSendsBytesSaysSo) {
  device.publish_bytes("k/pump/speed", "1234");
  EXPECT_TRUE(site.gets("k/pump/speed", "1234"));
  EXPECT_EQ(site->schema(*site->get("k/pump/speed")), schema_of<float>());
}

}  // namespace
}  // namespace latchbus::test
