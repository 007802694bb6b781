// What crosses the bridge while all is well: values, types and erases, and each of them only once.
#include <list>
#include <random>

#include "mqtt/site.hpp"
#include "support/torture.hpp"

namespace latchbus::test {
namespace {

using namespace std::string_literals;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

class MqttValues : public testing::Test {
 protected:
  Broker broker;
};

TEST_F(MqttValues, KeysAreRetainedTopicsUnderThePrefixAndAnEraseClearsOne) {
  Site site("a", broker.url(), {"--prefix", "plant/1", "--out", "arm/+", "--out", "mode"});
  site->put("mode", "auto");
  site->put("private", "stays");
  site.start();
  site->put("arm/pose", "home");
  ASSERT_TRUE(site.settles({{"sent", "2"}}));
  EXPECT_THAT(retained(broker, "plant/#"),
              ElementsAre("plant/1/arm/pose=home", "plant/1/mode=auto"));

  site->erase("mode");
  ASSERT_TRUE(site.settles({{"sent", "3"}}));
  EXPECT_THAT(retained(broker, "plant/#"), ElementsAre("plant/1/arm/pose=home"));
}

TEST_F(MqttValues, MosquittosOwnProgramsReadAndWriteOrdinaryPayloads) {
  Site site("a", broker.url(), kBoth);
  site->put("k/out", "from the bus");
  site.start();
  Service sub(broker.command("mosquitto_sub") + Arguments{"-t", "k/out", "-C", "1"});
  EXPECT_TRUE(sub.ends(0));
  EXPECT_EQ(sub.output(), "from the bus\n");

  const Arguments pub = broker.command("mosquitto_pub") + Arguments{"-r", "-t", "k/in"};
  EXPECT_TRUE(Service(pub + Arguments{"-m", "21.5"}).ends(0));
  EXPECT_TRUE(site.gets("k/in", "21.5"));
  EXPECT_TRUE(Service(pub + Arguments{"-n"}).ends(0));
  EXPECT_TRUE(site.gets("k/in", kNone));
}

TEST_F(MqttValues, EachLiveMessageIsOneVersionHoweverManyPatternsTakeIt) {
  Site site("a", broker.url(), {"--in", "k/#", "--in", "+/door", "--in", "k/door"});
  site.start();
  Client client(broker);
  client.publish("k/door", "ring");
  client.publish("k/door", "ring");
  client.retain("k/door", "ring");
  client.publish("k/door", "");
  EXPECT_TRUE(site.gets("k/door", ""));
  client.publish("k/end", "end");
  ASSERT_TRUE(site.gets("k/end", "end"));
  EXPECT_EQ(site.seq("k/door"), 4);
}

TEST_F(MqttValues, EachDirectionCarriesOnlyItsOwnPatterns) {
  Site site("a", broker.url(), {"--out", "up/#", "--in", "down/#"});
  Client client(broker);
  client.retain("down/default", "the broker's");
  site->put("down/default", "newer, but only ours");
  site.start();
  EXPECT_EQ(text_of(site->get("down/default")), "the broker's");

  client.retain("up/theirs", "x");
  site->put("down/ours", "x");
  site->put("up/end", "end");
  client.retain("down/end", "end");
  ASSERT_TRUE(site.settles({{"sent", "1"}, {"received", "2"}}));
  EXPECT_FALSE(site->get("up/theirs"));
  EXPECT_THAT(retained(broker, "down/ours"), IsEmpty());
}

TEST_F(MqttValues, AnEmptyValueIsNeitherAnEraseNorANulByte) {
  Site a("a", broker.url(), kOut);
  a->put("k/empty", "");
  a->put("k/nul", "\0"s);
  a->put("k/large", patterned(3 * kMiB, 1));
  a.start();
  Site b("b", broker.url(), kIn);
  b.start();
  EXPECT_EQ(text_of(b->get("k/empty")), "");
  EXPECT_EQ(text_of(b->get("k/nul")), "\0"s);
  EXPECT_TRUE(b.gets("k/large", patterned(3 * kMiB, 1)));

  const Heard empty = Client(broker, "k/empty").heard().at(0);
  EXPECT_EQ(empty.payload, "\0"s);
  EXPECT_THAT(empty.properties, Contains(Pair("latchbus-kind", "empty")));
  EXPECT_THAT(empty.properties, Contains(Pair("latchbus-origin", "a")));
  a->erase("k/empty");
  EXPECT_TRUE(b.gets("k/empty", kNone));
}

TEST_F(MqttValues, TypesTravelWithValuesAndAKeyCanChangeItsType) {
  Site a("a", broker.url(), kBoth);
  Site b("b", broker.url(), kBoth);
  a->publisher<Pose>("k/pose").publish({1, 2, "map"});
  a.start();
  b.start();
  const Value pose = b->get("k/pose").value();
  EXPECT_EQ(b->schema(pose), schema_of<Pose>());
  EXPECT_EQ(pose.as<Pose>().y, 2);

  a.bridge().child().stop();  // So that the erase is conflated away.
  a->erase("k/pose");
  a->put("k/pose", "text now");
  a.bridge().child().resume();
  EXPECT_TRUE(b.gets("k/pose", "text now"));
}

TEST_F(MqttValues, ATypeKeepsItsEnumeratorsAndDimensions) {
  Site a("a", broker.url(), kOut);
  Site b("b", broker.url(), kIn);
  a->publisher<Drive>("k/drive").publish({Gear::high, {"left", "right"}});
  a.start();
  b.start();
  ASSERT_NE(schema_of<Drive>(), without_details(schema_of<Drive>()));
  EXPECT_EQ(b->schema(b->get("k/drive").value()), schema_of<Drive>());
}

TEST_F(MqttValues, ATypeTooLongToSendGoesByName) {
  Schema wide{"Wide", FieldKind::structure, 0, 2000, 1, {}};
  for (std::size_t at = 0; at < wide.size; ++at) {
    wide.fields.push_back({"field" + std::to_string(at), FieldKind::boolean, at, 1, 1, {}});
  }
  Site a("a", broker.url(), kBoth);
  Site b("b", broker.url(), kBoth);
  a->put_as("k/wide", wide, std::vector<std::byte>(wide.size));
  a.start();
  b.start();
  EXPECT_TRUE(same_type(b->schema(b->get("k/wide").value()).value(), wide));
}

TEST_F(MqttValues, AKeyThatAPublisherHoldsToAnotherTypeKeepsItsValue) {
  Site a("a", broker.url(), kBoth);
  Site b("b", broker.url(), kBoth);
  Publisher<Pose> pose = b->publisher<Pose>("k/pose");
  pose.publish({1, 2, "map"});
  b.start();
  a->put("k/pose", "text");
  a.start();
  EXPECT_TRUE(b.bridge().says("cannot take \"k/pose\""));
  ASSERT_TRUE(b.settles({{"sent", "1"}}));
  EXPECT_TRUE(eventually([&] { return b->get("k/pose") && b->get("k/pose")->as<Pose>().y == 2; }));
  EXPECT_EQ(text_of(a->get("k/pose")), "text");
}

TEST_F(MqttValues, JsonIsForStockClientsAndBridgesStillGetTheExactBytes) {
  Site a("a", broker.url(), kBoth + Arguments{"--json"});
  Site b("b", broker.url(), kIn);
  a->publisher<Pose>("k/pose").publish({1.5, -2, "map\0end"});
  a.start();
  b.start();
  EXPECT_THAT(retained(broker, "k/#"), ElementsAre(R"(k/pose={"x":1.5,"y":-2,"frame":"map"})"));
  EXPECT_EQ(text_of(b->get("k/pose")), text_of(a->get("k/pose")));

  Client client(broker);
  // It has the struct's size.
  client.retain("k/pose", R"({"x": "not a number!!!"})");
  EXPECT_TRUE(a.bridge().says("the key holds latchbus::test::Pose"));
  EXPECT_EQ(a.seq("k/pose"), 1);
  client.retain("k/pose", R"({"x": 7, "y": 8, "frame": "odom"})");
  EXPECT_TRUE(eventually([&] { return a->get("k/pose")->as<Pose>().y == 8; }));
  EXPECT_EQ(a->schema(*a->get("k/pose")), schema_of<Pose>());
}

TEST_F(MqttValues, NumbersAreJsonTooAndTheirTextIsNeverTakenForTheirBytes) {
  Site site("a", broker.url(), kBoth + Arguments{"--json"});
  site->publisher<int>("k/count").publish(7);
  site->publisher<bool>("k/on").publish(true);
  site->publisher<double>("k/speed").publish(21.5);
  site.start();
  EXPECT_THAT(retained(broker, "k/#"), ElementsAre("k/count=7", "k/on=true", "k/speed=21.5"));

  // Each of these has its type's size.
  Client client(broker);
  client.publish("k/count", "12.5");
  EXPECT_TRUE(site.bridge().says("\"12.5\" is not a whole number"));
  client.publish("k/on", "2");
  EXPECT_TRUE(site.bridge().says("is not true or false"));
  client.publish("k/count", "none");
  EXPECT_TRUE(site.reports({{"rejected", "3"}}));
  EXPECT_EQ(site.seq("k/count") + site.seq("k/on"), 2);
  client.publish("k/speed", "12345.75");
  EXPECT_TRUE(eventually([&] { return site->get("k/speed")->as<double>() == 12345.75; }));
  client.publish("k/count", "1234");
  EXPECT_TRUE(eventually([&] { return site->get("k/count")->as<int>() == 1234; }));
  client.publish("k/count", "1\0\0\0"s);
  EXPECT_TRUE(eventually([&] { return site->get("k/count")->as<int>() == '1'; }));
}

TEST_F(MqttValues, MalformedMessagesAreReportedAndChangeNothing) {
  Site site("a", broker.url(), {"--prefix", "p", "--in", "#"});
  site->put("k", "kept");
  site.start();
  Client client(broker);
  const auto is_refused = [&](const Properties& properties, const std::string& words) {
    client.publish("p/k", "bad", false, properties);
    return site.bridge().says(words);
  };
  EXPECT_TRUE(is_refused({{"latchbus-stamp", "soon"}}, "latchbus-stamp is malformed"));
  EXPECT_TRUE(is_refused({{"latchbus-stamp", "1-0000000000000001"}}, "do not match its stamp"));
  EXPECT_TRUE(is_refused({{"latchbus-kind", "new"}}, "latchbus-kind is unknown"));
  EXPECT_TRUE(is_refused({{"latchbus-type", "{"}}, "latchbus-type is malformed"));
  EXPECT_TRUE(is_refused({{"latchbus-type", R"({"name":"n","kind":"int","size":8})"}}, "the size"));
  client.publish("p/$k", "x");
  EXPECT_TRUE(site.bridge().says("a leading '$'"));
  client.publish("p/" + std::string(2000, 'k'), "x");
  EXPECT_TRUE(site.bridge().says("the limit of 1024 bytes"));
  EXPECT_TRUE(is_refused({{"latchbus-position", "1-1-1"}}, "does not name a sender"));
  EXPECT_TRUE(
      is_refused({{"latchbus-position", "1-1"}, {"latchbus-origin", "b"}, {"latchbus-stream", "s"}},
                 "is not a position"));
  client.publish("latchbus/index/other/to/a", R"({"kind":"heartbeat"})");
  EXPECT_TRUE(site.bridge().says("it has no \"stream\""));
  EXPECT_TRUE(site.settles({{"received", "0"}, {"rejected", "9"}}));
  client.retain("latchbus/index/other", R"({"format":1,"epoch":1,"pages":[[1,99999999999]]})");
  site.start();
  EXPECT_TRUE(site.bridge().says("cannot read the index"));
  EXPECT_TRUE(site.settles({{"received", "0"}}));
  EXPECT_EQ(site.seq("k"), 1);
}

TEST_F(MqttValues, AKeyThatMqttCannotNameIsReportedAndTheRestGoOn) {
  Site site("a", broker.url(), kOut);
  site->put("k/tab\t", "x");
  site->put("k/plain", "x");
  site.start();
  EXPECT_TRUE(site.settles({{"sent", "1"}, {"refused", "1"}, {"connections", "1"}}));
  EXPECT_THAT(site.health("last_error"), HasSubstr("control characters"));
}

TEST_F(MqttValues, AValueThatTheBusCannotTakeYetComesWhenItCan) {
  Site a("a", broker.url(), kOut);
  Site b("b", broker.url(), kIn);
  auto holder = std::make_optional(b->publisher("k/held", {.exclusive = true}));
  a->put("k/held", "theirs");
  a.start();
  b.start();
  EXPECT_EQ(b.health("missing"), "1");
  holder.reset();
  EXPECT_TRUE(b.gets("k/held", "theirs"));
  EXPECT_TRUE(b.settles({{"missing", "0"}}));
}

TEST_F(MqttValues, NeitherHealthNorIndexesBecomeData) {
  Site a("a", broker.url(), {"--both", "#"});
  Site b("b", broker.url(), {"--both", "#", "--index-topic", "elsewhere"});
  a->put("one", "1");
  a.start();
  b.start();
  b->put("two", "2");
  ASSERT_TRUE(b.settles({{"sent", "1"}, {"received", "1"}, {"truncated", "false"}}));
  ASSERT_TRUE(a.settles({{"sent", "1"}, {"received", "1"}, {"truncated", "false"}}));
  EXPECT_EQ(a->stats().keys, 3);
  EXPECT_EQ(b->stats().keys, 3);
}

TEST_F(MqttValues, AHubHearsOfEraseFromAGatewayWithALongerPrefix) {
  Site gateway("gateway", broker.url(), kOut + Arguments{"--prefix", "fleet/7"});
  Site hub("hub", broker.url(), {"--prefix", "fleet/", "--in", "+/k/#"});
  gateway->put("k/speed", "3");
  gateway.start();
  hub.start();
  EXPECT_EQ(text_of(hub->get("7/k/speed")), "3");
  hub.kill();
  gateway->erase("k/speed");
  ASSERT_TRUE(gateway.settles({{"sent", "2"}}));
  hub.start();
  EXPECT_FALSE(hub->get("7/k/speed"));
}

class MqttGroup : public testing::TestWithParam<int> {
 protected:
  MqttGroup() {
    for (int number = 0; number < GetParam(); ++number) {
      sites.emplace_back("site" + std::to_string(number), broker.url(), kBoth).start();
    }
  }

