// Power cuts among transactions. Each gives every key the same number, so a torn one shows.
#include <iostream>

#include "faults/disk_history.hpp"
#include "faults/interposition.hpp"
#include "support/environment.hpp"

namespace latchbus::test {
namespace {

const std::vector<std::string> kLedgerKeys{"ledger/a", "ledger/b", "ledger/half/c",
                                           "ledger/half/d"};

Bus boot_ledger(const ScratchDirectory& memory, const ScratchDirectory& disk) {
  return Bus::open("test", {.capacity_bytes = 8 * kMiB,
                            .store_dir = disk.path() / "store",
                            .housekeeping_thread = false,
                            .directory = memory.path(),
                            .sync_interval = std::chrono::hours(1)});
}

/// The last transaction in a stream that takes that many of its keys.
int last_whole_in(const Stream& stream, Offset keys) {
  const Offset last = stream.info().last;
  EXPECT_EQ(last % keys, 0U) << stream.name() << " has part of a transaction";
  StreamReader reader = stream.read();
  for (Offset offset = 1; offset <= last; ++offset) {
    const Message message = reader.try_next().value();
    EXPECT_EQ(std::stoul(message.text()), (offset + keys - 1) / keys);
    EXPECT_EQ(message.ends_transaction(), offset % keys == 0);
  }
  return static_cast<int>(last / keys);
}

int last_whole_among_keys(const Bus& bus) {
  std::vector<int> numbers;
  for (const std::optional<Value>& value : bus.get_many(kLedgerKeys))
    numbers.push_back(value ? std::stoi(value->text()) : 0);
  EXPECT_THAT(numbers, testing::Each(numbers.front()));
  return numbers.front();
}

TEST(PowerCut, LeavesEachTransactionWholeOrAbsentInEachLog) {
  std::mt19937_64 random(test_seed());
  const ScratchDirectory disk;
  const ScratchDirectory memory;
  Bus bus = boot_ledger(memory, disk);
  bus.persist("ledger/#");
  bus.stream("all", {.pattern = "ledger/#", .segment_bytes = 64 * kKiB});
  bus.stream("sure", {.pattern = "ledger/half/#", .sync = Sync::always});

  struct Promised {
    int by_commit = 0;
    int by_sync = 0;
  };
  bus.sync();
  DiskHistory history(disk.path());
  std::vector<Promised> promised;  // By moment.
  Promised now;
  for (int number = 1; number <= (is_torture() ? 100 : 24); ++number) {
    Transaction transaction = bus.transaction();
    for (const std::string& key : kLedgerKeys) {
      std::string text = std::to_string(number);
      text.resize(random() % 16 == 0 ? 70 * kKiB : 8 + random() % 1500, ' ');
      transaction.put(key, text);
    }
    const bool syncs = number % 7 == 0;
    {
      const FileHook hook([&](const FileCall& call) {
        history.observe_and_sync(call.synced_inode());
        return 0;
      });
      ASSERT_TRUE(transaction.commit());
      if (syncs) bus.sync();
    }
    promised.resize(history.moments(), now);
    now = {number, syncs ? number : now.by_sync};
    history.observe();
    promised.resize(history.moments(), now);
  }

  int cuts = 0;
  int undone = 0;
  for (std::size_t moment = 0; moment < promised.size() && !HasFailure(); ++moment, ++cuts) {
    SCOPED_TRACE("moment " + std::to_string(moment));
    const ScratchDirectory left;
    const ScratchDirectory fresh_memory;
    write_image(left.path(), history.after_power_cut(moment, random));
    Bus again = boot_ledger(fresh_memory, left);
    const int kept = last_whole_among_keys(again);
    EXPECT_GE(kept, promised[moment].by_sync);
    EXPECT_GE(last_whole_in(again.stream("all"), 4), promised[moment].by_sync);
    EXPECT_GE(last_whole_in(again.stream("sure"), 2), promised[moment].by_commit);
    EXPECT_THAT(again.check().damage, testing::IsEmpty());
    if (kept < promised[moment].by_commit) ++undone;
  }
  std::cout << cuts << " power cuts, of which " << undone << " lost transactions\n";
  EXPECT_GT(undone, 0) << "the cuts prove too little";
}

}  // namespace
}  // namespace latchbus::test
