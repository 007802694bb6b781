// Limits that a broker does not state: the bridge finds them, works within them, and names them.
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>

#include "common/text.hpp"
#include "mqtt/site.hpp"

namespace latchbus::test {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string health_of(Site& site, const std::string& id) {
  return text_of(site->get("latchbus/mqtt/" + id));
}

TEST(MqttHangUps, AKeyOfTooManyLevelsIsFoundAndTheRestGoOn) {
  const Broker broker;
  Site a("a", broker.url(), kOut);
  Site b("b", broker.url(), kIn);
  std::string deep = "k";
  for (int level = 0; level < 210; ++level) deep += "/x";
  b.start();
  for (const std::string& text : numbers(1, 50)) a->put(text == "25" ? deep : "k/" + text, text);
  a.start();
  EXPECT_TRUE(a.bridge().says("closes the connection whenever it gets this message"));
  EXPECT_EQ(a.health("refused"), "1");
  EXPECT_TRUE(b.reports({{"received", "49"}}));

  a->erase(deep);
  a->put("k/after", "x");
  EXPECT_TRUE(b.gets("k/after", "x"));
  ASSERT_TRUE(a.settles({{"refused", "0"}}));
  const std::string connections = a.health("connections");
  a->put(deep, "again");
  a->put("k/end", "x");
  EXPECT_TRUE(b.gets("k/end", "x"));
  EXPECT_TRUE(a.settles({{"connections", connections}, {"refused", "1"}}));

  a->erase(deep);
  ASSERT_TRUE(a.settles({{"refused", "0"}}));
  a.start();
  EXPECT_TRUE(a.settles({{"connections", "1"}, {"refused", "0"}}));
}

TEST(MqttHangUps, AnEraseThatIsRefusedIsKeptIfTheBrokerHasTheKey) {
  const ScratchDirectory files;
  Broker broker("acl_file " + write_file(files.path() / "acl", "topic readwrite #\n"));
  Site a("a", broker.url(), kOut);
  a->put("k/one", "x");
  a.start();
  write_file(files.path() / "acl", "topic readwrite latchbus/#\n");
  kill(broker.child().pid(), SIGHUP);
  ASSERT_TRUE(eventually([&] { return broker.log().find("Reloading") != std::string::npos; }));
  a->erase("k/one");
  EXPECT_TRUE(a.reports({{"refused", "1"}}));
}

TEST(MqttHangUps, AValueThatIsTooLargeIsFoundAndASmallerOneStillGoes) {
  const Broker broker;
  const Link link(broker.port(), [](std::string& packet) { return packet.size() < 5000; });
  Site a("a", link.url(), kOut);
  Site b("b", broker.url(), kIn);
  a->put("k/large", std::string(6000, 'x'));
  a->put("k/small", "x");
  a.start();
  b.start();
  EXPECT_TRUE(a.bridge().says("cannot send \"k/large\""));
  EXPECT_EQ(text_of(b->get("k/small")), "x");
  a->put("k/large", "smaller");
  EXPECT_TRUE(b.gets("k/large", "smaller"));
}

TEST(MqttHangUps, ABrokerThatHangsUpOnEverythingMakesNothingBeSetAside) {
  const Broker broker;
  std::atomic<bool> is_sick = true;
  const Link link(broker.port(),
                  [&](std::string& packet) { return !is_sick || (packet[0] & 0xF0) != 0x30; });
  Shop shop("a", link.url(), kSendOrders + kOut);
  Client spy(broker, "orders/#");
  shop.order_up_to(1);
  EXPECT_TRUE(shop.launch().says("cannot send message 1"));
  is_sick = false;
  shop->put("k/other", "x");
  EXPECT_TRUE(shop.reports({{"sent", "1"}, {"streamed", "1"}, {"set_aside", "0"}}));
  EXPECT_THAT(spy.lines(), testing::ElementsAre("orders/1=1"));
}

/// As AWS IoT Core documents: at most 8 filters a SUBSCRIBE, and nothing retained for a wildcard.
bool subscribe_strictly(std::string& packet) {
  constexpr char kSubscribe = '\x82';
  constexpr char kSendNoRetained = 0x20;
  if (packet[0] != kSubscribe) return true;
  std::size_t at = 1;
  read_length(packet, at);
  at += 2;
  const std::size_t properties = read_length(packet, at).value();
  int filters = 0;
  for (at += properties; at < packet.size(); ++at, ++filters) {
    const auto byte = [&](std::size_t place) {
      return std::size_t{static_cast<unsigned char>(packet[place])};
    };
    const std::string filter = packet.substr(at + 2, byte(at) << 8 | byte(at + 1));
    at += 2 + filter.size();
    if (filter.find_first_of("+#") != std::string::npos) packet[at] |= kSendNoRetained;
  }
  return filters <= 8;
}

class MqttStrictBroker : public testing::TestWithParam<bool> {};

TEST_P(MqttStrictBroker, ALateJoinerGetsEveryKeyAndEraseAndTheLimitIsNamed) {
  const Broker broker;
  const Link first(broker.port(), subscribe_strictly);
  const Link second(broker.port(), subscribe_strictly);
  Site a("a", first.url(), kOut);
  Site b("b", second.url(), kBoth);
  b->put("k/21", "old");
  for (const std::string& text : numbers(1, 21)) a->put("k/" + text, text);
  a.start();
  a->erase("k/21");
  ASSERT_TRUE(a.settles({{"sent", "22"}}));
  if (GetParam()) a.kill();

  b.start();
  for (const std::string& text : numbers(1, 20)) EXPECT_EQ(text_of(b->get("k/" + text)), text);
  EXPECT_FALSE(b->get("k/21"));
  EXPECT_TRUE(b.settles({{"missing", "0"}, {"truncated", "true"}, {"connections", "1"}}));
  EXPECT_TRUE(b.bridge().says("no retained messages for a wildcard"));
  EXPECT_THAT(health_of(b, "b"), HasSubstr("no retained messages for a wildcard"));
}

INSTANTIATE_TEST_SUITE_P(WriterIsAway, MqttStrictBroker, testing::Bool());

TEST(MqttNoRetain, ALateJoinerCatchesUpFromAnyBridgeThatIsRunning) {
  const Broker broker("retain_available false");
  Site writer("writer", broker.url(), kBoth);
  Site witness("witness", broker.url(), kBoth);
  Site late("late", broker.url(), kBoth);
  late->put("k/erased", "old");
  witness.start();
  for (const std::string& text : numbers(1, 1000)) writer->put("k/" + text, text);
  writer->put("k/erased", "x");
  writer.start();
  writer->erase("k/erased");
  ASSERT_TRUE(witness.settles({{"received", "1002"}}));
  writer.kill();
  late.start();
  for (const std::string& text : numbers(1, 1000)) ASSERT_TRUE(late.gets("k/" + text, text));
  EXPECT_TRUE(late.gets("k/erased", kNone));
  EXPECT_TRUE(late.settles({{"missing", "0"}}));
}

TEST(MqttOldBroker, ThatItSpeaksOnlyAnOlderProtocolIsNamedInTheLogAndInHealth) {
  const Port port;
  listen(port.socket(), 1);
  Site site("a", port.url(), kOut);
  site.launch();
  const int client = accept4(port.socket(), nullptr, nullptr, SOCK_CLOEXEC);
  std::array<char, 256> connect{};
  ASSERT_GT(read(client, connect.data(), connect.size()), 0);
  // The CONNACK of 3.1.1 for "unacceptable protocol version".
  ASSERT_EQ(write(client, "\x20\x02\x00\x01", 4), 4);
  close(client);
  EXPECT_TRUE(site.bridge().ends(2, "only MQTT 3.1.1"));
  EXPECT_EQ(site.health("state"), "failed");
  EXPECT_THAT(health_of(site, "a"), testing::ContainsRegex("limits.*only MQTT 3.1.1"));
}

TEST(MqttFailOver, TheNextBrokerIsTriedAndIsGivenEverything) {
  Broker first;
  const Broker second;
  const Arguments spare = {"--broker", second.url()};
  Shop near("near", first.url(), spare + kBoth + kSendOrders, {.until_acknowledged = true});
  Shop far("far", first.url(), spare + kBoth + kTakeOrders);
  far.start();
  near.start();
  ASSERT_TRUE(near.comes_to_know("far"));
  near->put("k/before", "x");
  near.order_up_to(1000);
  first.child().kill();
  near.order_up_to(2000);
  far->put("k/after", "y");
  EXPECT_TRUE(far.gets_orders(numbers(1, 2000)));
  EXPECT_TRUE(far.gets("k/before", "x") && near.gets("k/after", "y"));
  EXPECT_TRUE(near.settles({{"broker", second.url()}}));
}

TEST(MqttIndex, HoldsNothingByWhichAValueCouldBeGuessed) {
  const Broker broker;
  Client spy(broker, "latchbus/#");
  Site site("a", broker.url(), kOut + Arguments{"--prefix", "private"});
  site->put("k/pin", "4711");
  site.start();
  const std::string all = tools::joined(spy.lines(), "\n");
  EXPECT_THAT(all, HasSubstr("private/k/pin"));
  EXPECT_THAT(all, Not(HasSubstr(tools::hash_text(site->get("k/pin")->hash()))));
}

TEST(MqttHealth, CountsTheVersionsThatWereConflated) {
  const Broker broker;
  Site site("a", broker.url(), kOut);
  site->put("k/fast", "0");
  site.start();
  site.bridge().child().stop();
  for (const std::string& text : numbers(1, 100)) site->put("k/fast", text);
  site.bridge().child().resume();
  EXPECT_TRUE(site.settles({{"sent", "2"}, {"conflated", "99"}}));

  Service metrics({"LATCHBUS_DIR=" + site.bus.options().directory.string(), LATCHBUS_CLI, "--bus",
                   ScratchBus::kName, "info", "--prometheus"});
  const std::string labels = R"({bus="test",kind="mqtt",bridge="a"} )";
  EXPECT_TRUE(metrics.ends(0, "latchbus_bridge_conflated_total" + labels + "99\n"));
  EXPECT_THAT(metrics.output(), HasSubstr("latchbus_bridge_connected" + labels + "1\n"));
}

}  // namespace
}  // namespace latchbus::test
