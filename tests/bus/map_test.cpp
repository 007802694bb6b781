// Opening a bus, and using it as a map.
#include <algorithm>
#include <random>
#include <thread>

#include "helpers.hpp"
#include "support/child.hpp"

namespace latchbus::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::vector<std::string> keys_under(const Bus& bus, std::string_view pattern) {
  std::vector<std::string> keys;
  for (const Value& value : bus.list(pattern)) keys.emplace_back(value.key());
  return keys;
}

TEST(Open, ABadNameOrOptionCreatesNothing) {
  const ScratchDirectory directory;
  const BusOptions options{.directory = directory.path()};
  for (const std::string& name :
       std::vector<std::string>{"", "a/b", "..", "a b", std::string(201, 'n')}) {
    EXPECT_THAT(thrown_by([&] { Bus::open(name, options); }),
                Fails(Errc::invalid_argument, {"bus name"}));
  }
  EXPECT_THAT(
      thrown_by([&] { Bus::open("a", {.capacity_bytes = 1, .directory = directory.path()}); }),
      Fails(Errc::invalid_argument, {"1 byte", "4 MiB"}));
  EXPECT_THAT(thrown_by([&] { Bus::open("a", {.create = false, .directory = directory.path()}); }),
              Fails(Errc::not_found, {"'a'"}));
  EXPECT_THAT(thrown_by([&] { Bus::open("a", {.directory = directory.path() / "absent"}); }),
              Fails(Errc::system, {"absent"}));
  EXPECT_TRUE(std::filesystem::is_empty(directory.path()));
}

TEST(Open, ACapacityThatDiffersIsRefusedNamingBoth) {
  const ScratchBus bus({.capacity_bytes = 32 * kMiB});
  BusOptions options = bus.options();
  options.capacity_bytes = 48 * kMiB;
  EXPECT_THAT(thrown_by([&] { Bus::open(ScratchBus::kName, options); }),
              Fails(Errc::conflict, {"32 MiB", "48 MiB"}));
  options.capacity_bytes = 0;
  EXPECT_EQ(Bus::open(ScratchBus::kName, options).stats().capacity_bytes, 32 * kMiB);
}

TEST(Open, ThoseAttachedLearnOfARemovalAndKeepTheirValues) {
  ScratchBus bus;
  bus.skip_final_check();
  bus->put("key", patterned(kMiB, 1));
  const std::optional<Value> held = bus->get("key");
  Publisher<> publisher = bus->publisher("key");
  Subscriber subscriber = bus->subscribe("other");
  EXPECT_THAT(Bus::names(bus.options().directory), ElementsAre("test"));

  const std::jthread sleeper(
      [&] { EXPECT_THAT(thrown_by([&] { subscriber.next(kLongWait); }), Fails(Errc::removed)); });
  EXPECT_TRUE(Bus::remove("test", bus.options()));
  EXPECT_FALSE(Bus::remove("test", bus.options()));
  EXPECT_TRUE(std::filesystem::is_empty(bus.options().directory));
  EXPECT_THAT(thrown_by([&] { static_cast<void>(bus->get("key")); }),
              Fails(Errc::removed, {"'test'"}));
  EXPECT_EQ(publisher.try_publish("x").error(), Errc::removed);
  EXPECT_TRUE(text_of(held) == patterned(kMiB, 1));
  EXPECT_FALSE(bus.open().get("key"));
}

TEST(Open, HandlesAndValuesOutliveTheirBus) {
  const ScratchDirectory directory;
  std::optional<Bus> bus = Bus::open("a", {.directory = directory.path()});
  const std::string key(500, 'k');
  std::optional<Publisher<>> publisher = bus->publisher(key);
  std::optional<Subscriber> subscriber = bus->subscribe("#");
  bus.reset();
  publisher->publish(patterned(kMiB, 1));
  publisher.reset();
  const std::optional<Update> update = subscriber->try_next();
  subscriber.reset();
  ASSERT_TRUE(update);
  EXPECT_EQ(update->key(), key);
  EXPECT_TRUE(update->text() == patterned(kMiB, 1));
}

TEST(Open, AHandleThatWasMovedFromSaysSo) {
  ScratchBus bus;
  auto publisher = std::make_unique<Publisher<>>(bus->publisher("key"));
  Publisher<> moved = std::move(*publisher);
  EXPECT_THAT(thrown_by([&] { publisher->publish("x"); }),
              Fails(Errc::invalid_argument, {"moved"}));
  EXPECT_EQ(moved.publish("x"), 1);
}

