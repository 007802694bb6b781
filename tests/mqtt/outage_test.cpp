// What the bridge makes good afterwards: cut links, restarts, its own death, and dropped messages.
#include <csignal>
#include <fstream>

#include "common/text.hpp"
#include "mqtt/site.hpp"
#include "support/torture.hpp"

namespace latchbus::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string numbered(int number) { return "k/" + std::to_string(number); }

std::size_t count_of(Site& site) {
  const Listing listing = site->list("k/#");
  return static_cast<std::size_t>(std::distance(listing.begin(), listing.end()));
}

/// Two sites with the same keys. The link of the second can be cut.
class MqttOutage : public testing::Test {
 protected:
  MqttOutage() {
    for (const char* key : {"k/same", "k/one", "k/two", "k/three"}) a->put(key, "old");
    a.start();
    b.start();
  }

  void cut() {
    link.set(Link::State::cut);
    ASSERT_TRUE(b.reports({{"state", "connecting"}}));
  }
  void mend() {
    link.set(Link::State::whole);
    ASSERT_TRUE(b.settles({{"connections", "2"}}));
  }

  Broker broker;
  Link link{broker.port()};
  Site a{"a", broker.url(), kBoth};
  Site b{"b", link.url(), kBoth};
};

TEST_F(MqttOutage, WritesAndErasesCrossBothWaysAfterACutAndTheRestGetNoVersion) {
  Client spy(broker, "k/same");
  cut();
  a->erase("k/one");
  a->put("k/new/a", "from a");
  b->erase("k/two");
  b->put("k/new/b", "from b");
  b->put("k/three", "old");
  ASSERT_TRUE(a.settles({{"sent", "6"}}));
  mend();

  EXPECT_FALSE(b->get("k/one"));
  EXPECT_EQ(text_of(b->get("k/new/a")), "from a");
  EXPECT_TRUE(a.gets("k/two", kNone));
  b->put("k/end", "end");
  ASSERT_TRUE(a.gets("k/end", "end"));
  EXPECT_EQ(text_of(a->get("k/new/b")), "from b");
  EXPECT_EQ(a.seq("k/three"), 1);
  EXPECT_EQ(a.seq("k/same"), 1);
  EXPECT_EQ(b.seq("k/same"), 1);
  EXPECT_THAT(spy.lines(), ElementsAre("k/same=old"));
}

TEST_F(MqttOutage, TheLaterWriteWinsWhicheverSideMadeItAndAnEraseIsAWrite) {
  cut();
  b->put("k/one", "early");
  a->put("k/one", "late");
  a->put("k/two", "early");
  b->put("k/two", "late");
  b->put("k/three", "early");
  a->erase("k/three");
  a->put("k/same", "early");
  b->erase("k/same");
  ASSERT_TRUE(a.settles({{"sent", "8"}}));
  mend();
  for (Site* site : {&a, &b}) {
    EXPECT_TRUE(site->gets("k/one", "late"));
    EXPECT_TRUE(site->gets("k/two", "late"));
    EXPECT_TRUE(site->gets("k/three", kNone));
    EXPECT_TRUE(site->gets("k/same", kNone));
  }
  EXPECT_THAT(retained(broker, "k/#"), ElementsAre("k/one=late", "k/two=late"));
  EXPECT_EQ(a.seq("k/one"), 2) << "the loser was never seen there";
}

TEST_F(MqttOutage, AWriteBeatsWhatItReplacedEvenFromAClockFarAhead) {
  const std::string stamp =
      "9000000000000000000-" + tools::hash_text(hash_of(tools::bytes_of("x")));
  Client(broker).publish("k/one", "x", true, {{"latchbus-stamp", stamp}});
  ASSERT_TRUE(a.gets("k/one", "x") && b.gets("k/one", "x"));
  b->put("k/one", "after");
  EXPECT_TRUE(a.gets("k/one", "after"));
}