  static std::map<std::string, std::string> keys_of(Site& site) {
    std::map<std::string, std::string> keys;
    for (const Value& value : site->list("k/#")) keys.emplace(value.key(), value.text());
    return keys;
  }

  bool all_agree_with_the_broker() {
    std::vector<std::string> lines;
    for (const auto& [key, text] : keys_of(sites.front())) lines.push_back((key + '=') += text);
    std::ranges::sort(lines);
    const auto agrees = [&](Site& site) {
      return keys_of(site) == keys_of(sites.front()) && site.health("unsent") == "0";
    };
    return std::ranges::all_of(sites, agrees) && retained(broker, "k/#") == lines;
  }

  Broker broker;
  std::list<Site> sites;
};

TEST_P(MqttGroup, AWriteCrossesTheBrokerOnceAndIsOneVersionOnEachBus) {
  Client spy(broker, "k/#");
  std::vector<std::string> expected;
  for (Site& writer : sites) {
    const std::string text = std::to_string(expected.size());
    writer->put("k/shared", text);
    expected.push_back("k/shared=" + text);
    for (Site& reader : sites) ASSERT_TRUE(reader.gets("k/shared", text));
  }
  // A bridge that starts again is sent its own retained message, in spite of No Local.
  for (Site& site : sites) {
    ASSERT_TRUE(site.settles({{"sent", "1"}}));
    site.start();
    EXPECT_EQ(site.seq("k/shared"), sites.size());
  }
  EXPECT_EQ(spy.lines(), expected);
}

TEST_P(MqttGroup, RacingWritesErasesAndDeathsConverge) {
  std::mt19937_64 random(test_seed());
  const int rounds = is_torture() ? 100 : 3;
  for (int round = 0; round < rounds; ++round) {
    for (int step = 0; step < 3000; ++step) {
      Site& site = *std::next(sites.begin(), static_cast<int>(random() % sites.size()));
      const std::string key = "k/" + std::to_string(random() % 40);
      if (random() % 4 == 0) {
        site->erase(key);
      } else {
        site->put(key, std::to_string(random()));
      }
      if (random() % 1000 == 0) site.launch();
      if (step % 10 == 0) std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    ASSERT_TRUE(eventually([&] { return all_agree_with_the_broker(); })) << "in round " << round;
  }
}

INSTANTIATE_TEST_SUITE_P(Bridges, MqttGroup, testing::Values(2, 5),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace latchbus::test