TEST(Map, AValueOutlivesItsWriterWithItsNumberHashAndTime) {
  ScratchBus bus;
  const Clock::time_point before = Clock::now();
  Child writer([&](const Channel&) { EXPECT_EQ(bus.open().put("mode", "auto"), 1); });
  ASSERT_EQ(writer.wait(), 0);

  const std::optional<Value> value = bus->get("mode");
  ASSERT_TRUE(value);
  EXPECT_EQ(value->key(), "mode");
  EXPECT_EQ(value->text(), "auto");
  EXPECT_EQ(value->seq(), 1);
  EXPECT_GE(value->time(), before);
  EXPECT_LE(value->age(), Clock::now() - before + std::chrono::seconds(1));
  EXPECT_FALSE(bus->alive(value->writer()));
  EXPECT_EQ(bus->put("mode", ""), 2);
  EXPECT_EQ(bus->get("mode")->hash(), 0x2D06800538D394C2);  // XXH3's published hash of nothing.
}

TEST(Map, TimesFollowTheMonotonicClock) {
  ScratchBus bus;
  Publisher<> publisher = bus->publisher("key");
  const Duration tolerance = std::chrono::microseconds(2);
  // Long enough for the publisher to move from the kernel's clock to the cycle counter.
  for (const auto end = Clock::now() + std::chrono::milliseconds(100); Clock::now() < end;) {
    const Clock::time_point before = Clock::now();
    publisher.publish("x");
    const Clock::time_point time = bus->get("key")->time();
    ASSERT_GE(time, before - tolerance);
    ASSERT_LE(time, Clock::now() + tolerance);
  }
}

TEST(Map, AKeyChangesSizeFreely) {
  ScratchBus bus;
  std::vector<std::size_t> sizes = {4 * kMiB, 0, 64 * kKiB - 64, 64 * kKiB, 32'640, 32'641};
  for (std::size_t size = 0; size < 300; ++size) sizes.push_back(size);
  for (const std::size_t size : sizes) {
    const std::string bytes = patterned(size, size);
    bus->put("key", bytes);
    const std::optional<Value> value = bus->get("key");
    ASSERT_TRUE(text_of(value) == bytes) << size;
    ASSERT_EQ(value->hash(), hash_of(std::as_bytes(std::span(bytes)))) << size;
  }
}

TEST(Map, AValueMayBeAGibibyteAndNoMore) {
  ScratchBus bus;
  if (bus->stats().capacity_bytes < 2 * kMaxValueBytes) GTEST_SKIP() << "/dev/shm is under 2 GiB";
  Publisher<> publisher = bus->publisher("key");
  EXPECT_THAT(thrown_by([&] { publisher.loan(kMaxValueBytes + 1); }),
              Fails(Errc::too_large, {"1 GiB"}));
  EXPECT_EQ(publisher.try_loan(SIZE_MAX).error(), Errc::too_large);
  Loan loan = publisher.loan(kMaxValueBytes);
  loan.bytes().back() = std::byte{7};
  publisher.publish(std::move(loan));
  const std::optional<Value> value = bus->get("key");
  ASSERT_EQ(value->size(), kMaxValueBytes);
  EXPECT_EQ(value->bytes().back(), std::byte{7});
}

TEST(Map, AValueNeverChanges) {
  ScratchBus bus;
  for (const std::size_t size : {8UL, 90UL, 200UL, kMiB}) {
    bus->put("key", patterned(size, 0));
    std::optional<Value> original = bus->get("key");
    const Value copy = *original;
    original.reset();
    for (std::uint64_t seed = 1; seed < 20; ++seed) bus->put("key", patterned(size, seed));
    bus->erase("key");
    bus->maintain();
    bus->put("other", patterned(size, 99));
    EXPECT_TRUE(copy.text() == patterned(size, 0)) << size;
  }
}

TEST(Map, AnEraseTakesANumber) {
  ScratchBus bus;
  EXPECT_FALSE(bus->erase("key"));
  EXPECT_EQ(bus->put("key", "a"), 1);
  EXPECT_TRUE(bus->erase("key"));
  EXPECT_FALSE(bus->erase("key"));
  EXPECT_FALSE(bus->get("key"));
  EXPECT_EQ(bus->put("key", "b"), 3);
}

TEST(Map, NumbersStillRiseAfterAnErasedKeyIsForgotten) {
  ScratchBus bus({.capacity_bytes = 8 * kMiB});
  for (int count = 0; count < 5; ++count) bus->put("key", "a");
  Reader<> reader = bus->reader("key");
  bus->erase("key");
  drop_erased_keys(*bus);
  bus->put("stranger", "takes the cell");
  EXPECT_FALSE(reader.read());
  EXPECT_GT(bus->put("key", "b"), 6);
  EXPECT_EQ(text_of(reader.read()), "b");
}

