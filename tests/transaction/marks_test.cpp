// How subscribers get transactions.
#include <map>
#include <random>
#include <set>
#include <thread>

#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

using testing::AnyOf;
using testing::ElementsAre;

/// Such as "a b. c.", with a full stop after each update that ends a transaction.
std::string keys_and_marks(Subscriber& subscriber) {
  std::string all;
  for (const Update& update : drain(subscriber))
    all.append(all.empty() ? "" : " ")
        .append(update.key())
        .append(update.ends_transaction() ? "." : "");
  return all;
}

void put_all(Bus& bus, std::initializer_list<std::string_view> keys, int number = 0) {
  Transaction transaction = bus.transaction();
  for (const std::string_view key : keys) transaction.put(key, number);
  ASSERT_TRUE(transaction.commit());
}

TEST(Marks, EndEachTransactionAndEachPlainPublish) {
  ScratchBus bus;
  Subscriber subscriber = bus->subscribe("#");
  for (int round = 0; round < 2; ++round) {
    put_all(*bus, {"c", "a", "b"});
    bus->put("plain", "");
    put_all(*bus, {"a", "b"});
    put_all(*bus, {"a"});
    bus->add("a");
    EXPECT_EQ(keys_and_marks(subscriber), "c a b. plain. a b. a. a.");
  }
  EXPECT_TRUE(bus->transaction().erase("a").erase("never").erase("b").commit());
  std::vector<bool> marks;
  subscriber.poll([&](const UpdateView& view) { marks.push_back(view.ends_transaction()); });
  EXPECT_THAT(marks, ElementsAre(false, true));
}

TEST(Marks, AreOnTheLastThatEachSubscriberTakes) {
  ScratchBus bus;
  bus->put("x/old", "{}");
  Subscriber all = bus->subscribe("#", {.start = Start::now});
  Subscriber some = bus->subscribe("x/#", {.start = Start::now});
  Subscriber created = bus->subscribe("x/#", {.start = Start::now, .kinds = Kind::created});
  Subscriber latest = bus->subscribe("x/#", {.delivery = Delivery::latest, .start = Start::now});
  Subscriber filtered = bus->subscribe("x/#", {.start = Start::now, .where = "value > 1"});
  const std::string passing = R"({"value":2})";
  EXPECT_TRUE(bus->transaction()
                  .put("x/1", passing)
                  .put("y", passing)
                  .put("x/2", passing)
                  .put("x/old", "{}")
                  .commit());
  EXPECT_THAT(keys_and_marks(all), AnyOf("x/1 x/2 x/old y.", "y x/1 x/2 x/old."));
  EXPECT_EQ(keys_and_marks(some), "x/1 x/2 x/old.");
  EXPECT_EQ(keys_and_marks(created), "x/1 x/2.");
  EXPECT_EQ(keys_and_marks(latest), "x/1 x/2 x/old.");
  EXPECT_EQ(keys_and_marks(filtered), "x/1 x/2.");
}

TEST(Marks, MakeOneTransactionOfTheInitialValues) {
  ScratchBus bus;
  put_all(*bus, {"a", "b", "c"});
  Subscriber subscriber = bus->subscribe("#");
  for (const bool is_last : {false, false, true}) {
    EXPECT_FALSE(subscriber.caught_up());
    EXPECT_EQ(subscriber.try_next()->ends_transaction(), is_last);
  }
  EXPECT_TRUE(subscriber.caught_up());

  put_all(*bus, {"a", "b"});
  EXPECT_FALSE(subscriber.try_next()->ends_transaction());
  subscriber.restart();
  EXPECT_EQ(subscriber.missed(), 1U);
  EXPECT_EQ(drain(subscriber).size(), 3U);
}

TEST(Marks, ATransactionThatOverflowsTheQueueStillComesAsOne) {
  ScratchBus bus;
  Subscriber subscriber = bus->subscribe("#", {.queue_depth = 4});
  Transaction transaction = bus->transaction();
  for (int index = 0; index < 500; ++index) transaction.put(std::to_string(index), index);
  ASSERT_TRUE(transaction.commit());
  const std::vector<Update> updates = drain(subscriber);
  ASSERT_EQ(updates.size(), 500U);
  EXPECT_EQ(std::ranges::count_if(updates, &Update::ends_transaction), 1);
  EXPECT_TRUE(updates.back().ends_transaction());
}

TEST(Marks, WaitForWhatHasReplacedPartOfALostTransactionUnderBackPressure) {
  ScratchBus bus;
  Subscriber subscriber = bus->subscribe("#");
  bus->transaction().put("a", "x").put("b", "x").commit();
  for (int count = 0; count < 5000; ++count) bus->put("noise", "x");
  for (const char* key : {"c", "a"}) bus->publisher(key, {.backpressure = true}).publish("later");
  std::set<std::string> seen;
  for (const Update& update : drain(subscriber)) {
    seen.emplace(update.key());
    ASSERT_TRUE(!update.ends_transaction() || seen.contains("a") == seen.contains("b"));
  }
  EXPECT_THAT(seen, ElementsAre("a", "b", "c", "noise"));
}