TEST_F(MqttOutage, AnOlderMessageThatLandsLastIsReplacedOnTheBroker) {
  Client client(broker, "k/one");
  const Heard old = client.heard().at(0);
  a->put("k/one", "new");
  ASSERT_TRUE(b.gets("k/one", "new"));
  a.kill();
  client.publish(old.topic, old.payload, true, old.properties);
  EXPECT_TRUE(eventually([&] { return retained(broker, "k/one").at(0) == "k/one=new"; }));
  EXPECT_EQ(b.seq("k/one"), 2);
}

TEST_F(MqttOutage, AStockClientWinsUnlessALocalWriteIsStillToBeSent) {
  Client client(broker);
  client.retain("k/switch", "on");
  client.publish("k/switch", "not retained");
  ASSERT_TRUE(b.gets("k/switch", "not retained"));
  cut();
  b->put("k/one", "ours");
  client.retain("k/one", "theirs");
  client.retain("k/two", "theirs");
  client.retain("k/three", "");
  ASSERT_TRUE(a.settles({{"received", "5"}}));
  mend();
  EXPECT_TRUE(a.gets("k/one", "ours"));
  EXPECT_EQ(text_of(b->get("k/two")), "theirs");
  EXPECT_FALSE(b->get("k/three")) << "the bridge that heard of it left a tombstone";
  EXPECT_EQ(b.seq("k/switch"), 2);
}

TEST_F(MqttOutage, AMissingRetainedMessageIsReportedAndErasesNothing) {
  a.kill();
  cut();
  Client(broker, "", "b").heard();  // This ends the session that would tell it.
  Client(broker).retain("k/one", "");
  Site fresh("fresh", broker.url(), kIn);
  fresh.start();
  EXPECT_EQ(fresh.health("missing"), "1");
  EXPECT_THAT(fresh.health("last_error"), HasSubstr("k/one"));

  mend();
  EXPECT_EQ(text_of(b->get("k/one")), "old");
  EXPECT_EQ(b.health("sessions_lost"), "1");
  EXPECT_TRUE(fresh.gets("k/one", "old")) << "it asks the other bridges";
  EXPECT_TRUE(fresh.settles({{"missing", "0"}}));
}

TEST_F(MqttOutage, AKilledBridgeSendsWhatHappenedMeanwhileAndNothingElse) {
  Client spy(broker, "k/#");
  a.kill();
  b.kill();
  a->put("k/one", "new");
  a->erase("k/two");
  b->erase("k/three");
  a.start();
  EXPECT_EQ(a.health("sent"), "2");
  a.kill();  // Its tombstone must do without it.
  b.start();
  EXPECT_EQ(b.health("sent"), "1");
  EXPECT_EQ(text_of(b->get("k/one")), "new");
  EXPECT_FALSE(b->get("k/two"));
  a.start();
  EXPECT_FALSE(a->get("k/three"));
  EXPECT_EQ(a.seq("k/same") + b.seq("k/same"), 2);
  EXPECT_EQ(spy.lines().size(), 4 + 3);
}

TEST_F(MqttOutage, AnEraseMadeWhileNoBridgeRanCompetesByItsOwnTime) {
  b.kill();
  b->erase("k/two");
  a->put("k/one", "new");
  a->put("k/two", "new");
  ASSERT_TRUE(a.settles({{"sent", "6"}}));
  b->erase("k/one");
  b.start();
  EXPECT_TRUE(a.gets("k/one", kNone));
  EXPECT_FALSE(b->get("k/one"));
  EXPECT_EQ(text_of(b->get("k/two")), "new");
}

TEST_F(MqttOutage, AKeyThatCameAndWentUnseenStillErasesAnEarlierWriteElsewhere) {
  b.kill();
  a->put("k/brief", "earlier");
  ASSERT_TRUE(a.settles({{"sent", "5"}}));
  b->put("k/brief", "later");
  b->erase("k/brief");
  b.start();
  EXPECT_FALSE(b->get("k/brief"));
  EXPECT_TRUE(a.gets("k/brief", kNone));
}