TEST(Map, EveryCallRefusesABadKeyOrPattern) {
  ScratchBus bus;
  const auto refused = Fails(Errc::invalid_argument, {"a+"});
  EXPECT_THAT(thrown_by([&] { bus->put("a+", "x"); }), refused);
  EXPECT_THAT(thrown_by([&] { bus->erase("a+"); }), refused);
  EXPECT_THAT(thrown_by([&] { bus->publisher("a+"); }), refused);
  EXPECT_THAT(thrown_by([&] { bus->configure("a+", {.history = 2}); }), refused);
  EXPECT_THAT(thrown_by([&] { return bus->get("a+"); }), refused);
  EXPECT_THAT(thrown_by([&] { return bus->get("a+", 1); }), refused);
  EXPECT_THAT(thrown_by([&] { return bus->reader("a+"); }), refused);
  EXPECT_THAT(thrown_by([&] { return bus->list("a+"); }), refused);
  EXPECT_THAT(thrown_by([&] { return bus->subscribe({"a", "a+"}); }), refused);
  EXPECT_THAT(thrown_by([&] { return bus->changed({{"a+", 0}}); }), refused);
  EXPECT_THAT(thrown_by([&] { return bus->watch({"a+"}); }), refused);
  EXPECT_THAT(thrown_by([&] { return bus->changes_since({}, "a+"); }), refused);
  EXPECT_EQ(bus->stats().used_bytes, 0);
}

TEST(Map, ConditionalWritesGoByNumber) {
  ScratchBus bus({.housekeeping_thread = false});
  EXPECT_EQ(bus->put_if("key", "a", 1), std::nullopt);
  EXPECT_EQ(bus->put_if("key", "a", 0), 1);
  EXPECT_EQ(bus->put_if("key", patterned(kMiB, 1), 0), std::nullopt);
  EXPECT_EQ(bus->stats().loaned_bytes, 0);
  EXPECT_EQ(bus->put_if("key", "b", 1), 2);
  EXPECT_FALSE(bus->erase_if("key", 1));
  EXPECT_EQ(text_of(bus->get("key")), "b");
  EXPECT_TRUE(bus->erase_if("key", 2));
  EXPECT_EQ(bus->put_if("key", "c", 3), std::nullopt);
  EXPECT_EQ(bus->put_if("key", "c", 0), 4);
}

TEST(Map, ProcessesCountingByConditionalWritesLoseNoIncrement) {
  ScratchBus bus;
  bus->put("count", "0");
  const auto count = [&](const Channel&) {
    Bus own = bus.open();
    for (int done = 0; done < 3000;) {
      const Value seen = *own.get("count");
      if (own.put_if("count", std::to_string(std::stoi(seen.text()) + 1), seen.seq())) ++done;
    }
  };
  std::array children{Child(count), Child(count), Child(count)};
  for (Child& child : children) EXPECT_EQ(child.wait(), 0);
  EXPECT_EQ(text_of(bus->get("count")), "9000");
}

TEST(List, GivesTheKeysUnderAPatternInByteOrder) {
  ScratchBus bus;
  for (const char* key : {"b", "a/z", "a", "a/b/c", "a!", "a/b", "ab", "a/é", "a/", "a/gone"}) {
    bus->put(key, key);
  }
  bus->erase("a/gone");
  const Publisher<> unwritten = bus->publisher("a/unwritten");
  EXPECT_THAT(keys_under(*bus, "a/#"), ElementsAre("a", "a/", "a/b", "a/b/c", "a/z", "a/é"));
  EXPECT_THAT(keys_under(*bus, "+"), ElementsAre("a", "a!", "ab", "b"));
  EXPECT_THAT(keys_under(*bus, "+/b/+"), ElementsAre("a/b/c"));
  EXPECT_THAT(keys_under(*bus, "a/b"), ElementsAre("a/b"));
  EXPECT_THAT(keys_under(*bus, "c/#"), IsEmpty());
}

TEST(List, HoldsOneValueAtATime) {
  ScratchBus bus;
  for (int index = 0; index < 5; ++index) bus->put(std::to_string(index), patterned(kMiB, 1));
  std::size_t count = 0;
  for (const Value& value : bus->list()) {
    EXPECT_EQ(bus->stats().processes.at(0).held_bytes / value.size(), 1);
    ++count;
  }
  EXPECT_EQ(count, 5);
}

TEST(List, GivesEachLastingKeyOnceWhileOthersComeAndGo) {
  ScratchBus bus({.capacity_bytes = 8 * kMiB});
  std::vector<std::string> lasting;
  for (int index = 100; index < 200; ++index) {
    bus->put(lasting.emplace_back(std::to_string(index)), "stays");
  }
  std::atomic<bool> finished = false;
  const std::jthread churn([&, random = std::mt19937_64(test_seed())]() mutable {
    for (int step = 0; step < 30'000; ++step) {
      const std::string key = std::to_string(1000 + random() % 1000);
      if (!bus->erase(key)) bus->put(key, "passes");
      if (step % 100 == 0) drop_erased_keys(*bus);
    }
    finished = true;
  });
  do {
    std::vector<std::string> keys = keys_under(*bus, "#");
    ASSERT_EQ(std::ranges::adjacent_find(keys, std::greater_equal()), keys.end());
    std::erase_if(keys, [](const std::string& key) { return key.size() != 3; });
    ASSERT_EQ(keys, lasting);
  } while (!finished);
}

}  // namespace
}  // namespace latchbus::test