TEST(Marks, LargeValuesOfOneTransactionWaitInAFilteredQueue) {
  ScratchBus bus;
  struct Frame {
    std::int64_t number;
    std::array<char, 2000> pixels;
  };
  Subscriber subscriber = bus->subscribe("#", {.where = "number >= 0"});
  Transaction transaction = bus->transaction();
  for (int round = 0; round < 3; ++round) {
    for (int index = 0; index < 40; ++index)
      transaction.put(std::to_string(index), Frame{round, {}});
    ASSERT_TRUE(transaction.commit());
    static_cast<void>(bus->stats());  // It frees each value that no queue is found to have.
  }
  EXPECT_EQ(drain(subscriber).size(), 120U);
  EXPECT_EQ(subscriber.missed(), 0U);
}

TEST(Marks, ValuesTooLargeToHoldTogetherStillArrive) {
  ScratchBus bus({.capacity_bytes = 16 * kMiB});
  Subscriber subscriber = bus->subscribe("#", {.queue_bytes = 4 * kMiB});
  const std::string large = patterned(3 * kMiB, 1);
  ASSERT_TRUE(bus->transaction().put("a", large).put("b", large).commit());
  EXPECT_FALSE(subscriber.try_next()->ends_transaction());
  EXPECT_TRUE(subscriber.try_next()->ends_transaction());
}

/// Applies updates to a copy of the accounts, whose total must be right at every mark.
class Mirror {
 public:
  static constexpr int kAccounts = 8;

  explicit Mirror(Subscriber subscriber) : subscriber_(std::move(subscriber)) {}

  /// False once it has seen the key "end".
  bool step() {
    const std::optional<Update> update = subscriber_.next(kLongWait);
    EXPECT_TRUE(update) << "it was never woken";
    if (!update) return false;
    if (update->key() == "end") {
      has_ended_ = true;
    } else {
      accounts_[std::string(update->key())] = update->as<int>();
    }
    ++in_group_;
    if (!update->ends_transaction()) return true;
    int total = 0;
    for (const auto& [key, balance] : accounts_) total += balance;
    EXPECT_EQ(total, 0);
    ++group_sizes[std::exchange(in_group_, 0)];
    return !has_ended_ && total == 0;
  }

  std::map<int, int> group_sizes;

 private:
  Subscriber subscriber_;
  std::map<std::string, int> accounts_;
  int in_group_ = 0;
  bool has_ended_ = false;
};

/// Two threads move money between accounts that have three different sets of subscribers.
std::map<int, int> mirror_transfers(const SubscriberOptions& options, bool joins_late) {
  constexpr int kTransfers = 1500;
  ScratchBus bus({.lock_timeout = kLongWait});
  const auto account = [](std::uint64_t number) {
    return std::to_string(number % Mirror::kAccounts % 3) + "/" +
           std::to_string(number % Mirror::kAccounts);
  };
  const Subscriber first = bus->subscribe("0/#");
  const Subscriber second = bus->subscribe("1/#");
  std::optional<Mirror> mirror;
  if (!joins_late) mirror.emplace(bus->subscribe("#", options));
  const std::uint64_t seed = test_seed();
  const auto transfer = [&](std::uint64_t worker) {
    std::mt19937_64 random(seed + worker);
    for (int done = 0; done < kTransfers;) {
      const std::uint64_t from = random() % 1000;
      const std::vector<std::string> keys{account(from), account(from + 1 + random() % 7)};
      const auto before = bus->get_many(keys);
      Transaction transaction = bus->transaction();
      for (const std::size_t side : {0, 1}) {
        transaction.expect(keys[side], before[side] ? before[side]->seq() : 0);
        transaction.put(keys[side],
                        (before[side] ? before[side]->as<int>() : 0) + (side == 0 ? -5 : 5));
      }
      if (transaction.commit()) ++done;
    }
  };
  const std::jthread workers([&] {
    {
      const std::jthread other(transfer, 1);
      transfer(2);
    }
    bus->put("end", "");
  });
  if (joins_late) {
    EXPECT_TRUE(eventually([&] { return bus->get(account(0)).has_value(); }));
    mirror.emplace(bus->subscribe("#", options));
  }
  while (mirror->step()) {
  }
  return mirror->group_sizes;
}

TEST(Marks, AMirrorThatKeepsUpGetsEachTransactionByItself) {
  EXPECT_THAT(mirror_transfers({.queue_depth = 8192, .spin = {}}, false),
              ElementsAre(std::pair(1, 1), std::pair(2, 3000)));
}
TEST(Marks, AMirrorIsWholeAtEachMarkThroughOverflow) {
  mirror_transfers({.queue_depth = 2}, false);
}
TEST(Marks, AMirrorIsWholeAtEachMarkWhenItJoinsLate) { mirror_transfers({}, true); }
TEST(Marks, AMirrorIsWholeAtEachMarkWhenItTakesTheLatest) {
  mirror_transfers({.delivery = Delivery::latest}, false);
}

}  // namespace
}  // namespace latchbus::test
