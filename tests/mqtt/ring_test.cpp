// Buses with a bridge to each of two brokers, so that each write arrives twice, and at once.
#include "common/text.hpp"
#include "mqtt/site.hpp"

namespace latchbus::test {
namespace {

class MqttRing : public testing::Test {
 protected:
  void SetUp() override {
    a.start();
    b.start();
    ASSERT_TRUE(a2.says("connected") && b2.says("connected"));
  }

  Arguments second_bridge(const Site& site, const std::string& id) const {
    return bridge_command(LATCHBUS_MQTT, site.bus) + kBoth +
           Arguments{"--id", id, "--broker", other.url()};
  }

  /// Returns when what was on its way from `b` has reached `a`, by either broker.
  void await_echoes() {
    b->put("k/end", "end");
    EXPECT_TRUE(eventually([&] { return retained(other, "k/#") == retained(broker, "k/#"); }));
    EXPECT_TRUE(a.gets("k/end", "end"));
  }

  Broker broker{"set_tcp_nodelay true"};
  Broker other{"set_tcp_nodelay true"};
  Site a{"a", broker.url(), kBoth};
  Site b{"b", broker.url(), kBoth};
  const Service a2{second_bridge(a, "a2")};
  const Service b2{second_bridge(b, "b2")};
};

TEST_F(MqttRing, EachWriteIsOneVersionOnEachBus) {
  constexpr Seq kWrites = 2000;
  Subscriber arrivals = b->subscribe("k/count");
  for (Seq number = 1; number <= kWrites; ++number) {
    ASSERT_EQ(a->put("k/count", std::to_string(number)), number);
    ASSERT_EQ(arrivals.next(kLongWait).value().text(), std::to_string(number));
  }
  await_echoes();
  EXPECT_EQ(a.seq("k/count"), kWrites);
  EXPECT_EQ(b.seq("k/count"), kWrites);
}

TEST_F(MqttRing, NothingComesBackFromABurstOfWritesAndErases) {
  constexpr int kKeys = 300;
  const auto key_of = [](int number) { return "k/" + std::to_string(number); };
  Subscriber writes = a->subscribe("k/#", {.queue_depth = 4096});
  for (const std::string text : {"first", "second"}) {
    for (int number = 0; number < kKeys; ++number) a->put(key_of(number), text);
    ASSERT_TRUE(b.gets(key_of(kKeys / 2), text));
    for (int number = 0; number < kKeys; ++number) a->erase(key_of(number));
  }
  for (int number = 0; number < kKeys; ++number) a->put(key_of(number), "last");
  for (int number = 0; number < kKeys; ++number) ASSERT_TRUE(b.gets(key_of(number), "last"));
  await_echoes();
  int versions = 0;
  while (writes.next(kLongWait).value().key() != "k/end") ++versions;
  EXPECT_EQ(versions, 5 * kKeys);
}

TEST_F(MqttRing, AStockClientsMessageGoesRoundAtMostOnce) {
  constexpr int kKeys = 50;
  const auto key_of = [](int number) { return "k/" + std::to_string(number); };
  Client client(broker);
  for (int number = 0; number < kKeys; ++number) client.publish(key_of(number), "stock", true);
  for (int number = 0; number < kKeys; ++number) {
    ASSERT_TRUE(a.gets(key_of(number), "stock") && b.gets(key_of(number), "stock"));
  }
  await_echoes();
  for (int number = 0; number < kKeys; ++number) {
    EXPECT_LE(a.seq(key_of(number)), 2);
    EXPECT_LE(b.seq(key_of(number)), 2);
  }
}

TEST_F(MqttRing, AStockClientsMessageNeverComesBackToReplaceItsNext) {
  // Once each has the other's keys by the index, they know that they share the broker.
  a->put("k/a", "x");
  b->put("k/b", "x");
  ASSERT_TRUE(a.gets("k/b", "x") && b.gets("k/a", "x"));
  a.start();
  b.start();
  Client spy(broker, "k/switch");
  Client client(broker);
  for (const std::string& text : numbers(1, 300)) client.retain("k/switch", text);
  ASSERT_TRUE(a.gets("k/switch", "300") && b.gets("k/switch", "300"));
  await_echoes();
  EXPECT_EQ(spy.heard().size(), 300);
  EXPECT_TRUE(a.gets("k/switch", "300") && b.gets("k/switch", "300"));
}

TEST(MqttTwoBridges, AWriteThatLandsAfterOneFromTheOtherBridgeIsReplacedOnTheBroker) {
  const Broker broker;
  const Broker other;
  Link link(broker.port());
  Site site("a", link.url(), kBoth);
  const Service second(bridge_command(LATCHBUS_MQTT, site.bus) + kIn +
                       Arguments{"--id", "a2", "--broker", other.url()});
  site.start();
  ASSERT_TRUE(second.says("connected"));
  const auto comes_to_retain = [&](const std::string& line) {
    return eventually([&] { return retained(broker, "k/#") == std::vector{line}; });
  };

  link.set(Link::State::held);
  site->put("k/key", "older");
  ASSERT_TRUE(site.reports({{"unsent", "1"}}));
  // So that it hears of the newer write from its broker before it can send it there.
  site.bridge().child().stop();
  const Properties stamp = {
      {"latchbus-stamp",
       "9000000000000000000-" + tools::hash_text(hash_of(tools::bytes_of("newer")))}};
  Client(broker).publish("k/key", "newer", true, stamp);
  Client(other).publish("k/key", "newer", true, stamp);
  ASSERT_TRUE(site.gets("k/key", "newer"));
  link.set(Link::State::whole);
  ASSERT_TRUE(comes_to_retain("k/key=older"));

  site.bridge().child().resume();
  EXPECT_TRUE(comes_to_retain("k/key=newer"));
}

}  // namespace
}  // namespace latchbus::test
