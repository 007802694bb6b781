// Encoded values as JSON and back, by their descriptors alone.
#include <flatbuffers/idl.h>
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/message_differencer.h>

#include "common/encoded/encoded_json.hpp"
#include "common/text.hpp"
#include "encodings/types.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

using google::protobuf::util::MessageDifferencer;
using testing::HasSubstr;
using tools::decode;

const std::string kEverythingJson =
    R"({"small":-1,"large":-9007199254740993,"count":3,"huge":18446744073709551615,"on":true,)"
    R"("pace":"FAST","blob":"AP8=","points":[{"x":0,"y":0.1}],"ranges":[0.1,"-Infinity"],)"
    R"("scores":{"a":1,"b\u001b":2},"corners":{"true":{"x":1,"y":0}},"maybe":0,)"
    R"("stop":{"reason":"é"},"at":"1970-01-02T00:00:00Z",)"
    R"("extra":{"@type":"type.googleapis.com/robot.Goal","target":{"x":2,"y":0},"max_speed":0,)"
    R"("label":"dock"},"settings":{"gain":1.5}})";

const std::string kScanJson =
    R"({"frame":18446744073709551615,"range":30,"sensor":"top\u001b","quality":"poor","flags":3,)"
    R"("origin":{"x":1,"y":2},"points":[{"x":0.5,"y":1}],"pixels":[0,255],)"
    R"("boxes":[{"corners":[{"x":1,"y":2},{"x":3,"y":4}],"id":-5}],"names":["a",""],)"
    R"("tags":[{"name":"m","weight":1},{"name":"n","weight":3}],"marks":[{"rank":-2},{"rank":10}],)"
    R"("event_type":"Halt","event":{"reason":"wall"},"events_type":["Box","Note"],)"
    R"("events":[{"corners":[{"x":1,"y":2},{"x":3,"y":4}],"id":-5},"hi"],"gain":0})";

std::string encoded(const Schema& type, const std::string& json, const std::string& former = "") {
  return tools::encode(type, tools::parse_json(json), former);
}

template <class Message>
Message message_from(const std::string& json) {
  Message message;
  EXPECT_TRUE(message.ParseFromString(encoded(type_of<Message>(), json)));
  return message;
}

void expect_refusals(const Schema& type,
                     const std::vector<std::pair<std::string, std::string>>& all) {
  for (const auto& each : all) {
    EXPECT_THAT([&] { encoded(type, each.first); },
                testing::ThrowsMessage<tools::JsonError>(HasSubstr(each.second)))
        << each.first;
  }
}

TEST(ProtobufJson, ShowsEveryKindOfFieldAndReadsItBack) {
  EXPECT_EQ(decode(type_of<robot::Everything>(), everything().SerializeAsString()).text,
            kEverythingJson);
  EXPECT_TRUE(
      MessageDifferencer::Equals(message_from<robot::Everything>(kEverythingJson), everything()));
}

TEST(ProtobufJson, AgreesWithTheLibrarysOwnBothWays) {
  robot::Everything parsed;
  ASSERT_TRUE(google::protobuf::util::JsonStringToMessage(kEverythingJson, &parsed).ok());
  EXPECT_TRUE(MessageDifferencer::Equals(parsed, everything()));
  robot::Everything all = everything();
  all.mutable_goal()->set_max_speed(2);  // Its JSON name is maxSpeed.
  all.mutable_extra()->PackFrom(all.at());
  std::string printed;
  ASSERT_TRUE(google::protobuf::util::MessageToJsonString(all, &printed).ok());
  EXPECT_TRUE(MessageDifferencer::Equals(message_from<robot::Everything>(printed), all));
}

TEST(ProtobufJson, KeepsWhatOnlyProto2Has) {
  const std::string json = R"({"id":1,"leg":[{"venue":"X"}],"[legacy.note]":"n"})";
  const auto order = message_from<legacy::Order>(json);
  EXPECT_FALSE(order.has_quantity());
  EXPECT_EQ(order.leg(0).venue(), "X");
  EXPECT_EQ(order.GetExtension(legacy::note), "n");
  EXPECT_EQ(decode(type_of<legacy::Order>(), order.SerializeAsString()).text, json);
  expect_refusals(type_of<legacy::Order>(), {{"{}", "lacks the required id"}});
}

TEST(ProtobufJson, WhatHasNoFormOfItsOwnIsShownByItsPlainFields) {
  robot::Everything all;
  all.mutable_at()->set_seconds(INT64_MAX);
  all.mutable_extra()->set_type_url("x/unknown.Type");
  all.mutable_extra()->set_value("ab");
  all.set_pace(static_cast<robot::Pace>(7));
  const std::string json = decode(type_of<robot::Everything>(), all.SerializeAsString()).text;
  EXPECT_THAT(json, HasSubstr(R"("at":{"seconds":9223372036854775807,"nanos":0},)"
                              R"("extra":{"type_url":"x/unknown.Type","value":"YWI="})"));
  EXPECT_EQ(encoded(type_of<robot::Everything>(), json), all.SerializeAsString());
}

