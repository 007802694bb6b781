// Protobuf and FlatBuffers as types of a bus, in C++.
#include <latchbus/latchbus.h>

#include "encodings/types.hpp"
#include "support/stored_bus.hpp"

namespace latchbus::test {
namespace {

using robot::Goal;
using robot::Stop;

TEST(Protobuf, AMessageOfAnySizeReachesEveryKindOfReader) {
  ScratchBus bus;
  Subscriber taken = bus->subscribe("goal");
  Subscriber polled = bus->subscribe("goal");
  Publisher<Goal> publisher = bus->publisher<Goal>("goal");
  Reader<Goal> reader = bus->reader<Goal>("goal");
  EXPECT_FALSE(reader.read());
  Goal reused = goal_at(9);
  // The first has no bytes at all, and the next two lie on each side of what is copied.
  for (const std::size_t size : {std::size_t{0}, kKiB - 3, kKiB - 2, 3 * kMiB}) {
    Goal goal;
    goal.set_label(std::string(size, 'x'));
    for (const bool tries : {false, true}) {
      const Seq seq = tries ? publisher.try_publish(goal).value() : publisher.publish(goal);
      EXPECT_TRUE(bus->get("goal")->text() == goal.SerializeAsString());
      EXPECT_EQ(reader.read()->seq, seq);
      EXPECT_EQ(reader.read()->value.label().size(), size);
      EXPECT_EQ(taken.try_next()->as<Goal>().label().size(), size);
      EXPECT_EQ(polled.poll([&](const UpdateView& update) { parse_into(update, reused); }), 1);
      EXPECT_TRUE(reused.SerializeAsString() == goal.SerializeAsString());
    }
  }
}

TEST(Protobuf, AnotherMessageIsRefusedThoughItWouldParse) {
  ScratchBus bus;
  bus->publisher<Goal>("goal").publish(goal_at(1));
  const auto is_refused = Fails(Errc::type_mismatch, {"robot.Goal", "robot.Stop"});
  Stop stop;
  EXPECT_THAT(thrown_by([&] { bus->publisher<Stop>("goal").publish(stop); }), is_refused);
  EXPECT_THAT(thrown_by([&] { bus->reader<Stop>("goal").read(); }), is_refused);
  EXPECT_THAT(thrown_by([&] { static_cast<void>(bus->get("goal")->as<Stop>()); }), is_refused);
  EXPECT_THAT(thrown_by([&] { parse_into(*bus->get("goal"), stop); }), is_refused);
  EXPECT_THAT(thrown_by([&] { bus->put("goal", "bytes"); }), Fails(Errc::type_mismatch));
  bus->put("plain", goal_at(1).SerializeAsString());
  EXPECT_THAT(thrown_by([&] { static_cast<void>(bus->get("plain")->as<Goal>()); }),
              Fails(Errc::type_mismatch));
  EXPECT_EQ(bus->get("goal")->seq(), 1);
}

TEST(Protobuf, AMessageThatLacksARequiredFieldIsNeitherPublishedNorRead) {
  ScratchBus bus;
  Publisher<legacy::Order> publisher = bus->publisher<legacy::Order>("order");
  EXPECT_THAT(thrown_by([&] { publisher.publish({}); }),
              Fails(Errc::invalid_argument, {"required id"}));
  EXPECT_EQ(publisher.try_publish({}).error(), Errc::invalid_argument);
  EXPECT_FALSE(bus->get("order"));
  for (const std::string bytes : {"", "\x08"}) {
    bus->put_as("order", type_of<legacy::Order>(), as_bytes(bytes));
    EXPECT_THAT(thrown_by([&] { static_cast<void>(bus->get("order")->as<legacy::Order>()); }),
                Fails(Errc::type_mismatch, {"not a well-formed legacy.Order"}));
  }
}

TEST(Protobuf, ANewerPublisherTakesOverAndEachValueKeepsItsDescriptor) {
  ScratchBus bus;
  bus->configure("goal", {.history = 4});
  const Schema newer = proto_type(R"(syntax = "proto3"; package robot;
      message Goal { string name = 3; int32 priority = 9; })",
                                  "robot.Goal");
  Publisher<Goal> older = bus->publisher<Goal>("goal");
  older.publish(goal_at(1));
  bus->put_as("goal", newer, as_bytes("\x1a\x02up\x48\x07"));
  EXPECT_EQ(bus->reader<Goal>("goal").read()->value.label(), "up");
  older.publish(goal_at(3));
  EXPECT_EQ(bus->get("goal", 2)->schema(), newer);
  EXPECT_EQ(bus->get("goal", 3)->schema(), type_of<Goal>());

