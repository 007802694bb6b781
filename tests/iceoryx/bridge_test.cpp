// latchbus-iceoryx, between a bus and ordinary iceoryx programs under a daemon of the tests' own.
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <list>
#include <thread>

#include "arrays/messages.hpp"
#include "bridge/service.hpp"
#include "common/schema_json.hpp"
#include "common/text.hpp"
#include "common/value_type.hpp"
#include "iceoryx/radar.hpp"

LATCHBUS_DESCRIBE(Radar, range, bearing);

namespace latchbus::test {
namespace {

using testing::HasSubstr;

constexpr const char* kPools = R"([general]
version = 1
[[segment]]
[[segment.mempool]]
size = 128
count = 2000
[[segment.mempool]]
size = 4096
count = 2
)";

bool a_daemon_is_running() {
  const int lock = open("/tmp/iox-unique-roudi.lock", O_RDONLY | O_CLOEXEC);
  if (lock < 0) return errno != ENOENT;
  const bool is_held = flock(lock, LOCK_SH | LOCK_NB) != 0;
  close(lock);
  return is_held;
}

class Iceoryx : public testing::Test {
 protected:
  void SetUp() override {
    if (a_daemon_is_running()) GTEST_SKIP() << "someone else's iox-roudi is running";
  }

  /// Each is asked to go, so that it leaves nothing in /tmp or /dev/shm.
  void TearDown() override {
    for (Service& program : programs) program.terminate();
    if (daemon) daemon->terminate();
  }

  /// One that loses a race for the lock never says that it is ready, so nothing joins the winner.
  void start_daemon() {
    daemon.emplace(Arguments{IOX_ROUDI, "--config-file", write_file(files.path() / "pools", kPools),
                             "--monitoring-mode", "off", "--kill-delay", "1"});
    if (!daemon->says("RouDi is ready for clients")) throw std::runtime_error(daemon->output());
  }

  Service& launch(const Arguments& arguments) {
    return programs.emplace_front(bridge_command(LATCHBUS_ICEORYX, bus) + arguments);
  }

  Service& start_bridge(const Arguments& arguments) {
    if (!daemon) start_daemon();
    Service& bridge = launch(arguments);
    EXPECT_TRUE(bridge.says("joining") && reports("state", "connected"));
    return bridge;
  }

  Service& start_peer(const Arguments& arguments, const std::string& ready) {
    if (!daemon) start_daemon();
    const std::string name = files.path().filename().string() + std::to_string(programs.size());
    Service& peer = programs.emplace_front(Arguments{ICEORYX_PEER, name} + arguments);
    EXPECT_TRUE(peer.says(ready));
    return peer;
  }
  Service& publish(const Arguments& service, int first, int last) {
    return start_peer(
        Arguments{"publish"} + service + Arguments{std::to_string(first), std::to_string(last)},
        "sent");
  }
  Service& subscribe(const Arguments& service, int history = 0) {
    return start_peer(Arguments{"subscribe"} + service + Arguments{std::to_string(history)},
                      "ranges:");
  }

  bool reports(const std::string& member, const std::string& text) {
    return eventually(
        [&] { return member_of(bus->get("latchbus/iceoryx/default"), member) == text; });
  }
  bool has_range(const std::string& key, double range) {
    return eventually(
        [&] { return bus->get(key) && bus->get(key)->as_unchecked<Radar>().range == range; });
  }
  void put_range(const std::string& key, double range) {
    bus->publisher<Radar>(key).publish({range, 0});
  }

