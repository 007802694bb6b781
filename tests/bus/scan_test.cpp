// Finding changes with no state in the bus: `changed`, `WatchSet` and cursors.
#include <cstdlib>
#include <map>
#include <numeric>
#include <thread>

#include "helpers.hpp"

namespace latchbus::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::vector<std::size_t> scan(WatchSet& set) {
  const std::span<const std::size_t> positions = set.scan();
  return {positions.begin(), positions.end()};
}

std::vector<std::string> numbered_keys(std::size_t count) {
  std::vector<std::string> keys(count);
  for (std::size_t index = 0; index < count; ++index) keys[index] = "k/" + std::to_string(index);
  return keys;
}

void publish_loan(Publisher<>& publisher, const std::string& bytes) {
  Loan loan = publisher.loan(bytes.size());
  std::memcpy(loan.bytes().data(), bytes.data(), bytes.size());
  publisher.publish(std::move(loan));
}

TEST(Changed, GivesTheKeysThatDifferIncludingErasedAndNewOnes) {
  ScratchBus bus;
  for (const char* key : {"same", "returned", "changed", "erased"}) bus->put(key, "A");
  const Hash before = hash_of_text("A");
  bus->put("returned", "B");
  bus->put("returned", "A");
  bus->put("changed", "B");
  bus->erase("erased");
  bus->put("new", "");
  EXPECT_THAT(bus->changed({{"new", 0},
                            {"same", before},
                            {"returned", before},
                            {"absent", 0},
                            {"changed", before},
                            {"erased", before}}),
              ElementsAre(KeyHash{"new", hash_of_text("")}, KeyHash{"changed", hash_of_text("B")},
                          KeyHash{"erased", 0}));
}

TEST(WatchSet, FollowsKeysThatAppearChangeGoAndComeBack) {
  ScratchBus bus({.capacity_bytes = kSmallCapacity});
  bus->put("b", "A");
  WatchSet set = bus->watch({"a", "b", "c"});
  EXPECT_THAT(scan(set), ElementsAre(1));
  EXPECT_THAT(scan(set), IsEmpty());
  bus->put("c", "A");
  bus->put("a", "A");
  bus->put("b", "B");
  bus->put("b", "A");
  EXPECT_THAT(scan(set), ElementsAre(0, 2));
  EXPECT_EQ(set.key(2), "c");
  EXPECT_EQ(set.hash(2), hash_of_text("A"));

  bus->erase("a");
  bus->erase("b");
  drop_erased_keys(*bus);
  for (const std::string& key : numbered_keys(400)) bus->put(key, "A");  // These take their cells.
  bus->put("b", "A");
  EXPECT_THAT(scan(set), ElementsAre(0));
  EXPECT_FALSE(set.get(0));
  bus->put("a", "C");
  bus->put("b", "C");
  EXPECT_THAT(scan(set), ElementsAre(0, 1));
  EXPECT_EQ(text_of(set.get(0)), "C");
}

TEST(WatchSet, KeysCanBeAddedAndRemovedWithoutMovingTheRest) {
  ScratchBus bus;
  for (const char* key : {"a", "b", "c"}) bus->put(key, "1");
  WatchSet set = bus->watch({"a", "b"});
  scan(set);
  set.remove(0);
  EXPECT_THAT(thrown_by([&] { return set.key(0); }), Fails(Errc::invalid_argument, {"position 0"}));
  EXPECT_THAT(thrown_by([&] { set.remove(7); }), Fails(Errc::invalid_argument, {"position 7"}));
  bus->put("a", "2");
  EXPECT_THAT(scan(set), IsEmpty());
  EXPECT_EQ(set.add("c"), 0);
  EXPECT_EQ(set.add("b"), 2);
  EXPECT_EQ(set.size(), 3);
  EXPECT_THAT(scan(set), ElementsAre(0, 2));
  bus->put("b", "2");
  bus->put("a", "3");
  EXPECT_THAT(scan(set), ElementsAre(1, 2));
}

TEST(WatchSet, FindsMoreNewKeysThanTheBusRemembersBirthsOf) {
  ScratchBus bus;
  const std::vector<std::string> keys = numbered_keys(6000);
  WatchSet set = bus->watch(keys);
  for (const std::string& key : keys) bus->put(key, "x");
  std::vector<std::size_t> all(keys.size());
  std::iota(all.begin(), all.end(), 0);
  EXPECT_EQ(scan(set), all);
}

