// Files go both ways between latchbus and Foxglove's own packages, which `./dev test` installs.
#include <array>
#include <complex>
#include <cstring>

#include "recording/fixture.hpp"

namespace latchbus::test {

namespace robot {

enum class Gait : std::int8_t { backward = -1, standStill = 0 };
struct Joint {
  std::uint8_t id;
  double angle;
};
struct Empty {};
struct Everything {
  bool isOn;
  std::int8_t i8;
  std::int16_t i16;
  std::int32_t i32;
  std::int64_t i64;
  std::uint8_t u8;
  std::uint64_t u64;
  std::uint16_t u16;
  std::uint32_t u32;
  float X;
  double x;
  char letter;
  char name[5];
  char names[2][3];
  std::int16_t grid[2][2];
  Gait gait;
  std::chrono::milliseconds wait_;
  Joint wrist;
  std::array<Joint, 2> legs;
};
struct Point {
  float x, y;
};

}  // namespace robot

namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

class Foxglove : public Recordings {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(LATCHBUS_FOXGLOVE_PACKAGES "/installed.json")) {
      GTEST_SKIP() << "Foxglove's packages are not in build/foxglove; ./dev test installs them";
    }
  }

  /// The lines that it prints.
  [[nodiscard]] Texts run_script(const std::string& name, const std::string& argument) const {
    const std::string search_path = "NODE_PATH=" LATCHBUS_FOXGLOVE_PACKAGES "/node_modules";
    const std::string script = LATCHBUS_FOXGLOVE_SCRIPTS "/" + name;
    const Outcome outcome = run_other({"env", search_path, "node", script, argument});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    Texts lines;
    std::istringstream text(outcome.out);
    for (std::string line; std::getline(text, line);) lines.push_back(line);
    return lines;
  }

  /// Records what `publish` does, and gives Foxglove's reading of it. Playing the file must give
  /// the same bytes and types again.
  Texts decoded(const Words& options, const std::function<void()>& publish) {
    Subscriber original = bus->subscribe("#", {.start = Start::now});
    begin_recording(options);
    publish();
    EXPECT_THAT(end_recording(), Prints(HasSubstr(" 0 missed")));
    const std::vector<Update> published = drain(original);
    const std::vector<Update> played = play({path, "--flat-out"});
    EXPECT_EQ(texts_of(played), texts_of(published));
    for (std::size_t index = 0; index < std::min(played.size(), published.size()); ++index) {
      EXPECT_EQ(copy.schema(played[index]), bus->schema(published[index])) << played[index].key();
    }
    return run_script("read.cjs", path);
  }

  void put_tensor(const std::string& key, DType dtype, const Shape& shape, const auto& elements) {
    const TensorHeader header = TensorHeader::make(dtype, shape);
    const std::string bytes = std::string(reinterpret_cast<const char*>(&header), sizeof header)
                                  .append(tools::chars_of(std::as_bytes(std::span(elements))));
    bus->put_as(key, tensor_schema(), tools::bytes_of(bytes));
  }
};

TEST_F(Foxglove, DecodesEveryKindOfField) {
  const robot::Everything value{true,
                                -8,
                                -16,
                                -32,
                                -64,
                                8,
                                ~0UL,
                                16,
                                32,
                                0.5F,
                                -2.25,
                                'A',
                                {'f', 'u', 'l', 'l', '!'},
                                {"ab", "c"},
                                {{1, 2}, {3, 4}},
                                robot::Gait::backward,
                                std::chrono::milliseconds(7),
                                {1, 1.5},
                                {{{2, 2.5}, {3, 3.5}}}};
  const auto publish = [&] {
    bus->publisher<robot::Everything>("all").publish(value);
    bus->publisher<float>("number").publish(0.25F);
    bus->publisher<std::array<std::int32_t, 2>>("pair").publish({1, -1});
    bus->publisher<robot::Empty>("empty").publish({});
    // Another type of the same name, with odd names, a field that ROS lacks, and dirty padding.
    const Schema odd{"latchbus::test::robot::Everything",
                     FieldKind::structure,
                     0,
                     20,
                     1,
                     {{"2 é", FieldKind::floating, 0, 2, 1, {}, {}, {}, "a=b #c"},
                      {"é", FieldKind::signed_integer, 2, 16, 1, {}}}};
    bus->put_as("odd", odd, tools::bytes_of("\0\x3c"s + std::string(16, '\1') + "??"));
  };
  EXPECT_THAT(
      decoded({}, publish),
      ElementsAre(
          R"(all latchbus/msg/LatchbusTestRobotEverything {"is_on":true,"i8":-8,"i16":-16,"i32":-32,"i64":"-64",)"
          R"("u8":8,"u64":"18446744073709551615","u16":16,"u32":32,"x":0.5,"x2":-2.25,"letter":65,)"
          R"("name":"full!","names":["ab","c"],"grid":[1,2,3,4],"gait":-1,"wait":"7",)"
          R"("wrist":{"id":1,"angle":1.5},"legs":[{"id":2,"angle":2.5},{"id":3,"angle":3.5}]})",
          R"(number latchbus/msg/Float {"data":0.25})", testing::EndsWith(R"({"data":[1,-1]})"),
          testing::EndsWith(R"({"data":0})"),
          R"(odd latchbus/msg/LatchbusTestRobotEverything2 {"field_2":1,"field":[1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1],)"
          R"("trailing":true})"));
}