  const Schema broken = proto_type(
      R"(syntax = "proto3"; package robot; message Goal { double max_speed = 2; })", "robot.Goal");
  const auto names_the_field = Fails(Errc::type_mismatch, {"field 2", "max_speed"});
  EXPECT_THAT(thrown_by([&] { bus->put_as("goal", broken, {}); }), names_the_field);
  bus->put_as("other", broken, {});
  EXPECT_THAT(thrown_by([&] { bus->reader<Goal>("other").read(); }), names_the_field);
}

TEST(Flatbuffers, ALargeBufferIsReadInPlace) {
  ScratchBus bus;
  Subscriber subscriber = bus->subscribe("scan");
  Publisher<ScanBuffer> publisher = bus->publisher<ScanBuffer>("scan");
  publisher.publish(scan_of(7, kMiB));
  const Value value = *bus->get("scan");
  const auto sample = bus->reader<ScanBuffer>("scan").read();
  publisher.publish(scan_of(8, kMiB));
  EXPECT_EQ(value.view<ScanBuffer>(), lidar::GetScan(value.bytes().data()));
  EXPECT_EQ(sample->value.get(), value.view<ScanBuffer>());
  EXPECT_EQ(sample->value->frame(), 7);
  EXPECT_NE(value.as<ScanBuffer>().get(), value.view<ScanBuffer>());
  EXPECT_EQ(value.as<ScanBuffer>()->pixels()->size(), kMiB);
  std::uint64_t frames = 0;
  subscriber.poll([&](const UpdateView& update) { frames += update.view<ScanBuffer>()->frame(); });
  EXPECT_EQ(frames, 7 + 8);
}

TEST(Flatbuffers, ABuilderIsFinishedWithItsIdentifierOrElseIsVerified) {
  ScratchBus bus;
  Publisher<ScanBuffer> publisher = bus->publisher<ScanBuffer>("scan");
  flatbuffers::FlatBufferBuilder builder;
  EXPECT_EQ(publisher.try_publish(builder).error(), Errc::type_mismatch);
  EXPECT_THAT(thrown_by([&] { publisher.publish(builder); }),
              Fails(Errc::type_mismatch, {"lidar.Scan"}));
  publisher.publish(builder, lidar::CreateScan(builder, 5));
  EXPECT_TRUE(lidar::ScanBufferHasIdentifier(bus->get("scan")->bytes().data()));
  EXPECT_EQ(publisher.publish(builder), 2);
  EXPECT_EQ(publisher.try_publish(builder).value(), 3);
  EXPECT_EQ(bus->reader<ScanBuffer>("scan").read()->value->frame(), 5);
}

TEST(Flatbuffers, AnotherTableOrAMalformedBufferIsRefused) {
  ScratchBus bus;
  bus->publisher<ScanBuffer>("scan").publish(scan_of(1));
  const auto is_refused = Fails(Errc::type_mismatch, {"lidar.Scan", "lidar.Halt"});
  EXPECT_THAT(thrown_by([&] { bus->publisher<HaltBuffer>("scan"); }), is_refused);
  EXPECT_THAT(thrown_by([&] { static_cast<void>(bus->get("scan")->view<HaltBuffer>()); }),
              is_refused);
  EXPECT_THAT(thrown_by([&] { bus->publisher<Goal>("scan"); }), Fails(Errc::type_mismatch));

  const ScanBuffer whole = scan_of(1, 100);
  bus->put_as("scan", type_of<ScanBuffer>(), whole.bytes().first(whole.bytes().size() - 50));
  const auto is_malformed = Fails(Errc::type_mismatch, {"not a well-formed lidar.Scan"});
  EXPECT_THAT(thrown_by([&] { static_cast<void>(bus->get("scan")->view<ScanBuffer>()); }),
              is_malformed);
  EXPECT_THAT(thrown_by([&] { static_cast<void>(bus->get("scan")->as<ScanBuffer>()); }),
              is_malformed);
  EXPECT_THAT(thrown_by([&] { bus->reader<ScanBuffer>("scan").read(); }), is_malformed);
}

TEST(Flatbuffers, AnOlderVersionReadsWithTheNewFieldsDefaults) {
  ScratchBus bus;
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(lidar::CreateScan(builder, 5));
  bus->put_as("scan", fbs_type("namespace lidar; table Scan { frame: ulong; } root_type Scan;"),
              detail::finished_bytes(builder));
  EXPECT_EQ(bus->reader<ScanBuffer>("scan").read()->value->range(), 30);
  bus->publisher<ScanBuffer>("scan").publish(scan_of(6));
  const Schema broken = fbs_type("namespace lidar; table Scan { frame: uint; } root_type Scan;");
  EXPECT_THAT(thrown_by([&] { bus->publisher_as("scan", broken); }),
              Fails(Errc::type_mismatch, {"'frame'"}));
}

TEST(Encoded, HistoryAndDiffsKeepMessages) {
  ScratchBus bus;
  bus->configure("#", {.history = 2});
  for (const int number : {1, 2}) {
    bus->publisher<Goal>("goal").publish(goal_at(number, std::string(5000, 'x')));
    bus->publisher<ScanBuffer>("scan").publish(scan_of(number, 5000));
  }
  EXPECT_EQ(bus->get("goal", 1)->as<Goal>().target().x(), 1);
  EXPECT_EQ(bus->get("scan", 1)->view<ScanBuffer>()->frame(), 1);
  for (const char* key : {"goal", "scan"}) {
    EXPECT_TRUE(as_text(bus->diff(key, 1, 2)->apply(bus->get(key, 1)->bytes())) ==
                bus->get(key)->text());
  }
}

TEST(Encoded, StoredKeysAndStreamsKeepEachVersionsTypeAcrossAReboot) {
  StoredBus bus;
  bus->persist("#");
  bus->stream("all", {.pattern = "#"});
  // Its descriptor is far larger than a record of the store usually is.
  std::string text = R"(syntax = "proto3"; package robot; message Goal { string label = 3; )";
  for (int number = 100; number < 4000; ++number) {
    text += "int32 spare_" + std::to_string(number) + " = " + std::to_string(number) + ';';
  }
  const Schema wide = proto_type(text + '}', "robot.Goal");
  bus->publisher<Goal>("goal").publish({});
  bus->put_as("goal", wide, as_bytes("\x1a\x02up"));
  bus->publisher<ScanBuffer>("scan").publish(scan_of(7, 100'000));
  bus.reboot();

  EXPECT_EQ(bus->get("goal")->as<Goal>().label(), "up");
  EXPECT_TRUE(bus->get("goal")->schema() == wide);
  EXPECT_EQ(bus->get("scan")->view<ScanBuffer>()->frame(), 7);
  EXPECT_THAT(thrown_by([&] { bus->publisher<Stop>("goal"); }), Fails(Errc::type_mismatch));
  StreamReader reader = bus->stream("all").read();
  EXPECT_TRUE(reader.try_next()->schema() == type_of<Goal>());
  EXPECT_EQ(reader.try_next()->as<Goal>().label(), "up");
  EXPECT_EQ(reader.try_next()->view<ScanBuffer>()->pixels()->size(), 100'000);
}

TEST(Encoded, AServiceTakesAndGivesEither) {
  ScratchBus bus;
  auto scanner = bus->server<Goal, ScanBuffer>("scan");
  auto planner = bus->server<ScanBuffer, Goal>("plan");
  for (const std::size_t size : {std::size_t{0}, kMiB}) {
    Call<ScanBuffer> scan =
        bus->client<Goal, ScanBuffer>("scan").send(goal_at(1, std::string(size, 'x')));
    auto goal = scanner.next(kLongWait).value();
    goal.reply(scan_of(7, goal.value().label().size()));
    Call<Goal> plan = bus->client<ScanBuffer, Goal>("plan").send(scan.get(kLongWait));
    auto image = planner.next(kLongWait).value();
    image.reply(goal_at(image.value()->pixels()->size()));
    EXPECT_EQ(plan.get(kLongWait).target().x(), size);
  }
  const auto join_as_another = [&] { static_cast<void>(bus->client<Stop, ScanBuffer>("scan")); };
  EXPECT_THAT(thrown_by(join_as_another), Fails(Errc::type_mismatch, {"robot.Stop"}));
}

TEST(Encoded, AClientOfAnotherVersionIsServed) {
  ScratchBus bus;
  auto server = bus->server<Goal, Goal>("echo");
  const Schema newer = proto_type(
      R"(syntax = "proto3"; package robot; message Goal { string name = 3; int32 priority = 9; })",
      "robot.Goal");
  Call<> call = bus->client_as("echo", newer, newer).send("\x1a\x02up");
  auto request = server.next(kLongWait).value();
  request.reply(goal_at(1, request.value().label() + "!"));
  EXPECT_EQ(call.get(kLongWait).as<Goal>().label(), "up!");
}

TEST(Encoded, CWritesAndReadsWhatCppDoes) {
  ScratchBus bus;
  latchbus_bus_options options{};
  options.struct_size = sizeof options;
  options.directory = bus.options().directory.c_str();
  latchbus_bus* own = nullptr;
  ASSERT_EQ(latchbus_open(ScratchBus::kName, &options, &own), LATCHBUS_OK);
  const auto put = [&](const char* key, const Schema& type, const std::string& bytes) {
    const auto& [encoding, format, descriptor] = type.encoding;
    const latchbus_schema* schema = nullptr;
    EXPECT_EQ(latchbus_encoded_schema(type.name.c_str(), encoding.c_str(), format.c_str(),
                                      descriptor.data(), descriptor.size(), &schema),
              LATCHBUS_OK);
    const latchbus_status status =
        latchbus_put_as(own, key, schema, bytes.data(), bytes.size(), nullptr);
    latchbus_free(schema);
    return status;
  };
  EXPECT_EQ(put("goal", type_of<Goal>(), goal_at(2).SerializeAsString()), LATCHBUS_OK);
  EXPECT_EQ(put("goal", type_of<Stop>(), ""), LATCHBUS_TYPE_MISMATCH);
  EXPECT_EQ(bus->get("goal")->as<Goal>().target().x(), 2);

  bus->publisher<ScanBuffer>("scan").publish(scan_of(7));
  latchbus_value* const value = latchbus_value_new();
  EXPECT_EQ(latchbus_get(own, "scan", value), LATCHBUS_OK);
  EXPECT_EQ(lidar::GetScan(latchbus_value_data(value))->frame(), 7);
  EXPECT_EQ(
      put("scan", fbs_type("namespace lidar; table Scan { frame: int; } root_type Scan;"), ""),
      LATCHBUS_TYPE_MISMATCH);
  EXPECT_THAT(latchbus_last_error(), testing::HasSubstr("'frame'"));
  latchbus_value_free(value);
  latchbus_close(own);
}

TEST(Encoded, FiltersSeeIntoJsonAndSayThatTheyCannotSeeIntoOthers) {
  ScratchBus bus;
  const Schema note = encoded_schema("Note", {"json"});
  bus->put_as("note", note, as_bytes(R"({"level":9})"));
  Subscriber subscriber = bus->subscribe("note", {.where = "level > 5"});
  EXPECT_EQ(text_of(subscriber.try_next()), R"({"level":9})");
  bus->put_as("note", note, as_bytes(R"({"level":1})"));
  bus->put_as("note", note, as_bytes(R"({"level":6})"));
  EXPECT_EQ(text_of(subscriber.try_next()), R"({"level":6})");
  bus->publisher<Goal>("goal").publish({});
  EXPECT_THAT(
      thrown_by([&] { static_cast<void>(bus->subscribe("goal", {.where = "max_speed > 1"})); }),
      Fails(Errc::invalid_argument, {"cannot see into"}));
}

TEST(Encoded, AMutatedValueIsReadWithinItsBoundsOrIsRefused) {
  ScratchBus bus;
  std::mt19937_64 random(test_seed());
  Publisher<> scans = bus->publisher_as("scan", type_of<ScanBuffer>());
  Publisher<> messages = bus->publisher_as("all", type_of<robot::Everything>());
  const std::string scan = as_text(full_scan().bytes());
  const std::string message = everything().SerializeAsString();
  const google::protobuf::LogSilencer silence;
  int refused = 0;
  const auto attempt = [&](const auto& read) {
    try {
      read();
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), Errc::type_mismatch);
      ++refused;
    }
  };
  const int rounds = fuzz_rounds(2000);
  for (int round = 0; round < rounds; ++round) {
    scans.publish(mutated(scan, random));
    messages.publish(mutated(message, random));
    attempt([&] { static_cast<void>(bus->get("all")->as<robot::Everything>()); });
    attempt([&] {
      const Value value = *bus->get("scan");
      if (const auto* const pixels = value.view<ScanBuffer>()->pixels()) {
        EXPECT_LE(static_cast<const void*>(pixels->data() + pixels->size()),
                  value.bytes().data() + value.size());
      }
    });
  }
  EXPECT_THAT(refused, testing::AllOf(testing::Gt(rounds / 2), testing::Lt(2 * rounds)));
}

}  // namespace
}  // namespace latchbus::test