  const Arguments kFront = {"radar", "front", "object"};
  const std::string kFrontKey = "radar/front/object";
  ScratchBus bus;
  ScratchDirectory files;
  std::optional<Service> daemon;
  std::list<Service> programs;
};

TEST_F(Iceoryx, EverySampleOfAServiceThatAppearsLaterReachesTheBusWithItsType) {
  const std::string type =
      write_file(files.path() / "radar.json", tools::schema_to_json(schema_of<Radar>()));
  start_bridge({"--in", "radar/#", "--type", "radar/+/object=" + type});
  Subscriber subscriber = bus->subscribe("radar/#");
  publish({"lidar", "front", "cloud"}, 1, 1);
  Service& publisher = publish(kFront, 1, 200);
  for (int range = 1; range <= 200; ++range) {
    ASSERT_EQ(subscriber.next(kLongWait).value().as<Radar>().range, range);
  }
  publisher.terminate();
  EXPECT_EQ(bus->schema(bus->get(kFrontKey).value()), schema_of<Radar>());
  EXPECT_FALSE(bus->get("lidar/front/cloud"));
}

TEST_F(Iceoryx, EncodedMessagesOfAnySizeCrossToAnotherBusThatNamesTheirTypes) {
  const std::string goal = SCHEMAS "/robot.proto:Goal";
  const std::string scan = SCHEMAS "/lidar.fbs";
  start_bridge({"--out", "robot/#"});
  ScratchBus far;
  programs.emplace_front(bridge_command(LATCHBUS_ICEORYX, far) +
                         Arguments{"--id", "far", "--in", "robot/#", "--type",
                                   "robot/a/goal=" + goal, "--type", "robot/a/scan=" + scan});
  const auto expect_to_cross = [&](const char* key, const std::string& named, const char* json) {
    const Schema type = tools::type_named(named);
    const std::string bytes = tools::bytes_from_text(type, json);
    bus->put_as(key, type, tools::bytes_of(bytes));
    ASSERT_TRUE(comes_to_hold(*far, key, bytes));
    EXPECT_TRUE(far->get(key)->schema() == type);
  };
  expect_to_cross("robot/a/goal", goal, R"({"label":"dock"})");
  expect_to_cross("robot/a/goal", goal, "{}");
  expect_to_cross("robot/a/scan", scan, R"({"frame":7,"pixels":[1,2,3]})");
  programs.front().terminate();
  programs.pop_front();
}

TEST_F(Iceoryx, ATensorAndAnOlderStructCrossToAnotherBusThatNamesTheirTypes) {
  const Schema older = control::version<control::OldGains>();
  const std::string file = write_file(files.path() / "gains.json", tools::schema_to_json(older));
  start_bridge({"--out", "robot/#"});
  ScratchBus far;
  programs.emplace_front(bridge_command(LATCHBUS_ICEORYX, far) +
                         Arguments{"--id", "far", "--in", "robot/#", "--type",
                                   "robot/a/gains=" + file, "--type", "robot/a/image=tensor"});
  bus->put_as("robot/a/gains", older, object_bytes(control::OldGains{-7, 9, 2}));
  bus->publisher<Tensor<float>>("robot/a/image").publish(Tensor<float>({2, 3}));
  ASSERT_TRUE(eventually([&] { return far->get("robot/a/gains") && far->get("robot/a/image"); }));
  EXPECT_EQ(far->get("robot/a/gains")->as<control::Gains>().limit, -7);
  EXPECT_TRUE(far->get("robot/a/image")->as<Tensor<float>>().shape() == Shape({2, 3}));
  programs.front().terminate();
  programs.pop_front();
}

TEST_F(Iceoryx, ATypedSubscriberGetsEachValueAndALateOneTheLast) {
  Service& early = subscribe(kFront);
  put_range(kFrontKey, 1);
  start_bridge({"--out", "radar/#"});
  put_range(kFrontKey, 2);
  put_range(kFrontKey, 3);
  EXPECT_TRUE(early.says("ranges: 1; 2; 3;"));
  EXPECT_TRUE(subscribe(kFront, 1).says("ranges: 3;"));

  bus->erase(kFrontKey);
  EXPECT_TRUE(reports("sent", "3") && reports("publishers", "0"));
  put_range(kFrontKey, 4);
  EXPECT_TRUE(early.says(" 3; 4;"));
}

TEST_F(Iceoryx, AnArrayCrossesAsAChunkOfItsItems) {
  Service& subscriber = subscribe({"radar", "rear", "object"});
  start_bridge({"--in", "radar/front/#", "--type", "radar/#=f64[]", "--out", "radar/rear/#"});
  publish(kFront, 7, 7);
  ASSERT_TRUE(reports("received", "1"));
  const auto numbers = bus->get(kFrontKey).value().as<Array<double>>();
  ASSERT_EQ(numbers.size(), sizeof(Radar) / sizeof(double));
  EXPECT_EQ(numbers.items().front(), 7);

  bus->publisher<Array<double>>("radar/rear/object").publish(numbers);
  EXPECT_TRUE(subscriber.says("ranges: 7;"));
  bus->publisher<Array<double>>("radar/rear/empty").publish(Array<double>());
  bus->publisher<Tensor<float>>("radar/rear/tensor").publish(Tensor<float>({2, 3}));
  EXPECT_TRUE(reports("sent", "3"));
}

TEST_F(Iceoryx, ABlockingSubscriberMissesNothingAndCannotKeepTheBridgeFromStopping) {
  Service& slow = start_peer(Arguments{"block"} + kFront + Arguments{"0"}, "ranges:");
  Service& bridge = start_bridge({"--out", "radar/#"});
  slow.child().stop();
  std::string expected = "ranges:";
  for (int range = 1; range <= 300; ++range) {
    put_range(kFrontKey, range);
    expected += ' ' + std::to_string(range) + ';';
  }
  EXPECT_TRUE(reports("sent", "256")) << "its queue is full";
  slow.child().resume();
  EXPECT_TRUE(slow.says(expected));

  slow.child().stop();
  for (int range = 1; range <= 300; ++range) put_range(kFrontKey, range);
  EXPECT_TRUE(reports("sent", "556"));
  EXPECT_EQ(bridge.terminate(), 0);
  slow.child().resume();
}

TEST_F(Iceoryx, ADaemonThatIsSlowToSeeTheBridgeOffCannotKeepItFromStopping) {
  Service& bridge = start_bridge({"--both", "radar/#"});
  daemon->child().stop();
  kill(bridge.child().pid(), SIGTERM);
  // The stall is the fault under test: the runtime's own thread wakes in it, every 300 ms.
  std::this_thread::sleep_for(std::chrono::seconds(1));
  daemon->child().resume();
  EXPECT_TRUE(bridge.ends(0));
}

TEST_F(Iceoryx, NothingEchoesEvenAfterTheBridgeIsKilled) {
  Service& listener = subscribe(kFront);
  Service& bridge = start_bridge({"--both", "#"});
  put_range(kFrontKey, 1);
  ASSERT_TRUE(listener.says(" 1;"));
  publish(kFront, 2, 2);
  ASSERT_TRUE(has_range(kFrontKey, 2));

  bridge.child().kill();
  start_bridge({"--both", "#"});
  put_range(kFrontKey, 3);
  EXPECT_TRUE(listener.says("ranges: 1; 2; 3;"));
  publish(kFront, 4, 4);
  ASSERT_TRUE(has_range(kFrontKey, 4));
  EXPECT_EQ(bus->get(kFrontKey)->seq(), 4);
  EXPECT_EQ(bus->schema(*bus->get(kFrontKey)), schema_of<Radar>());
}

TEST_F(Iceoryx, HistoryIsOnTheBusBeforeTheBridgeIsConnectedAndSoReplacesNoLaterWrite) {
  constexpr int kServices = 3;
  for (int number = 0; number < kServices; ++number) {
    publish({"radar", std::to_string(number), "object"}, 1, 1);
  }
  Subscriber health = bus->subscribe("latchbus/iceoryx/default");
  start_bridge({"--in", "radar/#"});
  std::optional<Value> report;
  while (member_of(report, "state") != "connected") report = health.next(kLongWait).value();
  EXPECT_EQ(member_of(report, "received"), std::to_string(kServices));
}

TEST_F(Iceoryx, ASampleThatWasCarriedOnceDoesNotUndoALaterWrite) {
  publish(kFront, 1, 1);
  Service& bridge = start_bridge({"--in", "radar/#"});
  ASSERT_TRUE(has_range(kFrontKey, 1) && reports("received", "1"));
  bridge.child().kill();
  bus->erase(kFrontKey);
  bus->put(kFrontKey, "later");
  start_bridge({"--in", "radar/#"});
  EXPECT_EQ(text_of(bus->get(kFrontKey)), "later");
}

TEST_F(Iceoryx, NamesAreEscapedPrefixedOrMapped) {
  publish({"a/b", "50%", "rt/+scan"}, 7, 7);
  publish(kFront, 8, 8);
  Service& listener = subscribe({"$x", "#", "y/z"});
  put_range("iox/%24x/%23/y/z", 9);
  start_bridge({"--key-prefix", "iox", "--map", "front=" + kFrontKey, "--both", "#"});
  EXPECT_TRUE(has_range("iox/a%2fb/50%25/rt/%2bscan", 7));
  EXPECT_TRUE(has_range("front", 8));
  EXPECT_TRUE(listener.says(" 9;"));
  EXPECT_TRUE(reports("subscribers", "3")) << "the daemon's own services are left out";
}

TEST_F(Iceoryx, WhatIceoryxCannotCarryIsNamedAndTheBusIsUnaffected) {
  Service& listener = subscribe(kFront);
  Service& bridge = start_bridge({"--out", "#"});
  const auto is_refused = [&](const std::string& key, std::size_t size, const std::string& words) {
    bus->put(key, std::string(size, 'x'));
    return bridge.says(words) && bus->get(key)->size() == size;
  };
  EXPECT_TRUE(is_refused("a/b/" + std::string(101, 'c'), 1, "its event has 101 bytes"));
  EXPECT_TRUE(is_refused("short", 1, "needs three levels"));
  EXPECT_TRUE(is_refused("a/b/100%", 1, "no escape"));
  EXPECT_TRUE(is_refused("Introspection/RouDi_ID/Port", 1, "iox-roudi's own"));
  EXPECT_TRUE(is_refused("a/b/large", 4097, "too large for iceoryx's pools"));
  bus->put("a/b/" + std::string(100, 'c'), "");
  bus->put("a/b/fits", std::string(4096, 'x'));
  bus->put("a/b/fits too", std::string(4096, 'x'));
  EXPECT_TRUE(is_refused("a/b/third", 4096, "has no free chunk"));
  put_range(kFrontKey, 1);
  EXPECT_TRUE(listener.says(" 1;"));
  EXPECT_TRUE(reports("sent", "4"));

  for (int number = 0; number < 250; ++number) bus->put("many/keys/" + std::to_string(number), "x");
  EXPECT_TRUE(bridge.says("at most 250 keys"));
  const Service& taker = launch({"--id", "taker", "--key-prefix", "in", "--in", "in/#"});
  EXPECT_TRUE(taker.says("joining"));
  publish({"one", "too", "many"}, 1, 1);
  EXPECT_TRUE(taker.says("at most 250 services"));
  EXPECT_EQ(bridge.terminate(), 0);
  EXPECT_TRUE(reports("state", "stopped"));
}

TEST_F(Iceoryx, ASampleOfAnotherSizeThanItsKeysTypeIsRefused) {
  bus->publisher<int>(kFrontKey).publish(5);
  const Service& bridge = start_bridge({"--in", kFrontKey});
  publish(kFront, 1, 1);
  EXPECT_TRUE(bridge.says("cannot take \"radar/front/object\""));
  EXPECT_EQ(bus->get(kFrontKey)->as<int>(), 5);
}

TEST_F(Iceoryx, AnAbsentDaemonOrABadOptionIsAnErrorAtOnce) {
  EXPECT_TRUE(launch({"--in", "#"}).ends(2, "iox-roudi is not running"));
  EXPECT_TRUE(launch({}).ends(2, "nothing to carry"));
  EXPECT_TRUE(launch({"--out", std::string(101, 's') + "/i/e"}).ends(2, "iceoryx allows 100"));
  EXPECT_TRUE(launch({"--map", "a=s/i/e", "--map", "b=s/i/e"}).ends(2, "repeats"));
  EXPECT_TRUE(launch({"--type", "#=" + write_file(files.path() / "type", "{}")})
                  .ends(2, "does not hold a schema"));
  EXPECT_EQ(bus->stats().keys, 0);
}

TEST_F(Iceoryx, TheDaemonsDeathEndsTheBridgeAndANewOneCarriesOn) {
  put_range(kFrontKey, 1);
  Service& bridge = start_bridge({"--both", "#"});
  daemon->child().kill();
  EXPECT_TRUE(bridge.ends(2, "iox-roudi has ended"));
  EXPECT_THAT(text_of(bus->get("latchbus/iceoryx/default")), HasSubstr("failed"));

  daemon.reset();
  start_bridge({"--both", "#"});
  EXPECT_TRUE(subscribe(kFront, 1).says(" 1;"));
}

}  // namespace
}  // namespace latchbus::test
