// Beside a bridge of 0.1 on one broker, and after one. $LATCHBUS_0_1 names a folder with that
// release's programs, for the tests that run them.
#include <cstdlib>

#include "common/text.hpp"
#include "mqtt/site.hpp"

namespace latchbus::test {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(MqttUpgrade, AnIndexThatTheFirstReleaseLeftIsReadAndThenLosesItsHashes) {
  const Broker broker;
  const std::string hash = tools::hash_text(hash_of(tools::bytes_of("4711")));
  const std::string stamp = "1790000000000000000-" + hash;
  Client past(broker);
  past.publish("k/pin", "4711", true, {{"latchbus-origin", "a"}, {"latchbus-stamp", stamp}});
  past.retain("latchbus/index/a/1",
              R"({"k/erased":"9000000000000000000-0000000000000000","k/pin":")" + stamp + R"("})");
  past.retain("latchbus/index/a",
              R"({"format":1,"epoch":1,"pages":[[1,1]],"retired":[],"filters":["k/#"]})");
  Site a("a", broker.url(), kBoth);
  a.start();
  EXPECT_EQ(text_of(a->get("k/pin")), "4711");
  EXPECT_THAT(tools::joined(retained(broker, "latchbus/#"), "\n"), Not(HasSubstr(hash)));

  Site b("b", broker.url(), kBoth);
  b->put("k/erased", "old");
  b.start();
  EXPECT_FALSE(b->get("k/erased"));
  EXPECT_EQ(text_of(b->get("k/pin")), "4711");
}

TEST(MqttUpgrade, WhatTheFirstReleaseSentOfAStreamIsNotSentAgain) {
  const Broker broker;
  Shop near("near", broker.url(), kSendOrders);
  Shop far("far", broker.url(), kTakeOrders);
  near.order_up_to(10);
  static_cast<void>(near.stream.durable("mqtt-near", {.from = From::at(Offset{7})}));
  near.start();
  ASSERT_TRUE(near.reports({{"streamed", "4"}}));
  near.start();
  far.start();
  EXPECT_TRUE(far.gets_orders(numbers(7, 10)));
}

/// A bus of 0.1, which only that release's programs can open.
class OldSite {
 public:
  OldSite(std::string programs, const Broker& broker, const Arguments& arguments)
      : programs_(std::move(programs)),
        arguments_(Arguments{"--id", "old", "--broker", broker.url(), "--index-interval", "0.02"} +
                   arguments) {
    run({"init", "--store-dir", store_.path()});
  }

  std::string run(const Arguments& words) {
    Service command(program("latchbus") + words);
    EXPECT_LE(command.child().wait(), 1);  // 1 means "not there".
    return command.output();
  }
  bool gets(const std::string& key, const std::string& text) {
    return eventually([&] { return run({"get", key}) == text; });
  }
  bool loses(const std::string& key) {
    return eventually([&] { return run({"ls", key}).find(key) == std::string::npos; });
  }
  void start() {
    bridge.emplace(program("latchbus-mqtt") + arguments_);
    EXPECT_TRUE(bridge->says("connected"));
  }

  std::optional<Service> bridge;

 private:
  [[nodiscard]] Arguments program(const std::string& name) const {
    return {"LATCHBUS_DIR=" + buses_.path().string(), programs_ + '/' + name};
  }

  std::string programs_;
  Arguments arguments_;
  ScratchDirectory buses_;
  ScratchDirectory store_;
};

class MqttReleases : public testing::Test {
 protected:
  void SetUp() override {
    const char* folder = std::getenv("LATCHBUS_0_1");
    if (folder == nullptr) GTEST_SKIP() << "it needs $LATCHBUS_0_1, which ./dev torture sets";
    programs = folder;
  }

  std::string programs;
  Broker broker;
};

TEST_F(MqttReleases, KeysAndErasesCrossBothWaysLiveAndAfterAnAbsence) {
  OldSite old(programs, broker, {"--both", "#"});
  Site site("a", broker.url(), {"--both", "#"});
  for (const char* key : {"k/same", "k/gain", "k/erased/here", "k/erased/there"})
    old.run({"put", key, "old"});
  old.start();
  ASSERT_TRUE(eventually([&] { return retained(broker, "k/#").size() == 4; }));
  site->put_if("k/gain", "a default", 0);
  site->put("k/v1.2", "live");
  site.start();
  EXPECT_TRUE(old.gets("k/v1.2", "live"));
  EXPECT_TRUE(site.gets("k/gain", "old"));

  old.bridge.reset();
  site->erase("k/erased/here");
  site->put("k/v1.2", "while it was away");
  ASSERT_TRUE(site.settles({{"sent", "3"}}));
  site.kill();
  old.run({"del", "k/erased/there"});
  old.start();
  EXPECT_TRUE(old.gets("k/v1.2", "while it was away"));
  EXPECT_TRUE(old.loses("k/erased/here"));
  site.start();
  EXPECT_TRUE(site.gets("k/erased/there", kNone));
  EXPECT_EQ(site.seq("k/same"), 1);
  EXPECT_TRUE(site.settles({{"errors", "0"}, {"missing", "0"}}));
  EXPECT_THAT(old.run({"get", "k/same", "--json"}), HasSubstr("\"seq\":1,"));
  EXPECT_THAT(old.run({"ls"}), Not(HasSubstr("index")));
  EXPECT_THAT(old.run({"get", "latchbus/mqtt/old"}), HasSubstr("\"errors\":0"));
}

TEST_F(MqttReleases, AnOldBridgeTakesATypeThatHasDetails) {
  OldSite old(programs, broker, kIn);
  Site site("a", broker.url(), kOut);
  site->publisher<Drive>("k/drive").publish({Gear::high, {"left"}});
  site.start();
  old.start();
  EXPECT_THAT(old.run({"get", "k/drive", "--json"}), HasSubstr("\"gear\":1"));
}

TEST_F(MqttReleases, AnOldReceiverGetsAStreamOnceThoughItIsReplayedForANewOne) {
  OldSite old(programs, broker, kTakeOrders);
  Shop near("near", broker.url(), kSendOrders);
  Shop late("late", broker.url(), kTakeOrders);
  old.start();
  near.start();
  near.order_up_to(7);
  ASSERT_TRUE(old.gets("orders/0", "7"));
  late.start();
  ASSERT_TRUE(late.gets_orders(numbers(1, 7)));
  near.order_up_to(8);
  ASSERT_TRUE(old.gets("orders/1", "8"));
  EXPECT_THAT(old.run({"get", "orders/1", "--json"}), HasSubstr("\"seq\":2,"));
}

TEST_F(MqttReleases, AnOldSendersStreamArrives) {
  OldSite old(programs, broker, kSendOrders);
  Shop far("far", broker.url(), kTakeOrders);
  old.run({"stream", "create", "orders", "orders/#"});
  far.start();
  old.start();
  for (const char* text : {"1", "2", "3"}) old.run({"put", "orders/1", text});
  EXPECT_TRUE(far.gets_orders(numbers(1, 3)));
}

}  // namespace
}  // namespace latchbus::test