TEST(WatchSet, ComparesLargeLoanedValuesByHashWhetherOrNotTheyWereHashedEagerly) {
  ScratchBus bus;
  for (const bool eager : {false, true}) {
    const std::string key = eager ? "eager" : "lazy";
    Publisher<> camera = bus->publisher(key, {.eager_hash = eager});
    WatchSet set = bus->watch({key});
    publish_loan(camera, patterned(kMiB, 1));
    EXPECT_THAT(scan(set), ElementsAre(0));
    publish_loan(camera, patterned(kMiB, 1));
    EXPECT_THAT(scan(set), IsEmpty());
    publish_loan(camera, patterned(kMiB, 2));
    EXPECT_THAT(scan(set), ElementsAre(0));
    EXPECT_EQ(set.hash(0), hash_of_text(patterned(kMiB, 2)));
  }
}

TEST(WatchSet, AnEagerPublisherLeavesItNothingToHash) {
  ScratchBus bus;
  for (const bool eager : {false, true}) {
    Publisher<> camera = bus->publisher("frame", {.eager_hash = eager});
    Loan loan = camera.loan(kMiB);
    const std::span<std::byte> memory = loan.bytes();
    const Hash when_published = hash_of(memory);
    camera.publish(std::move(loan));
    // Scribbling on the published frame shows when it was hashed.
    memory[0] = ~memory[0];
    WatchSet set = bus->watch({"frame"});
    scan(set);
    EXPECT_EQ(set.hash(0) == when_published, eager);
    bus->erase("frame");
  }
}

TEST(WatchSet, CanCompareNumbersInstead) {
  ScratchBus bus;
  WatchSet set = bus->watch({"a", "b"}, {.compare = Compare::sequences});
  for (Seq seq = 1; seq <= 3; ++seq) {
    bus->put("b", "same");
    EXPECT_THAT(scan(set), ElementsAre(1));
    EXPECT_EQ(set.hash(1), seq);
    EXPECT_THAT(scan(set), IsEmpty());
  }
  bus->erase("b");
  EXPECT_THAT(scan(set), ElementsAre(1));
  EXPECT_EQ(set.hash(1), 0);
}

TEST(WatchSet, SeesAnEraseWhateverTheKeysMemoryHasBecome) {
  ScratchBus bus({.capacity_bytes = kSmallCapacity, .housekeeping_thread = false});
  bus->put("other", "x");
  Publisher<> filler = bus->publisher("other");
  const std::vector<std::string> keys = numbered_keys(1000);
  for (const std::string& key : keys) bus->put(key, "x");
  WatchSet set = bus->watch(keys, {.compare = Compare::sequences});
  ASSERT_EQ(scan(set).size(), keys.size());
  for (const std::string& key : keys) bus->erase(key);
  drop_erased_keys(*bus);
  // Words that equal the stamps that the set saw.
  const std::vector<std::uint64_t> ones(8100, 1);
  std::array<Loan, 8> loans;
  for (Loan& loan : loans) {
    loan = filler.loan(ones.size() * 8 + 64);
    std::memcpy(loan.bytes().data(), ones.data(), ones.size() * 8);
  }
  EXPECT_EQ(scan(set).size(), keys.size());
}

class Instructions : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override { setenv("LATCHBUS_SIMD", GetParam(), 1); }
  void TearDown() override { unsetenv("LATCHBUS_SIMD"); }
};

TEST_P(Instructions, FindAChangeAtEveryPlaceInRunsOfEveryLength) {
  if (scan_instructions() != GetParam()) GTEST_SKIP() << "this processor lacks " << GetParam();
  ScratchBus bus;
  const std::vector<std::string> keys = numbered_keys(700);
  for (const std::string& key : keys) bus->put(key, "old");
  WatchSet set = bus->watch(keys);
  ASSERT_EQ(scan(set).size(), keys.size());
  for (std::size_t position = 0; position < keys.size(); ++position) {
    bus->put(keys[position], "new");
    ASSERT_THAT(scan(set), ElementsAre(position));
  }
}

INSTANTIATE_TEST_SUITE_P(WatchSet, Instructions,
                         testing::Values("portable", "avx2", "avx512", "neon"),
                         [](const auto& each) { return std::string(each.param); });