TEST_F(MqttOutage, AWriteThatWasInFlightIsSentAgain) {
  link.set(Link::State::silent);
  b->put("k/one", "in flight");
  ASSERT_TRUE(b.reports({{"unsent", "1"}}));
  cut();
  mend();
  EXPECT_TRUE(a.gets("k/one", "in flight"));
}

TEST_F(MqttOutage, ABusThatIsMadeAnewIsFilledAndErasesNothingElsewhere) {
  a.bus.skip_final_check();
  Bus::remove(ScratchBus::kName, a.bus.options());
  EXPECT_TRUE(a.bridge().ends(2, "removed"));
  EXPECT_TRUE(std::filesystem::is_empty(a.bus.options().directory));
  *a.bus = a.bus.open();
  a.start();
  EXPECT_EQ(count_of(a), 4);
  EXPECT_EQ(count_of(b), 4);
  EXPECT_EQ(a.health("sent"), "0");
}

TEST_F(MqttOutage, ABrokerThatLostEverythingIsRefilledTombstonesIncluded) {
  cut();
  a->erase("k/one");
  ASSERT_TRUE(a.settles({{"sent", "5"}}));
  broker.stop();
  broker.start();
  ASSERT_TRUE(a.settles({{"connections", "2"}}));
  mend();
  EXPECT_FALSE(b->get("k/one"));
  EXPECT_THAT(retained(broker, "k/#"), ElementsAre("k/same=old", "k/three=old", "k/two=old"));
  EXPECT_EQ(a.seq("k/same") + b.seq("k/same"), 2);
}

TEST_F(MqttOutage, ASurvivorRestoresTheKeysOfABridgeThatHasGone) {
  a.kill();
  broker.stop();
  broker.start();
  ASSERT_TRUE(b.settles({{"connections", "2"}}));
  EXPECT_EQ(retained(broker, "k/#").size(), 4);
}

TEST_F(MqttOutage, ABridgeThatIsToldToStopFirstSendsWhatItHas) {
  a.bridge().child().stop();
  a->erase("k/one");
  kill(a.bridge().child().pid(), SIGTERM);
  cut();
  a.bridge().child().resume();
  EXPECT_TRUE(a.bridge().ends(0));
  EXPECT_EQ(a.health("state"), "stopped");
  mend();
  EXPECT_FALSE(b->get("k/one"));
}

TEST(MqttRestart, OnlyWhatTheBrokersSavedStateLacksIsSentAgain) {
  const ScratchDirectory saved;
  const std::string settings =
      "persistence true\npersistence_location " + saved.path().string() + "/";
  Broker broker(settings);
  Site site("a", broker.url(), kOut);
  site->put("k/one", "1");
  site->put("k/two", "1");
  site.start();
  broker.stop();
  broker.start(settings);
  ASSERT_TRUE(site.settles({{"connections", "2"}}));
  EXPECT_EQ(site.health("sent"), "2");

  site->put("k/two", "2");
  ASSERT_TRUE(site.settles({{"sent", "3"}}));
  broker.child().kill();
  broker.start(settings);
  ASSERT_TRUE(site.settles({{"connections", "3"}}));
  EXPECT_EQ(site.health("sent"), "4");
  EXPECT_THAT(retained(broker, "k/#"), ElementsAre("k/one=1", "k/two=2"));
}

TEST(MqttRestart, AStoredValueDoesNotPassForNewAfterAReboot) {
  const ScratchDirectory store;
  Broker broker;
  Site a("a", broker.url(), kBoth, {.store_dir = store.path()});
  Site b("b", broker.url(), kBoth);
  a->persist("k/#");
  a->put("k/same", "old");
  a->put("k/changed", "old");
  a.start();
  b.start();
  a.kill();
  Bus::remove(ScratchBus::kName, a.bus.options());
  b->put("k/changed", "new");
  ASSERT_TRUE(b.settles({{"sent", "1"}}));

  *a.bus = a.bus.open();
  ASSERT_EQ(text_of(a->get("k/changed")), "old");
  a.start();
  EXPECT_EQ(text_of(a->get("k/changed")), "new");
  a->put("k/end", "end");
  ASSERT_TRUE(b.gets("k/end", "end"));
  EXPECT_EQ(b.seq("k/same"), 1);
}