TEST(ProtobufJson, AnErrorNamesTheField) {
  expect_refusals(
      type_of<robot::Everything>(),
      {
          {"[]", "robot.Everything: [] is not an object"},
          {R"({"smal":1})", R"(no field "smal" among small, large)"},
          {R"({"small":1,"small":2})", "given twice"},
          {R"({"small":2147483648})", "robot.Everything.small: 2147483648 is not a whole number"},
          {R"({"count":-1})", ".count: -1"},
          {R"({"on":1})", ".on: 1 is not true or false"},
          {R"({"pace":"WALK"})", "not one of SLOW, FAST"},
          {R"({"blob":"%"})", ".blob: \"%\" is not base64"},
          {R"({"points":[{},{"x":"far"}]})", ".points[1].x: \"far\" is not a number"},
          {R"({"ranges":1})", "is not an array"},
          {R"({"ranges":[1e99]})", "too large"},
          {R"({"scores":{"a":1,"a":2}})", "given twice"},
          {R"({"goal":{},"stop":{}})", "oneof action"},
          {R"({"stop":{"reason":5}})", ".stop.reason: 5"},
          {R"({"stop":{"reason":{"base64":"/w=="}}})", "not a well-formed"},
          {R"({"at":"noon"})", "is not a google.protobuf.Timestamp"},
          {R"({"extra":{"@type":"x/No"}})", "has no type"},
      });
}

TEST(FlatbufferJson, ShowsEveryKindOfFieldAndReadsItBack) {
  const Schema& type = type_of<ScanBuffer>();
  EXPECT_EQ(decode(type, as_text(full_scan().bytes())).text, kScanJson);
  const std::string bytes = encoded(type, kScanJson);
  EXPECT_EQ(decode(type, bytes).text, kScanJson);
  const ScanBuffer scan(as_bytes(bytes));
  EXPECT_TRUE(lidar::ScanBufferHasIdentifier(bytes.data()));
  EXPECT_EQ(scan->boxes()->Get(0)->id(), -5);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(scan->boxes()->data()) % alignof(lidar::Box), 0);
  EXPECT_EQ(scan->event_as_Halt()->reason()->str(), "wall");
  EXPECT_EQ(scan->gain(), 0.0);
  EXPECT_EQ(decode(type, encoded(type, "{}")).text,
            R"({"frame":0,"range":30,"quality":"good","flags":"dusty","event_type":"NONE"})");
}

TEST(FlatbufferJson, AgreesWithFlatcBothWays) {
  const Schema& type = type_of<ScanBuffer>();
  flatbuffers::Parser flatc;
  flatc.opts.strict_json = true;
  flatc.opts.lang_to_generate = flatbuffers::IDLOptions::kCpp;
  std::string source;
  ASSERT_TRUE(flatbuffers::LoadFile(SCHEMAS "/lidar.fbs", false, &source));
  ASSERT_TRUE(flatc.Parse(source.c_str()));
  ASSERT_TRUE(flatc.ParseJson(kScanJson.c_str())) << flatc.error_;
  EXPECT_EQ(decode(type, as_text(detail::finished_bytes(flatc.builder_))).text, kScanJson);
  std::string printed;
  ASSERT_TRUE(flatbuffers::GenerateText(flatc, full_scan().bytes().data(), &printed));
  EXPECT_THAT(printed, HasSubstr("dusty wet"));
  EXPECT_EQ(decode(type, encoded(type, printed)).text, kScanJson);
}

TEST(FlatbufferJson, AVectorWithAKeyIsSortedForItsReaders) {
  const std::string bytes = encoded(
      type_of<ScanBuffer>(), R"({"tags":[{"name":"z"},{"name":"é"},{"name":"a","weight":8}],)"
                             R"("marks":[{"rank":10},{"rank":9},{"rank":-1}]})");
  const ScanBuffer scan(as_bytes(bytes));
  for (const char* name : {"a", "z", "é"}) EXPECT_NE(scan->tags()->LookupByKey(name), nullptr);
  EXPECT_EQ(scan->tags()->Get(0)->weight(), 8);
  EXPECT_THAT(decode(type_of<ScanBuffer>(), bytes).text,
              HasSubstr(R"([{"rank":-1},{"rank":9},{"rank":10}])"));
}

