// Values that are written only if absent, as a program does with its defaults at boot.
#include "mqtt/site.hpp"

namespace latchbus::test {
namespace {

using testing::ElementsAre;

class MqttDefaults : public testing::Test {
 protected:
  MqttDefaults() { running.start(); }

  Broker broker;
  Site running{"running", broker.url(), kBoth};
  Site booted{"booted", broker.url(), kBoth};
};

TEST_F(MqttDefaults, ADefaultYieldsToTheOtherMachinesValueButAPlainWriteDoesNot) {
  running->put("k/gain", "42");
  running->put("k/mode", "old");
  Client(broker).retain("k/limit", "a device's");
  ASSERT_TRUE(running.settles({{"sent", "2"}, {"received", "1"}}));
  for (const char* key : {"k/gain", "k/limit", "k/new"}) booted->put_if(key, "10", 0);
  booted->put("k/mode", "new");
  booted.start();
  EXPECT_EQ(text_of(booted->get("k/gain")), "42");
  EXPECT_TRUE(running.gets("k/new", "10"));
  EXPECT_TRUE(running.gets("k/mode", "new"));
  EXPECT_THAT(retained(broker, "k/#"),
              ElementsAre("k/gain=42", "k/limit=a device's", "k/mode=new", "k/new=10"));
}

TEST_F(MqttDefaults, ADefaultThatReachesAnEmptyBrokerFirstStillLoses) {
  running->put("k/gain", "42");
  ASSERT_TRUE(running.settles({{"sent", "1"}}));
  running.kill();
  broker.stop();
  broker.start();
  booted->put_if("k/gain", "10", 0);
  booted.start();
  running.start();
  EXPECT_TRUE(booted.gets("k/gain", "42"));
  EXPECT_EQ(running.seq("k/gain"), 1);
}

TEST_F(MqttDefaults, TheFirstOfTwoStays) {
  running->put_if("k/leader", "running", 0);
  ASSERT_TRUE(running.settles({{"sent", "1"}}));
  booted->put_if("k/leader", "booted", 0);
  booted.start();
  EXPECT_EQ(text_of(booted->get("k/leader")), "running");
}

TEST_F(MqttDefaults, ADefaultFillsAKeyThatWasErasedEarlierAndCanBeErasedLater) {
  running->put("k/gain", "42");
  ASSERT_TRUE(running.settles({{"sent", "1"}}));
  running->erase("k/gain");
  ASSERT_TRUE(running.settles({{"sent", "2"}}));
  booted->put_if("k/gain", "10", 0);
  booted.start();
  ASSERT_TRUE(running.gets("k/gain", "10"));
  running->erase("k/gain");
  ASSERT_TRUE(booted.gets("k/gain", kNone));
  booted->put_if("k/gain", "11", 0);
  EXPECT_TRUE(running.gets("k/gain", "11"));
}

}  // namespace
}  // namespace latchbus::test