TEST(MqttRestart, ASilentLinkIsGivenUpAfterTheKeepAlive) {
  if (!is_torture()) GTEST_SKIP() << "it waits for ten seconds";
  Broker broker;
  Link link(broker.port());
  Site site("a", link.url(), kIn + Arguments{"--keep-alive", "5"});
  site.start();
  link.set(Link::State::silent);
  Client(broker).retain("k/one", "unheard");
  EXPECT_TRUE(site.bridge().says("the broker does not answer"));
  link.set(Link::State::cut);
  link.set(Link::State::whole);
  EXPECT_TRUE(site.gets("k/one", "unheard"));
}

TEST(MqttRestart, AShorterKeepAliveThatTheBrokerStatesIsKept) {
  if (!is_torture()) GTEST_SKIP() << "it waits for ten seconds";
  Broker broker("max_keepalive 10\nlog_type all");
  Site site("a", broker.url(), kOut + Arguments{"--keep-alive", "600"});
  site.start();
  EXPECT_TRUE(eventually([&] { return broker.log().find("PINGREQ from a") != std::string::npos; }));
  EXPECT_EQ(site.health("connections"), "1");
}

std::size_t private_kib_of(Service& service) {
  std::ifstream status("/proc/" + std::to_string(service.child().pid()) + "/status");
  std::string word;
  while (status >> word && word != "RssAnon:") {
  }
  std::size_t kib = 0;
  status >> kib;
  return kib;
}

