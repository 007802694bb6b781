// A bus whose free memory is in pieces gathers them, and nobody can tell.
#include <thread>

#include "room/fill.hpp"
#include "support/stored_bus.hpp"

namespace latchbus::test {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kCapacity = 4 * kMiB;
const BusOptions kSmallBus{.capacity_bytes = kCapacity, .housekeeping_thread = false};

struct History {
  std::string prefix;
  std::vector<std::size_t> sizes;
};

class AfterBurstsOf : public testing::TestWithParam<History> {};
INSTANTIATE_TEST_SUITE_P(Sizes, AfterBurstsOf,
                         testing::Values(History{"k", {1000, 2000, 300, 70'000}},
                                         History{"k", {8, 2000, 100, 400'000}},
                                         History{"k", {60'000, 120'000, 9000, 600'000}},
                                         History{std::string(300, 'k'), {8, 5000, 200'000}}));

TEST_P(AfterBurstsOf, HalfTheCapacityIsUsable) {
  ScratchBus bus(kSmallBus);
  Contents contents;
  for (const std::size_t size : GetParam().sizes) {
    fill(*bus, contents, GetParam().prefix + std::to_string(size) + '/', size);
    EXPECT_LE(bus->available_bytes(), kCapacity / 4) << "with values of " << size;
    ASSERT_TRUE(holds(*bus, contents));
    erase_most(*bus, contents, 8);
  }
}

TEST(Fragmentation, LeavesRoomForOneValueOfHalfTheCapacity) {
  for (const std::size_t size : {8, 1000, 50'000}) {
    ScratchBus bus(kSmallBus);
    Contents contents;
    fill(*bus, contents, "k/", size);
    erase_most(*bus, contents);
    EXPECT_EQ(fill(*bus, contents, "huge", kCapacity / 2, 1), 1) << "after values of " << size;
    EXPECT_TRUE(holds(*bus, contents));
  }
}

TEST(Fragmentation, IsMendedByHousekeepingForACallThatDoesNotWait) {
  ScratchBus bus(kSmallBus);
  Publisher<> camera = bus->publisher("camera");
  Contents contents;
  fill(*bus, contents, "k/", 2000);
  erase_most(*bus, contents);
  EXPECT_EQ(camera.try_loan(kMiB).error(), Errc::full);
  EXPECT_TRUE(eventually([&] {
    bus->maintain();
    return static_cast<bool>(camera.try_loan(kMiB));
  }));
}

TEST(Moving, KeepsNumbersTimesTypesHistoriesAndRules) {
  ScratchBus bus(kSmallBus);
  bus->configure("kept/#", {.history = 3, .ttl = 1h});
  Contents contents;
  fill(*bus, contents, "before/", 1000, 1000);
  const std::string long_key = "kept/" + std::string(200, 'k');
  for (const std::size_t size : {10, 100, 1000, 2000}) bus->put(long_key, patterned(size, size));
  bus->publisher<std::array<double, 20>>("typed").publish({1.5});
  const Value before = bus->get("typed").value();
  const Value held = bus->get(long_key).value();
  fill(*bus, contents, "after/", 1000);
  erase_most(*bus, contents, 100);

  EXPECT_GT(bus->trim(), 2 * kMiB);
  const Value after = bus->get("typed").value();
  EXPECT_EQ(std::tuple(after.seq(), after.time(), after.writer(), after.hash()),
            std::tuple(before.seq(), before.time(), before.writer(), before.hash()));
  EXPECT_EQ((after.as<std::array<double, 20>>()[0]), 1.5);
  EXPECT_EQ(held.key(), long_key);
  EXPECT_EQ(held.text(), patterned(2000, 2000));
  EXPECT_EQ(text_of(bus->get(long_key, held.seq() - 2)), patterned(100, 100));
  EXPECT_EQ(bus->put(long_key, "next"), held.seq() + 1);
  EXPECT_EQ(bus->history(long_key).size(), 3);
  EXPECT_EQ(text_of(bus->get(long_key, held.seq() - 1)), patterned(1000, 1000));
  bus->configure("kept/#", {.ttl = 1ms});
  EXPECT_TRUE(eventually([&] { return bus->maintain(), !bus->get(long_key); }));
}

TEST(Moving, IsNoChangeToSubscribersScansOrReaders) {
  ScratchBus bus(kSmallBus);
  Subscriber subscriber = bus->subscribe("#");
  Contents contents;
  fill(*bus, contents, "k/", 8);
  drain(subscriber);
  erase_most(*bus, contents);
  drain(subscriber);
  const std::uint64_t missed = subscriber.missed();
  std::vector<std::string> keys;
  for (const auto& [key, text] : contents) keys.push_back(key);
  WatchSet watch = bus->watch(keys);
  watch.scan();
  Reader<> reader = bus->reader(keys.front());
  const Cursor cursor = bus->changes_since({}).cursor;
  bus->put(keys.back(), "changed");
  drain(subscriber);

  EXPECT_GT(bus->trim(), kMiB);
  EXPECT_THAT(drain(subscriber), testing::IsEmpty());
  EXPECT_THAT(watch.scan(), testing::ElementsAre(keys.size() - 1));
  EXPECT_EQ(text_of(reader.read()), contents.at(keys.front()));
  const Changes changes = bus->changes_since(cursor, "k/#");
  ASSERT_EQ(changes.keys.size(), 1);
  EXPECT_EQ(changes.keys[0].key, keys.back());

  for (const std::string& key : keys) {
    const Seq seq = bus->put(key, key);
    const Update update = subscriber.try_next().value();
    ASSERT_EQ(std::tuple(update.key(), update.text(), update.seq(), update.kind()),
              std::tuple(key, key, seq, Kind::updated));
  }
  EXPECT_EQ(subscriber.missed(), missed);
  EXPECT_EQ(watch.scan().size(), keys.size());
}

TEST(Moving, ANewKeyInTheOldCellIsNotTakenForTheOneThatMoved) {
  ScratchBus bus(kSmallBus);
  Subscriber subscriber = bus->subscribe("k/#");
  bus->put("k/moved", "1");
  // These fill its page and start another, so the cell that it leaves is the first that is free.
  std::vector<Publisher<>> neighbours;
  neighbours.reserve(320);
  while (neighbours.size() < 320)
    neighbours.push_back(bus->publisher("other/" + std::to_string(neighbours.size())));
  drain(subscriber);
  for (const char* text : {"2", "3"}) {
    bus->put("k/moved", text);
    ASSERT_EQ(drain(subscriber).size(), 1);
  }

  bus->trim();
  bus->put("k/new", "4");
  const Update update = subscriber.try_next().value();
  EXPECT_EQ(update.key(), "k/new");
  EXPECT_EQ(update.kind(), Kind::created);
}

TEST(Moving, LeavesWhatASubscriberHasYetToTake) {
  ScratchBus bus(kSmallBus);
  Contents contents;
  fill(*bus, contents, "k/", 2000);
  erase_most(*bus, contents);
  Subscriber subscriber = bus->subscribe("#");
  bus->trim();
  Contents taken;
  for (const Update& update : drain(subscriber)) taken.emplace(update.key(), update.text());
  EXPECT_TRUE(taken == contents);
  EXPECT_EQ(subscriber.missed(), 0);
}

TEST(Moving, StoredKeysStayStored) {
  StoredBus bus(kSmallBus);
  bus->persist("#");
  Contents contents;
  fill(*bus, contents, "k/", 100, 3000);
  erase_most(*bus, contents);
  bus->trim();
  for (auto& [key, text] : contents) bus->put(key, text += "again");
  bus.reboot();
  EXPECT_TRUE(holds(*bus, contents));
}

TEST(Moving, NeverShowsAReaderAMissingKeyOrOtherBytes) {
  ScratchBus bus({.capacity_bytes = kCapacity, .lock_timeout = kLongWait});
  for (int round = 0; round < 4; ++round) {
    Contents contents;
    for (int part = 0; part < 20; ++part) {
      fill(*bus, contents, std::string(part * 5, 'k') + std::to_string(part) + '/',
           part % 2 == 0 ? 900 : 3000, 40);
    }
    erase_most(*bus, contents, 4);
    std::vector<std::string_view> keys;
    for (const auto& [key, text] : contents) keys.push_back(key);
    std::atomic<int> passes = 0;
    {
      const std::jthread reader([&](const std::stop_token& stop) {
        for (; !stop.stop_requested(); ++passes) {
          EXPECT_TRUE(holds(*bus, contents));
          for (const std::optional<Value>& value : bus->get_many(keys)) {
            EXPECT_TRUE(value && value->text() == contents.at(std::string(value->key())));
          }
        }
      });
      ASSERT_TRUE(eventually([&] { return passes > 0; }));
      bus->trim();  // What it frees reads as zeroes.
    }
    for (const std::string_view key : keys) bus->erase(key);
  }
}

TEST(NearlyFull, ABusOfKeysTakesANewOneForEachThatIsErased) {
  // At some of these the index is the first to have no room.
  for (const std::size_t capacity : {4 * kMiB, 4 * kMiB + 400 * kKiB, 5 * kMiB + 200 * kKiB}) {
    ScratchBus bus({.capacity_bytes = capacity, .housekeeping_thread = false});
    Contents contents;
    const std::size_t count = fill(*bus, contents, "k/", 8);
    std::size_t taken = 0;
    for (std::size_t turn = 0; turn < 300; ++turn) {
      bus->erase("k/" + std::to_string(turn * 7 % count));
      taken += fill(*bus, contents, "new" + std::to_string(turn), 8, 1);
    }
    EXPECT_GE(taken, 270);  // One key in sixteen needs a small block too.
  }
}

}  // namespace
}  // namespace latchbus::test
