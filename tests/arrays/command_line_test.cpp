// Arrays, tensors and versions of a struct, as the `latchbus` program shows and takes them.
#include <cmath>

#include "arrays/messages.hpp"
#include "cli/program.hpp"
#include "common/half_float.hpp"

namespace latchbus::test {
namespace {

using namespace control;
using namespace lidar;
using testing::_;
using testing::ElementsAre;
using testing::HasSubstr;

class AnyLength : public CommandLine {
 protected:
  /// The key's value, as `--json` shows it.
  std::string shown(const std::string& key) {
    const std::string line = run({"get", key, "--json"}).out;
    const std::size_t start = line.find("\"value\":") + 8;
    return line.substr(start, line.rfind(",\"type\"") - start);
  }
};

TEST_F(AnyLength, AnArrayIsAHeaderAndItems) {
  bus->publisher<Scan>("scan").publish({7, "front"}, points(1));
  EXPECT_EQ(shown("scan"),
            R"({"header":{"frame":7,"sensor":"front"},"items":[{"x":0,"y":0.5,"z":-1,"ring":0}]})");
  EXPECT_THAT(run({"put", "scan", "--set", "items[0].x=3", "--set", "frame=8"}), Prints("2\n"));
  EXPECT_EQ(bus->get("scan")->view<Scan>().items()[0].x, 3);
  EXPECT_THAT(run({"put", "scan", "--set", "items[1].x=3"}), Exits(2, "no field"));
  EXPECT_THAT(run({"put", "scan", R"([{"x":1}])"}),
              Exits(2, "items[0]: the field \"y\" is missing"));
  EXPECT_THAT(run({"put", "scan", "[]"}), Prints("3\n"));
  EXPECT_EQ(shown("scan"), R"({"header":{"frame":8,"sensor":"front"},"items":[]})");
  EXPECT_THAT(run({"put", "new", "[]", "--like", "scan"}), Exits(2, "\"header\" is missing"));

  EXPECT_THAT(run({"put", "ranges", "[1, 2.5]", "--type", "f32[]"}), Prints("1\n"));
  EXPECT_THAT(listed(bus->get("ranges")->view<Array<float>>().items()), ElementsAre(1, 2.5));
}

TEST_F(AnyLength, ATensorIsItsElementTypeShapeAndData) {
  const std::string matrix = R"({"dtype":"int16","shape":[2,3],"data":[[1,2,3],[4,5,-6]]})";
  for (const std::string& text :
       {matrix, std::string("[[1,2,3],[4,5,-6]]"),
        std::string(R"({"dtype":"int16","shape":[2,3],"data":[1,2,3,4,5,-6]})"),
        std::string(R"({"shape":[2,3],"data":{"base64":"AQACAAMABAAFAPr/"}})")}) {
    EXPECT_THAT(run({"put", "t", text, "--type", "tensor"}), Prints(_));
    EXPECT_EQ(shown("t"), matrix);
  }
  EXPECT_THAT(run({"put", "t", "--set", "data[1][0]=9"}), Prints(_));
  EXPECT_EQ(bus->get("t")->view<Tensor<std::int16_t>>()(1, 0), 9);

  EXPECT_THAT(run({"put", "t", "[[1,2],[3]]"}), Exits(2, "data[1]"));
  EXPECT_THAT(run({"put", "t", "[70000]"}), Exits(2, "32767"));
  EXPECT_THAT(run({"put", "t", R"({"shape":[20000,20000],"data":[]})"}), Exits(2, "shape needs"));
  EXPECT_THAT(run({"put", "new", "[1]", "--type", "tensor"}), Exits(2, "dtype"));
  for (const char* text : {R"({"dtype":"float16","shape":[3],"data":[0.5,-65504,"NaN"]})",
                           R"({"dtype":"bfloat16","shape":[],"data":1.5})",
                           R"({"dtype":"complex64","shape":[1],"data":[[1,-2]]})",
                           R"({"dtype":"bool","shape":[100000,0],"data":[]})"}) {
    EXPECT_THAT(run({"put", "t", text}), Prints(_));
    EXPECT_EQ(shown("t"), text);
  }
}

TEST_F(AnyLength, ExportAndImportKeepEveryByteAndType) {
  bus->publisher<Scan>("scan").publish({7, "front"}, points(2));
  bus->publisher<Scan>("long").publish({8, "rear"}, points(1000));
  bus->publisher<Array<char>>("letters").publish(std::span("a\0b"));
  bus->publisher<Array<float>>("empty").publish(Array<float>());
  bus->publisher<Gains>("gains").publish({});
  bus->put_as("imu", encoded_schema("Imu", {"cdr", "ros2msg", patterned(300, 1)}),
              text_bytes("\1"));
  for (const int side : {0, 2, 300}) {
    Tensor<float> tensor({side, side});
    const std::string noise = patterned(tensor.data().size(), 2);
    std::ranges::copy(text_bytes(noise), tensor.data().begin());
    bus->publisher<Tensor<float>>("tensor/" + std::to_string(side)).publish(tensor);
  }
  const auto take_all = [&] {
    std::vector<std::tuple<std::string, Hash, std::uint64_t>> all;
    for (const Value& value : bus->list())
      all.emplace_back(value.key(), value.hash(), value.type_tag());
    for (const auto& each : all) bus->erase(std::get<0>(each));
    return all;
  };
  for (const Words& words : {Words{"export"}, Words{"export", "--format", "csv"}}) {
    const std::string file = write_file("export", run(words).out);
    const auto before = take_all();
    ASSERT_EQ(before.size(), 9);
    EXPECT_EQ(run({"import", file}).status, 0);
    EXPECT_EQ(take_all(), before);
    EXPECT_EQ(run({"import", file}).status, 0);
  }
}

TEST_F(AnyLength, ADiffNamesFieldsAcrossLengthsAndVersions) {
  bus->configure("#", {.history = 4});
  Publisher<Array<int>> numbers = bus->publisher<Array<int>>("numbers");
  for (const std::vector<int>& each : {std::vector{1, 2}, {1, 5}, {1, 5, 6}}) numbers.publish(each);
  EXPECT_THAT(run({"diff", "numbers", "1", "2"}), Prints(HasSubstr("items[1]")));
  EXPECT_THAT(run({"diff", "numbers", "2", "3"}), Prints(HasSubstr("items[2]")));

  bus->put_as("gains", version<OldGains>(), object_bytes(OldGains{100, 9, 1}));
  const std::string old_export = write_file("old", run({"export", "gains"}).out);
  bus->publisher<Gains>("gains").publish({});
  EXPECT_THAT(run({"diff", "gains", "1", "2"}),
              Prints(AllOf(HasSubstr("retired"), HasSubstr("mode"), Not(HasSubstr("limit")))));
  EXPECT_EQ(run({"import", old_export}).status, 0);
  EXPECT_EQ(bus->get("gains")->size(), sizeof(OldGains));
}

TEST(HalfFloat, EveryNumberComesBackAndOthersRoundToTheNearestEven) {
  for (const tools::HalfFormat& format : {tools::kFloat16, tools::kBFloat16}) {
    for (unsigned bits = 0; bits <= UINT16_MAX; ++bits) {
      const float number = format.decode(static_cast<std::uint16_t>(bits));
      ASSERT_TRUE(std::isnan(number) || format.encode(number) == bits) << bits;
    }
  }
  EXPECT_EQ(tools::kFloat16.encode(1), 0x3C00);
  EXPECT_EQ(tools::kFloat16.encode(2049), tools::kFloat16.encode(2048));
  EXPECT_EQ(tools::kFloat16.encode(1e9), 0x7C00);
  EXPECT_EQ(tools::kBFloat16.encode(-2), 0xC000);
}

}  // namespace
}  // namespace latchbus::test
