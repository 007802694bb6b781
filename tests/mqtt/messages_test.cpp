// Arrays, tensors, encoded messages and versions of a struct, across the bridge.
#include "arrays/messages.hpp"
#include "mqtt/site.hpp"

namespace latchbus::test {
namespace {

TEST(MqttMessages, EachKindCrossesWithItsTypeWithAndWithoutJson) {
  std::string accented;
  while (accented.size() < 200 * kKiB) accented += "é€";
  for (const Arguments& form : {Arguments{}, Arguments{"--json"}}) {
    Broker broker;
    Site from("a", broker.url(), kOut + form);
    Site to("b", broker.url(), kIn);
    from->publisher<lidar::Scan>("k/scan").publish({7, "front"}, lidar::points(3));
    from->publisher<Array<float>>("k/empty").publish(Array<float>());
    from->publisher<Tensor<float>>("k/frame").publish(Tensor<float>({200, 100}));
    from->put_as("k/imu", encoded_schema("Imu", {"cdr", "ros2msg", accented}), text_bytes("\1"));
    from->put_as("k/gains", control::version<control::OldGains>(),
                 object_bytes(control::OldGains{-7, 9, 2}));
    const Publisher<control::Gains> newer = to->publisher<control::Gains>("k/gains");
    from.start();
    to.start();
    for (const Value& sent : from->list("k/#")) {
      const std::string key(sent.key());
      ASSERT_TRUE(to.gets(key, sent.text())) << key;
      EXPECT_EQ(to->get(key)->type_tag(), sent.type_tag()) << key;
    }
    EXPECT_EQ(to->get("k/gains")->as<control::Gains>().limit, -7);
  }
}

TEST(MqttMessages, ADevicesJsonBecomesAnArrayOrATensor) {
  Broker broker;
  Site site("a", broker.url(), kIn + Arguments{"--type", "k/ranges=f32[]", "--type", "k/t=tensor"});
  site.start();
  Client device(broker);
  device.publish("k/ranges", "[1, \"two\"]");
  device.publish("k/ranges", "[1, 2, 3]");
  device.publish("k/t", R"({"dtype":"uint8","data":[[1,2]]})");
  ASSERT_TRUE(site.reports({{"received", "2"}, {"rejected", "1"}}));
  EXPECT_EQ(site->get("k/ranges")->view<Array<float>>().size(), 3);
  EXPECT_EQ(site->get("k/t")->view<Tensor<>>().shape(), Shape(1, 2));
}

}  // namespace
}  // namespace latchbus::test