TEST_F(Foxglove, DecodesArrays) {
  const auto publish = [&] {
    const Schema scan = array_schema(schema_of<robot::Joint>(), schema_of<std::uint8_t>());
    std::string bytes(scan.size + 2 * sizeof(robot::Joint), '\0');
    bytes[0] = 9;
    bytes[scan.size + sizeof(robot::Joint)] = 5;
    bus->put_as("scan", scan, tools::bytes_of(bytes));
    bus->put_as("scan", scan, tools::bytes_of(bytes).first(scan.size));
    const std::array numbers{1.0F, 2.0F, 3.0F, 4.0F};
    const auto put = [&](const char* key, const Schema& item) {
      bus->put_as(key, array_schema(item), std::as_bytes(std::span(numbers)));
    };
    put("cloud", schema_of<robot::Point>());
    put("floats", schema_of<float>());
    put("pairs", schema_of<std::array<float, 2>>());
    bus->put_as("none", array_schema(schema_of<double>()), {});
  };
  using testing::EndsWith;
  EXPECT_THAT(
      decoded({"--compression", "lz4"}, publish),
      ElementsAre(EndsWith(R"({"header":9,"items":[{"id":0,"angle":0},{"id":5,"angle":0}]})"),
                  EndsWith(R"({"header":9,"items":[]})"),
                  EndsWith(R"({"items":[{"x":1,"y":2},{"x":3,"y":4}]})"),
                  EndsWith(R"({"items":[1,2,3,4]})"),
                  EndsWith(R"({"items":[{"data":[1,2]},{"data":[3,4]}]})"),
                  EndsWith(R"({"items":[]})")));
}

TEST_F(Foxglove, DecodesTensorsOfEveryElementType) {
  using enum DType;
  const auto publish = [&] {
    put_tensor("t", boolean, {2}, std::array{true, false});
    put_tensor("t", int8, {}, std::array<std::int8_t, 1>{-1});
    put_tensor("t", int16, {1, 2}, std::array<std::int16_t, 2>{-1, 2});
    put_tensor("t", int32, {0, 3}, std::vector<std::int32_t>{});
    put_tensor("t", int64, {1}, std::array<std::int64_t, 1>{-1});
    put_tensor("t", uint8, {1, 1, 3}, std::array<std::uint8_t, 3>{1, 2, 255});
    put_tensor("t", uint16, {1}, std::array<std::uint16_t, 1>{65535});
    put_tensor("t", uint32, {1}, std::array{~0U});
    put_tensor("t", uint64, {1, 1}, std::array{1UL});
    put_tensor("t", float16, {2}, std::array<std::uint16_t, 2>{0x3c00, 0xc100});
    put_tensor("t", bfloat16, {1}, std::array<std::uint16_t, 1>{0x3fc0});
    put_tensor("t", float32, {1}, std::array{0.5F});
    put_tensor("t", float64, {1}, std::array{0.1});
    put_tensor("t", complex64, {1}, std::array{std::complex(1.0F, 2.0F)});
    put_tensor("t", complex128, {1}, std::array{std::complex(3.0, 4.0)});
  };
  Texts lines = decoded({"--compression", "none"}, publish);
  for (std::string& line : lines) line.erase(0, std::strlen("t latchbus_tensors/msg/"));
  EXPECT_THAT(
      lines,
      ElementsAre(
          R"(Bool {"shape":[2],"data":[true,false]})", R"(Int8 {"shape":[],"data":[-1]})",
          R"(Int16 {"shape":[1,2],"data":[-1,2]})", R"(Int32 {"shape":[0,3],"data":[]})",
          R"(Int64 {"shape":[1],"data":["-1"]})", R"(Uint8 {"shape":[1,1,3],"data":[1,2,255]})",
          R"(Uint16 {"shape":[1],"data":[65535]})", R"(Uint32 {"shape":[1],"data":[4294967295]})",
          R"(Uint64 {"shape":[1,1],"data":["1"]})", R"(Float16 {"shape":[2],"data":[1,-2.5]})",
          R"(Bfloat16 {"shape":[1],"data":[1.5]})", R"(Float32 {"shape":[1],"data":[0.5]})",
          R"(Float64 {"shape":[1],"data":[0.1]})", R"(Complex64 {"shape":[1],"data":[1,2]})",
          R"(Complex128 {"shape":[1],"data":[3,4]})"));
}

