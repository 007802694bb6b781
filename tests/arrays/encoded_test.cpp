// Types that are an encoding, a name and a descriptor.
#include "arrays/messages.hpp"
#include "support/stored_bus.hpp"

namespace latchbus::test {
namespace {

Schema imu(std::string descriptor) {
  return encoded_schema("sensor_msgs/msg/Imu", {"cdr", "ros2msg", std::move(descriptor)});
}

TEST(Encoded, AnotherNameOrEncodingIsRefused) {
  ScratchBus bus;
  Publisher<> publisher = bus->publisher_as("imu", imu("float64 x"));
  for (const std::size_t size : {0U, 5U, 5000U}) {
    publisher.publish(patterned(size, 1));
    EXPECT_EQ(bus->get("imu")->size(), size);
  }
  const auto mismatch = Fails(Errc::type_mismatch, {"sensor_msgs/msg/Imu (cdr)"});
  EXPECT_THAT(thrown_by([&] { bus->put_as("imu", encoded_schema("Stop", {"cdr"}), {}); }),
              mismatch);
  EXPECT_THAT(
      thrown_by([&] { bus->put_as("imu", encoded_schema("sensor_msgs/msg/Imu", {"ros1"}), {}); }),
      mismatch);
  EXPECT_THAT(thrown_by([&] { bus->put("imu", "bytes"); }), mismatch);
}

TEST(Encoded, EachValueKeepsItsOwnDescriptorThroughAReboot) {
  StoredBus bus;
  bus->persist("imu");
  bus->stream("all", {.pattern = "imu"});
  const std::vector<Schema> versions{imu(patterned(600 * kKiB, 1)), imu(""), imu("b 3\n\n7 0 0")};
  for (const Schema& version : versions) bus->put_as("imu", version, text_bytes("message"));
  bus.reboot();
  EXPECT_TRUE(bus->get("imu")->schema() == versions.back());
  StreamReader reader = bus->stream("all").read();
  for (const Schema& version : versions) EXPECT_TRUE(reader.try_next()->schema() == version);
}

TEST(Encoded, ASchemaThatCannotBeStoredIsRefused) {
  const auto invalid = Fails(Errc::invalid_argument);
  EXPECT_THAT(thrown_by([] { encoded_schema("", {"cdr"}); }), invalid);
  EXPECT_THAT(thrown_by([] { encoded_schema("Imu", {}); }), invalid);
  EXPECT_THAT(thrown_by([] { encoded_schema("Imu", {"cdr", "two\nlines"}); }), invalid);
  EXPECT_THAT(thrown_by([] { imu(std::string(kMaxDescriptorBytes + 1, 'x')); }), invalid);
  EXPECT_THAT(thrown_by([] { array_schema(imu("")); }), invalid);
  EXPECT_THAT(thrown_by([] { array_schema(schema_of<int>(), tensor_schema()); }), invalid);
}

}  // namespace
}  // namespace latchbus::test
