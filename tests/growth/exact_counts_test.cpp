// What a subscriber was never offered is not counted as missed.
#include <thread>

#include "bus/helpers.hpp"
#include "growth/helpers.hpp"
#include "support/stored_bus.hpp"

namespace latchbus::test {
namespace {

using testing::SizeIs;

TEST(Joining, KeepsHundredsOfLargeInitialValuesThatAreThenReplaced) {
  constexpr std::size_t kKeys = 600;
  ScratchBus bus(kNoHousekeeping);
  put_keys(*bus, kKeys, patterned(2000, 1));
  Subscriber subscriber = bus->subscribe("#");
  put_keys(*bus, kKeys, patterned(2000, 2));
  EXPECT_EQ(count_updates(subscriber), 2 * kKeys);
  EXPECT_EQ(subscriber.missed(), 0);
}

TEST(Joining, MissesNothingUnderBackPressureThoughItCannotHoldAllInitialValues) {
  constexpr std::size_t kKeys = 24;
  ScratchBus bus({.capacity_bytes = 64 * kMiB, .housekeeping_thread = false});
  put_keys(*bus, kKeys, patterned(250 * kKiB, 1));  // Over a sixteenth of the bus.
  Subscriber subscriber = bus->subscribe("#");
  for (std::size_t number = 0; number < kKeys; ++number) {
    bus->publisher(numbered(number), {.backpressure = true}).publish("newer");
  }
  std::size_t newer = 0;
  std::size_t initial = 0;
  while (const std::optional<Update> update = subscriber.try_next()) {
    ++(update->seq() == 1 ? initial : newer);
    EXPECT_EQ(update->missed(), 0);
  }
  EXPECT_EQ(newer, kKeys);
  EXPECT_LT(initial, kKeys) << "the test needs some values to wait their turn";
  EXPECT_EQ(subscriber.missed(), 0);
  EXPECT_TRUE(subscriber.caught_up());
}

TEST(Joining, AsKeysAreErasedMissesNothingAndEndsWithNone) {
  constexpr std::size_t kKeys = 1500;
  ScratchBus bus(kNoHousekeeping);
  for (int round = 0; round < 6; ++round) {
    put_keys(*bus, kKeys);
    std::jthread eraser([&] {
      for (std::size_t left = kKeys; left > 0; --left) bus->erase(numbered(left - 1));
    });
    Subscriber subscriber = bus->subscribe("#");
    eraser.join();
    int known = 0;
    for (const Update& update : drain(subscriber)) known += update.kind() == Kind::erased ? -1 : 1;
    ASSERT_EQ(subscriber.missed(), 0);
    ASSERT_EQ(known, 0);
    ASSERT_TRUE(subscriber.caught_up());
  }
}

TEST(Joining, AKeyInADroppedKeysPlaceIsHeardOnlyUnderItsOwnName) {
  ScratchBus bus({.capacity_bytes = kSmallCapacity, .housekeeping_thread = false});
  Subscriber subscriber = bus->subscribe("mine/#", {.queue_depth = 1});
  for (const std::string key : {"mine/first", "theirs", "mine/second"}) {
    std::vector<std::string> heard;
    for (const int versions : {1, 1, 3}) {  // The last overflows, and starts a recovery.
      for (int version = 0; version < versions; ++version) bus->put(key, "x");
      bus->put("mine/busy", "x");
      for (const Update& update : drain(subscriber)) heard.emplace_back(update.key());
    }
    std::erase(heard, "mine/busy");
    EXPECT_EQ(heard, std::vector<std::string>(key == "theirs" ? 0 : 3, key));
    bus->erase(key);
    drain(subscriber);
    drop_erased_keys(*bus);
  }
}

/// A store that has two keys at number 50, and a running bus that does not know of it.
class LateStore : public testing::Test {
 protected:
  LateStore() {
    stored_->persist("#");
    for (int version = 0; version < 50; ++version) put_keys(*stored_, 2, "stored");
    stored_.shut_down();
  }
  void attach() const {
    BusOptions options = bus_.options();
    options.store_dir = stored_.store();
    static_cast<void>(Bus::open(ScratchBus::kName, options));
  }

  StoredBus stored_{kNoHousekeeping};
  ScratchBus bus_{kNoHousekeeping};
};

TEST_F(LateStore, SkipsNumbersThatAreNotMissed) {
  Subscriber subscriber = bus_->subscribe("#");
  bus_->put("k/0", "early");
  EXPECT_THAT(drain(subscriber), SizeIs(1));
  attach();
  const std::vector<Update> updates = drain(subscriber);
  ASSERT_THAT(updates, SizeIs(2));
  for (const Update& update : updates) {
    EXPECT_GE(update.seq(), 50);
    EXPECT_EQ(update.missed(), 0);
  }
  EXPECT_EQ(subscriber.missed(), 0);
}

TEST_F(LateStore, GivesItsValueAfterADefaultThatIsStillQueued) {
  Subscriber every = bus_->subscribe("k/0");
  Subscriber latest = bus_->subscribe("k/0", {.delivery = Delivery::latest});
  ASSERT_TRUE(bus_->put_if("k/0", "default", 0));
  attach();
  EXPECT_EQ(every.try_next().value().text(), "default");
  EXPECT_EQ(every.try_next().value().text(), "stored");
  EXPECT_EQ(every.missed(), 0);
  EXPECT_EQ(latest.try_next().value().text(), "stored");
  EXPECT_EQ(latest.missed(), 1);
}

TEST_F(LateStore, LeavesWhatWasReallyMissedOnEitherSideCounted) {
  Subscriber subscriber = bus_->subscribe("#", {.delivery = Delivery::latest});
  for (int version = 0; version < 3; ++version) bus_->put("k/0", "early");
  attach();
  for (int version = 0; version < 2; ++version) put_keys(*bus_, 2, "late");
  // Each key also has the version that the attaching gave it.
  for (const Update& update : drain(subscriber)) {
    EXPECT_EQ(update.missed(), update.key() == "k/0" ? 5 : 2) << update.key();
  }
  EXPECT_EQ(subscriber.missed(), 7);
}

TEST(Unreported, MissesWaitForTheKeysNextUpdate) {
  ScratchBus bus(kNoHousekeeping);
  Subscriber by_kind = bus->subscribe("key", {.queue_depth = 1, .kinds = Kind::erased});
  Subscriber restarted = bus->subscribe("key", {.queue_depth = 1});
  for (int version = 0; version < 5; ++version) bus->put("key", "x");
  EXPECT_THAT(drain(by_kind), SizeIs(0));
  restarted.restart();
  EXPECT_EQ(restarted.try_next().value().missed(), 4);
  bus->erase("key");
  EXPECT_EQ(by_kind.try_next().value().missed(), 4);
  EXPECT_EQ(restarted.try_next().value().missed(), 0);
}

}  // namespace
}  // namespace latchbus::test