TEST(Cursor, GivesEachChangedKeyOnceAndThenNoMore) {
  ScratchBus bus;
  bus->put("a/old", "1");
  bus->put("a/gone", "1");
  Changes changes = bus->changes_since({}, "a/#");
  EXPECT_TRUE(changes.reset);
  EXPECT_EQ(changes.keys.size(), 2);

  for (const char* value : {"1", "2", "3"}) bus->put("a/new", value);
  bus->erase("a/gone");
  bus->put("b", "1");
  const Cursor saved = Cursor::parse(changes.cursor.text() + "\n");
  for (int repeat = 0; repeat < 2; ++repeat) {
    changes = bus.open().changes_since(saved, "a/#");
    EXPECT_FALSE(changes.reset);
    EXPECT_THAT(changes.keys,
                ElementsAre(KeyHash{"a/gone", 0}, KeyHash{"a/new", hash_of_text("3")}));
  }
  EXPECT_THAT(bus->changes_since(changes.cursor, "a/#").keys, IsEmpty());
}

TEST(Cursor, FromAnotherBusOrOlderThanAForgottenEraseResets) {
  ScratchBus bus({.capacity_bytes = kSmallCapacity});
  ScratchBus other;
  bus->put("stays", "1");
  bus->put("goes", "1");
  const Cursor old = bus->changes_since({}).cursor;
  bus->erase("goes");
  const Cursor recent = bus->changes_since(old).cursor;
  drop_erased_keys(*bus);
  for (const Cursor& cursor : {old, other->changes_since({}).cursor}) {
    const Changes changes = bus->changes_since(cursor);
    EXPECT_TRUE(changes.reset);
    EXPECT_THAT(changes.keys, ElementsAre(KeyHash{"stays", hash_of_text("1")}));
  }
  EXPECT_FALSE(bus->changes_since(recent).reset);
}

TEST(Cursor, ThatKeepsUpIsNeverResetByChurn) {
  ScratchBus bus({.capacity_bytes = 64 * kMiB, .housekeeping_thread = false});
  Cursor cursor = bus->changes_since({}).cursor;
  for (int round = 0; round < 50; ++round) {
    for (int index = 0; index < 1000; ++index) {
      const std::string key = std::to_string(round * 1000 + index);
      bus->put(key, "x");
      bus->erase(key);
    }
    const Changes changes = bus->changes_since(cursor);
    ASSERT_FALSE(changes.reset);
    ASSERT_EQ(changes.keys.size(), 1000);
    cursor = changes.cursor;
  }
}

TEST(Cursor, MalformedTextIsRefusedNamingTheColumn) {
  ScratchBus bus;
  const std::string good = bus->changes_since({}).cursor.text();
  const auto refused = [](const std::string& text, const std::string& place) {
    EXPECT_THAT(thrown_by([&] { Cursor::parse(text); }), Fails(Errc::invalid_argument, {place}));
  };
  refused("", "column 1.");
  refused(good.substr(0, 10), "column 11.");
  refused(good + "0", "column 43.");
  refused(good.substr(0, 6) + "z" + good.substr(7), "column 7.");
  refused(good.substr(0, 30) + "1" + good.substr(31), "check digits");
  EXPECT_EQ(Cursor::parse(Cursor().text()), Cursor());
}

TEST(Scans, NeverSkipAWriteThatReturnedBeforeTheyBegan) {
  ScratchBus bus;
  const std::vector<std::string> keys = numbered_keys(4);
  std::array<std::atomic<Seq>, 4> returned{};
  std::atomic<int> running = 2;
  const auto write = [&](std::size_t first) {
    for (Seq step = 0; step < 100'000; ++step) {
      const std::size_t index = first + step % 2;
      returned[index] = bus->put(keys[index], std::to_string(step));
    }
    --running;
  };
  const std::array writers{std::jthread(write, 0), std::jthread(write, 2)};

  WatchSet by_hash = bus->watch(keys);
  WatchSet by_seq = bus->watch(keys, {.compare = Compare::sequences});
  Cursor cursor;
  std::map<std::string, Seq> from_cursor;
  std::array<Seq, 4> from_hashes{};
  for (bool last = false; !last;) {
    last = running == 0;
    const std::array<Seq, 4> before{returned[0], returned[1], returned[2], returned[3]};
    const Changes changes = bus->changes_since(cursor);
    cursor = changes.cursor;
    for (const KeyHash& each : changes.keys) from_cursor[each.key] = bus->get(each.key)->seq();
    for (const std::size_t index : by_hash.scan()) from_hashes[index] = by_hash.get(index)->seq();
    by_seq.scan();
    for (std::size_t index = 0; index < keys.size(); ++index) {
      ASSERT_GE(from_cursor[keys[index]], before[index]);
      ASSERT_GE(from_hashes[index], before[index]);
      ASSERT_GE(by_seq.hash(index), before[index]);
    }
  }
}

}  // namespace
}  // namespace latchbus::test