TEST_F(Foxglove, DecodesImageTensorsAsRosImages) {
  const auto publish = [&] {
    const std::array<std::uint8_t, 12> pixels{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
    put_tensor("camera", DType::uint8, {2, 2, 3}, pixels);
    put_tensor("camera", DType::uint8, {1, 3, 4}, pixels);
    put_tensor("camera", DType::uint8, {3, 4}, pixels);
    put_tensor("camera", DType::uint16, {3, 2, 1}, pixels);
    put_tensor("camera", DType::float32, {1, 3}, pixels);
    put_tensor("camera", DType::uint8, {2, 3, 2}, pixels);
    put_tensor("other", DType::uint8, {2, 2, 3}, pixels);
  };
  const auto image = [](int height, int width, const std::string& encoding) {
    return testing::AllOf(
        testing::StartsWith(R"(camera sensor_msgs/msg/Image {"header":{"stamp":{"sec":1)"),
        testing::EndsWith(R"("frame_id":"camera"},"height":)" + std::to_string(height) +
                          R"(,"width":)" + std::to_string(width) + R"(,"encoding":")" + encoding +
                          R"(","is_bigendian":0,"step":)" + std::to_string(12 / height) +
                          R"(,"data":[1,2,3,4,5,6,7,8,9,10,11,12]})"));
  };
  EXPECT_THAT(decoded({"--image", "camera", "--bgr"}, publish),
              ElementsAre(image(2, 2, "bgr8"), image(1, 3, "bgra8"), image(3, 4, "mono8"),
                          image(3, 2, "mono16"), image(1, 3, "32FC1"), HasSubstr("[2,3,2]"),
                          HasSubstr("[2,2,3]")));
}

TEST_F(Foxglove, DecodesJsonTextErasesAndProtobuf) {
  // A FileDescriptorSet of `package p; message Goal { int32 x = 1; }`.
  const std::string descriptor =
      "\x0a\x1f\x0a\x07g."
      "proto\x12\x01p\x22\x11\x0a\x04Goal\x12\x09\x0a\x01x\x18\x01\x20\x01\x28\x05";
  const auto publish = [&] {
    bus->put("config", R"({"gain": 2})");
    bus->put("list", "[1]");
    bus->put("mode", "{auto");
    bus->put("blob", "\xff\0"s);
    bus->erase("mode");
    bus->put_as("goal", encoded_schema("p.Goal", {"protobuf", "protobuf", descriptor}),
                tools::bytes_of("\x08\x07"));
    bus->put_as("table", encoded_schema("n.Table", {"flatbuffer", "flatbuffer", ""}),
                tools::bytes_of("ab"));
  };
  EXPECT_THAT(decoded({}, publish),
              ElementsAre(R"(config latchbus/Json {"gain":2})", "list - [1]",
                          R"(mode std_msgs/msg/String {"data":"{auto"})", R"(blob - "ff00")",
                          "$erased/mode latchbus/Erase {}", R"(goal p.Goal {"x":7})",
                          R"(table n.Table "6162")"));
}

TEST_F(Foxglove, ReadsAFileOfManyChunks) {
  const auto publish = [&] {
    for (int number = 0; number < 300; ++number) {
      bus->put("key/" + std::to_string(number % 7),
               std::string(10'000, 'a') + std::to_string(number));
    }
  };
  EXPECT_EQ(decoded({}, publish).size(), 300U);
  EXPECT_GE(mcap::Reader(path).contents().spans.size(), 3U);
}

TEST_F(Foxglove, ItsFilesPlayWithAndWithoutChunksIndexesAndCompression) {
  Texts all;
  for (int number = 0; number < 20; ++number) {
    const std::string digits = std::to_string(number);
    const std::string cdr =
        "\0\1\0\0"s + static_cast<char>(digits.size() + 2) + "\0\0\0n"s + digits + '\0';
    all.push_back(number % 2 == 0 ? "/chatter=" + cdr : R"(/status={"n":)" + digits + "}");
  }
  const Texts bags = run_script("write.cjs", files.path());
  ASSERT_EQ(bags.size(), 11U);
  for (const std::string& bag : bags) {
    SCOPED_TRACE(bag);
    const std::vector<Update> played = play({bag, "--flat-out"});
    ASSERT_EQ(texts_of(played), all);
    EXPECT_EQ(copy.schema(played[0]),
              encoded_schema("std_msgs/msg/String", {"cdr", "ros2msg", "string data\n"}));
    EXPECT_EQ(copy.schema(played[1]), std::nullopt);
    EXPECT_EQ(texts_of(play({bag, "--from", "12ms", "--to", "15ms"})),
              Texts(all.begin() + 10, all.begin() + 16));
    EXPECT_THAT(
        run({"play", bag, "--info", "--json"}),
        Prints(testing::AllOf(
            HasSubstr(
                R"("start":"2023-11-14T22:13:20.000000000Z","duration":0.019,"messages":20,)"),
            HasSubstr(R"("attachments":1)"),
            HasSubstr(R"({"topic":"/chatter","messages":10,"encoding":"cdr")"))));
  }
}

TEST_F(Foxglove, ReadsItsOwnBagOnceThatIsPlayedAndRecordedAgain) {
  const std::string bag = run_script("write.cjs", files.path()).at(0);
  const auto publish = [&] { EXPECT_THAT(run({"play", bag, "--count", "1"}), Prints("1\n")); };
  EXPECT_THAT(decoded({}, publish), ElementsAre(R"(/chatter std_msgs/msg/String {"data":"n0"})"));
}

}  // namespace
}  // namespace latchbus::test
