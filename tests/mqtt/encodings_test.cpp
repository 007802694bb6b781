// Protobuf and FlatBuffers between bridges, and with stock clients.
#include "common/text.hpp"
#include "common/value_type.hpp"
#include "mqtt/site.hpp"

namespace latchbus::test {
namespace {

class MqttEncodings : public testing::Test {
 protected:
  static std::string put(Site& site, const std::string& key, const Schema& type,
                         const std::string& json) {
    std::string bytes = tools::bytes_from_text(type, json);
    site->put_as(key, type, tools::bytes_of(bytes));
    return bytes;
  }

  static constexpr const char* kGoal = SCHEMAS "/robot.proto:Goal";
  const Schema goal = tools::type_named(kGoal);
  const Schema scan = tools::type_named(SCHEMAS "/lidar.fbs");
  Broker broker{"set_tcp_nodelay true"};
};

TEST_F(MqttEncodings, ValuesCrossWithTheirDescriptorsHoweverLong) {
  std::string source = R"(syntax = "proto3"; package robot; message Goal { string label = 3; )";
  for (int number = 100; number < 4000; ++number) {
    source += "int32 spare_" + std::to_string(number) + " = " + std::to_string(number) + ';';
  }
  const ScratchDirectory files;
  const Schema wide = tools::type_named(write_file(files.path() / "wide.proto", source + '}'));
  ASSERT_GT(wide.encoding.descriptor.size(), UINT16_MAX);
  Site near("near", broker.url(), kOut);
  Site far("far", broker.url(), kIn);
  far.start();
  near.start();
  const auto expect_to_cross = [&](const std::string& key, const Schema& type, const char* json) {
    ASSERT_TRUE(far.gets(key, put(near, key, type, json)));
    EXPECT_TRUE(far->get(key)->schema() == type) << json;
  };
  expect_to_cross("k/goal", goal, R"({"label":"old"})");
  expect_to_cross("k/goal", wide, R"({"label":"new","spare_3999":1})");
  expect_to_cross("k/goal", goal, "{}");
  expect_to_cross("k/scan", scan, R"({"frame":7,"pixels":[1,2]})");
}

TEST_F(MqttEncodings, WithJsonAStockClientSeesTheFields) {
  Client client(broker, "k/#");
  Site near("near", broker.url(), kOut + Arguments{"--json"});
  Site far("far", broker.url(), kIn);
  const std::string bytes = put(near, "k/goal", goal, R"({"label":"dock"})");
  near.start();
  far.start();
  EXPECT_TRUE(far.gets("k/goal", bytes));
  EXPECT_THAT(client.lines(), testing::Contains(R"(k/goal={"max_speed":0,"label":"dock"})"));
}

TEST_F(MqttEncodings, ADeviceSendsJsonOrTheMessageItselfButNothingMalformed) {
  Client device(broker);
  Site site("a", broker.url(), kIn + Arguments{"--type", std::string("k/#=") + kGoal});
  site.start();
  device.publish("k/json", R"({"label":"up"})");
  device.publish("k/binary", "\x1a\x02up");
  device.publish("k/wrong", R"({"reason":"wall"})");
  device.publish("k/malformed", "\x1a\x7f");
  EXPECT_TRUE(site.bridge().says("no field \"reason\""));
  EXPECT_TRUE(site.bridge().says("not a well-formed robot.Goal"));
  for (const char* key : {"k/json", "k/binary"}) {
    ASSERT_TRUE(site.gets(key, "\x1a\x02up"));
    EXPECT_TRUE(site->get(key)->schema() == goal);
  }
  EXPECT_FALSE(site->get("k/wrong") || site->get("k/malformed"));
}

}  // namespace
}  // namespace latchbus::test
