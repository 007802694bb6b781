#include "encodings/types.hpp"

#include <flatbuffers/idl.h>
#include <google/protobuf/compiler/parser.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <array>
#include <stdexcept>
#include <vector>

#include "support/torture.hpp"

namespace latchbus::test {

namespace pb = google::protobuf;

Schema proto_type(const std::string& text, const std::string& name) {
  pb::io::ArrayInputStream input(text.data(), static_cast<int>(text.size()));
  pb::io::Tokenizer tokens(&input, nullptr);
  pb::FileDescriptorProto file;
  file.set_name("test.proto");
  pb::DescriptorPool pool;
  if (!pb::compiler::Parser().Parse(&tokens, &file) || pool.BuildFile(file) == nullptr) {
    throw std::invalid_argument("this does not compile: " + text);
  }
  return protobuf_schema(*pool.FindMessageTypeByName(name));
}

Schema fbs_type(const std::string& text) {
  flatbuffers::Parser parser;
  if (!parser.Parse(text.c_str())) throw std::invalid_argument(parser.error_);
  parser.Serialize();
  const std::string descriptor = as_text(detail::finished_bytes(parser.builder_));
  return encoded_schema(reflection::GetSchema(descriptor.data())->root_table()->name()->str(),
                        {"flatbuffer", "flatbuffer", descriptor});
}

robot::Goal goal_at(double x, const std::string& label) {
  robot::Goal goal;
  goal.mutable_target()->set_x(x);
  goal.set_label(label);
  return goal;
}

ScanBuffer scan_of(std::uint64_t frame, std::size_t pixels) {
  flatbuffers::FlatBufferBuilder builder;
  const auto image = builder.CreateVector(std::vector<std::uint8_t>(pixels, 9));
  lidar::ScanBuilder scan(builder);
  scan.add_frame(frame);
  scan.add_pixels(image);
  return {builder, scan.Finish()};
}

robot::Everything everything() {
  robot::Everything all;
  all.set_small(-1);
  all.set_large(-9'007'199'254'740'993);
  all.set_count(3);
  all.set_huge(UINT64_MAX);
  all.set_on(true);
  all.set_pace(robot::FAST);
  all.set_blob(std::string("\0\xff", 2));
  all.add_points()->set_y(0.1);
  all.add_ranges(0.1F);
  all.add_ranges(-INFINITY);
  (*all.mutable_scores())["b\x1b"] = 2;
  (*all.mutable_scores())["a"] = 1;
  (*all.mutable_corners())[true].set_x(1);
  all.set_maybe(0);
  all.mutable_stop()->set_reason("é");
  all.mutable_at()->set_seconds(86'400);
  all.mutable_extra()->PackFrom(goal_at(2));
  (*all.mutable_settings()->mutable_fields())["gain"].set_number_value(1.5);
  return all;
}

ScanBuffer full_scan() {
  using flatbuffers::Offset;
  flatbuffers::FlatBufferBuilder builder;
  const std::array<lidar::Vec, 2> corners{{{1, 2}, {3, 4}}};
  const lidar::Box box(corners, -5);
  const std::vector<lidar::Vec> points{{0.5F, 1}};
  const std::vector<std::uint8_t> pixels{0, 255};
  const std::vector<lidar::Box> boxes{box};
  const std::vector names{builder.CreateString("a"), builder.CreateString("")};
  std::vector tags{lidar::CreateTagDirect(builder, "m", 1), lidar::CreateTagDirect(builder, "n")};
  std::vector<lidar::Mark> marks{lidar::Mark(-2), lidar::Mark(10)};
  const std::vector<std::uint8_t> kinds{lidar::Event_Box, lidar::Event_Note};
  const std::vector<Offset<void>> events{builder.CreateStruct(box).Union(),
                                         builder.CreateString("hi").Union()};
  const Offset<void> halt = lidar::CreateHaltDirect(builder, "wall").Union();
  return {builder, lidar::CreateScanDirect(builder, UINT64_MAX, 30, "top\x1b", lidar::Quality_poor,
                                           static_cast<lidar::Flags>(3), corners.data(), &points,
                                           &pixels, &boxes, &names, &tags, &marks,
                                           lidar::Event_Halt, halt, &kinds, &events, 0.0)};
}

std::string mutated(std::string bytes, std::mt19937_64& random) {
  constexpr std::array<unsigned char, 8> kEdges{0, 1, 2, 4, 0x7F, 0x80, 0xFC, 0xFF};
  for (std::uint64_t changes = 1 + random() % 3; changes > 0 && !bytes.empty(); --changes) {
    const std::size_t place = random() % bytes.size();
    switch (random() % 16) {
      case 0:
        bytes.resize(place);
        break;
      case 1:
        bytes.replace(place, 4, bytes.substr(random() % bytes.size(), 4));
        break;
      case 2:
      case 3:
      case 4:
        bytes[place] = static_cast<char>(bytes[place] + random() % 9 - 4);
        break;
      default:
        bytes[place] = static_cast<char>(random() % 2 == 0 ? kEdges[random() % 8] : random());
    }
  }
  return bytes;
}

int fuzz_rounds(int usual) { return is_torture() ? 100 * usual : usual; }

}  // namespace latchbus::test