TEST(MqttBounds, AStalledBrokerNeitherHoldsBackAPublisherNorFillsMemory) {
  Broker broker;
  Site site("a", broker.url(), kOut + Arguments{"--tombstones", "100"});
  site.start();
  const std::size_t before_kib = private_kib_of(site.bridge());
  ASSERT_GT(before_kib, 0);
  broker.child().stop();

  // With no time to wait, it would throw at once if the bridge's queue were full.
  Publisher<> fast = site->publisher("k/fast", {.backpressure = true, .backpressure_timeout = {}});
  const std::string filler(1000, 'x');
  for (int number = 0; number < 200'000; ++number) fast.publish(filler);
  fast.publish("last");
  // Keys that come and go, each of which the bridge is made to see.
  for (int batch = 0; batch < 5; ++batch) {
    for (int number = 0; number < 1000; ++number) site->put(numbered(batch * 1000 + number), "x");
    ASSERT_TRUE(eventually([&] { return std::stoi(site.health("unsent")) > 1000; }));
    for (int number = 0; number < 1000; ++number) site->erase(numbered(batch * 1000 + number));
    ASSERT_TRUE(eventually([&] { return std::stoi(site.health("unsent")) < 150; }));
  }
  EXPECT_LT(private_kib_of(site.bridge()), before_kib + 8 * 1024);

  broker.child().resume();
  ASSERT_TRUE(site.settles());
  EXPECT_THAT(retained(broker, "k/#"), ElementsAre("k/fast=last"));
  EXPECT_LT(std::stoi(site.health("sent")), 200);
}

TEST(MqttBounds, TheIndexStaysSmallUnderChurn) {
  Broker broker("set_tcp_nodelay true");
  Site site("a", broker.url(), kOut + Arguments{"--tombstones", "3", "--index-interval", "0"});
  site.start();
  Client spy(broker, "k/#");
  for (int number = 0; number < 80; ++number) {
    site->put(numbered(number), "x");
    ASSERT_TRUE(eventually([&] { return std::ssize(spy.heard()) == number + 1; }));
  }
  ASSERT_TRUE(site.settles({{"sent", "80"}}));
  EXPECT_LE(retained(broker, "latchbus/index/a/+").size(), 20);

  for (int number = 1; number < 80; ++number) site->erase(numbered(number));
  ASSERT_TRUE(site.settles({{"sent", "159"}}));
  Site fresh("fresh", broker.url(), kIn);
  fresh.start();
  EXPECT_EQ(count_of(fresh), 1);
  EXPECT_EQ(fresh.health("missing"), "0");
}

TEST(MqttBounds, KeysThatAreConsumedHereDoNotFillTheStampTable) {
  Broker broker;
  Site site("a", broker.url(), kIn + Arguments{"--tombstones", "5"});
  site.start();
  Client client(broker);
  for (int number = 0; number < 100; ++number) {
    client.publish(numbered(number), "job");
    ASSERT_TRUE(eventually([&] { return site->erase(numbered(number)); }));
  }
  const std::filesystem::path inside = site->stats().directory;
  const Bus stamps = Bus::open(Bus::names(inside).at(0), {.directory = inside});
  EXPECT_TRUE(eventually([&] { return std::ranges::distance(stamps.list("k/#")) == 5; }));
}

TEST(MqttRestart, AKeyThatIsOnlySentOutranksItsPastAfterTheClockIsSetBack) {
  Broker broker;
  // What the bridge left on the broker before a reboot, when its clock was far ahead.
  const std::string stamp =
      "9000000000000000000-" + tools::hash_text(hash_of(tools::bytes_of("x")));
  Client past(broker);
  past.publish("k/one", "x", true, {{"latchbus-origin", "a"}, {"latchbus-stamp", stamp}});
  past.retain("latchbus/index/a/1", R"({"k/one":")" + stamp + R"("})");
  past.retain("latchbus/index/a",
              R"({"format":1,"epoch":1,"pages":[[1,1]],"retired":[],"filters":["k/#"]})");
  Site a("a", broker.url(), kOut);
  Site b("b", broker.url(), kIn);
  b.start();
  ASSERT_TRUE(b.gets("k/one", "x"));
  a->put("k/one", "today");
  a.start();
  EXPECT_TRUE(b.gets("k/one", "today"));
}

/// Values so large that the sockets' buffers soon fill, and a queue so short that Mosquitto then
/// drops the rest.
class MqttOverflow : public testing::Test {
 protected:
  static constexpr int kKeys = 1500;

  void fill(char letter) {
    for (int number = 0; number < kKeys; ++number) a->put(numbered(number), value_of(letter));
  }
  static std::string value_of(char letter) { return std::string(16 * kKiB, letter); }
  bool b_has_all(char letter) {
    const Listing listing = b->list("k/#");
    const auto is_right = [&](const Value& value) { return value.text() == value_of(letter); };
    return std::count_if(listing.begin(), listing.end(), is_right) == kKeys;
  }

  Broker broker{"max_queued_messages 600\nmax_inflight_bytes 100000"};
  Site a{"a", broker.url(), kOut};
  Link link{broker.port()};
  Site b{"b", link.url(), kIn};
};

TEST_F(MqttOverflow, RetainedMessagesThatWereDroppedAreReportedAndFetched) {
  fill('a');
  a.start();
  a.kill();
  link.set(Link::State::choked);
  b.launch();
  ASSERT_TRUE(eventually([&] { return broker.log().find("being dropped") != std::string::npos; }));
  link.set(Link::State::whole);
  ASSERT_TRUE(b.settles());
  EXPECT_TRUE(b.bridge().says("dropped some of the retained messages"));
  EXPECT_EQ(b.health("truncated"), "true");
  EXPECT_EQ(b.health("missing"), "0");
  EXPECT_TRUE(b_has_all('a'));
}

TEST_F(MqttOverflow, LiveMessagesThatWereDroppedAreFetched) {
  a.start();
  b.start();
  link.set(Link::State::choked);
  fill('b');
  ASSERT_TRUE(a.settles({{"sent", std::to_string(kKeys)}}));
  ASSERT_THAT(broker.log(), HasSubstr("being dropped"));
  link.set(Link::State::whole);
  EXPECT_TRUE(eventually([&] { return b_has_all('b'); }));
  EXPECT_EQ(b.health("connections"), "1");
}

}  // namespace
}  // namespace latchbus::test