TEST(FlatbufferJson, AnErrorNamesTheField) {
  expect_refusals(type_of<ScanBuffer>(),
                  {
                      {R"({"old":1})", R"(no field "old" among frame, range, sensor)"},
                      {R"({"frame":1,"frame":2})", "given twice"},
                      {R"({"pixels":[1,256]})", "lidar.Scan.pixels[1]: 256 is not a whole number"},
                      {R"({"origin":{"x":1}})", R"(lidar.Scan.origin: the field "y" is missing)"},
                      {R"({"points":[{"x":1,"y":[]}]})", "lidar.Scan.points[0].y: "},
                      {R"({"quality":"best"})", "not one of poor, fair, good"},
                      {R"({"sensor":1})", "lidar.Scan.sensor: 1"},
                      {R"({"event":{}})", R"(needs its "event_type")"},
                      {R"({"event_type":"Halt","event":{}})", R"("reason" is required)"},
                      {R"({"event_type":"NONE","event":{}})", "names no member"},
                      {R"({"events_type":["Note"],"events":[]})", "0 elements, and 1 type"},
                      {R"({"events_type":["Note"]})", R"(needs its "events")"},
                  });
}

TEST(FlatbufferJson, ASmallBufferCannotStandForEndlessJson) {
  const Schema type = fbs_type("table T { all: [T]; } root_type T;");
  flatbuffers::FlatBufferBuilder builder;
  flatbuffers::Offset<void> table(builder.EndTable(builder.StartTable()));
  for (int depth = 0; depth < 60; ++depth) {
    const auto pair = builder.CreateVector(std::vector{table, table});
    const flatbuffers::uoffset_t start = builder.StartTable();
    builder.AddOffset(4, pair);
    table = builder.EndTable(start);
  }
  builder.Finish(table);
  EXPECT_THAT(decode(type, as_text(detail::finished_bytes(builder))).fault,
              HasSubstr("repeats its parts too often"));
}

TEST(EncodedJson, AFieldThatIsCalledBase64IsAField) {
  const Schema type = proto_type(R"(syntax = "proto3"; message M { string base64 = 1; })", "M");
  EXPECT_EQ(encoded(type, R"({"base64":"/w=="})"), "\x0a\x04/w==");
  EXPECT_EQ(encoded(type, decode(type, "\xff").text, "\xff"), "\xff");
}

/// Whatever is shown is JSON that is safe to print, and what it is read back as is shown the same.
/// Returns whether the value had fields.
bool expect_sound(const Schema& type, const std::string& bytes) {
  const tools::Decoded shown = decode(type, bytes);
  const std::string summary = decode(type, bytes, {.summary = true}).text;
  EXPECT_EQ(tools::printable(summary + shown.fault), summary + shown.fault);
  EXPECT_EQ(tools::parse_json(shown.text).dump(), shown.text);
  EXPECT_EQ(encoded(type, shown.text, bytes), bytes);
  try {
    EXPECT_EQ(decode(type, encoded(type, shown.text)).has_fields, shown.has_fields) << shown.text;
  } catch (const tools::JsonError&) {  // NOLINT(bugprone-empty-catch): as for two equal names.
  }
  return shown.has_fields;
}

void fuzz(int rounds, const std::function<bool(const Schema&, const std::string&)>& survives) {
  for (const auto& [type, bytes] :
       {std::pair(type_of<robot::Everything>(), everything().SerializeAsString()),
        std::pair(type_of<ScanBuffer>(), as_text(full_scan().bytes()))}) {
    int survivors = 0;
    for (int round = 0; round < rounds; ++round) survivors += survives(type, bytes) ? 1 : 0;
    EXPECT_THAT(survivors, testing::AllOf(testing::Gt(0), testing::Lt(rounds))) << type.name;
  }
}

TEST(EncodedFuzz, AMutatedValueIsShownOrIsAnError) {
  std::mt19937_64 random(test_seed());
  fuzz(fuzz_rounds(1000), [&](const Schema& type, const std::string& bytes) {
    return expect_sound(type, mutated(bytes, random));
  });
}

TEST(EncodedFuzz, AMutatedDescriptorIsUsedOrIsAnError) {
  std::mt19937_64 random(test_seed());
  fuzz(fuzz_rounds(500), [&](Schema type, const std::string& bytes) {
    type.encoding.descriptor = mutated(type.encoding.descriptor, random);
    return expect_sound(type, bytes);
  });
}

TEST(EncodedFuzz, MutatedJsonGivesAValueThatGeneratedCodeAcceptsOrIsAnError) {
  std::mt19937_64 random(test_seed());
  fuzz(fuzz_rounds(2000), [&](const Schema& type, const std::string& /*bytes*/) {
    const bool is_scan = type.name == "lidar.Scan";
    try {
      const std::string bytes =
          encoded(type, mutated(is_scan ? kScanJson : kEverythingJson, random));
      EXPECT_TRUE(is_scan ? detail::is_flatbuffer_of<lidar::Scan>(as_bytes(bytes))
                          : robot::Everything().ParseFromString(bytes));
      return true;
    } catch (const tools::JsonError&) {
      return false;
    }
  });
}

}  // namespace
}  // namespace latchbus::test
