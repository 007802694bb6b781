// The heap, as a user of a bus sees it.
#include <random>
#include <thread>

#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

std::size_t bytes_on_disk(const std::filesystem::path& directory) {
  std::size_t bytes = 0;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    if (entry.is_regular_file()) bytes += entry.file_size();
  }
  return bytes;
}

/// Returns how many keys went in.
std::size_t fill(Bus& bus, std::size_t value_bytes) {
  const std::string value(value_bytes, 'v');
  for (std::size_t count = 0;; ++count) {
    try {
      bus.put("key/" + std::to_string(count), value);
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), Errc::full) << error.what();
      return count;
    }
  }
}

TEST(Heap, AnEmptyBusTakesAtMostTwoMebibytes) {
  ScratchBus bus;
  const Stats stats = bus->stats();
  EXPECT_LE(bytes_on_disk(stats.directory), 2 * kMiB);
  EXPECT_EQ(bytes_on_disk(stats.directory), stats.file_bytes);
  EXPECT_EQ(stats.used_bytes, 0);
}

TEST(Heap, UsedBytesCountsValuesLoansAndHoldsAndFallsWhenTheyGo) {
  ScratchBus bus;
  std::optional<Loan> loan = bus->publisher("frame").loan(3 * kMiB);
  EXPECT_GE(bus->stats().loaned_bytes, 3 * kMiB);
  EXPECT_GE(bus->stats().used_bytes, 3 * kMiB);
  loan.reset();
  EXPECT_EQ(bus->stats().used_bytes, 0);

  bus->put("frame", patterned(2 * kMiB, 1));
  std::optional<Value> held = bus->get("frame");
  bus->erase("frame");
  EXPECT_GE(bus->stats().retained_bytes, 2 * kMiB);
  EXPECT_EQ(bus->stats().processes.at(0).held_bytes, bus->stats().retained_bytes);
  held.reset();
  EXPECT_EQ(bus->stats().used_bytes, 0);
}

TEST(Heap, MemoryFreedAtOneSizeServesAnyOther) {
  ScratchBus bus({.capacity_bytes = 16 * kMiB});
  for (const std::size_t size : {8UL, 80UL, 1000UL, 20'000UL, kMiB}) {
    const std::size_t count = fill(*bus, size);
    EXPECT_GT(count * (size + 500), 11 * kMiB) << size;
    for (std::size_t index = 0; index < count; ++index) {
      ASSERT_TRUE(bus->erase("key/" + std::to_string(index)));
    }
    bus->put("whole", patterned(12 * kMiB, size));
    EXPECT_TRUE(text_of(bus->get("whole")) == patterned(12 * kMiB, size));
    bus->erase("whole");
  }
  EXPECT_LE(bus->stats().file_bytes, 16 * kMiB);
}

TEST(Heap, AFullBusNamesTheCauseAndTheHolderAndChangesNothing) {
  ScratchBus bus({.capacity_bytes = 16 * kMiB});
  bus->put("frame", "old");
  Publisher<> publisher = bus->publisher("frame");
  const Loan hoard = publisher.loan(12 * kMiB);
  EXPECT_THAT(thrown_by([&] { publisher.publish(std::string(4 * kMiB, 'x')); }),
              Fails(Errc::full, {"'frame' needs 4 MiB", "of 16 MiB",
                                 "pid " + std::to_string(getpid()), "holds 12 MiB", "--shm-size"}));
  EXPECT_EQ(publisher.try_loan(4 * kMiB).error(), Errc::full);
  EXPECT_EQ(text_of(bus->get("frame")), "old");
  EXPECT_EQ(publisher.publish("new"), 2);
}

TEST(Heap, AValueThatKeepsChangingSizeDoesNotGrowTheBus) {
  std::mt19937_64 random(test_seed());
  ScratchBus bus({.housekeeping_thread = false});
  Publisher<> publisher = bus->publisher("key");
  for (int step = 0; step < 20'000; ++step) {
    publisher.publish(publisher.loan(random() % (kMiB >> random() % 16)));
  }
  EXPECT_LT(bus->stats().file_bytes, 8 * kMiB);
}

TEST(Heap, MemoryStaysFlatWhileKeysComeAndGo) {
  ScratchBus bus({.capacity_bytes = 64 * kMiB, .housekeeping_thread = false});
  Subscriber subscriber = bus->subscribe("#");
  std::size_t early_bytes = 0;
  for (int index = 0; index < 120'000; ++index) {
    const std::string key = "order/" + std::to_string(index);
    bus->put(key, "open");
    bus->erase(key);
    ASSERT_EQ(drain(subscriber).size(), 2);
    if (index == 30'000) early_bytes = bus->stats().file_bytes;
  }
  EXPECT_LE(bus->stats().file_bytes, early_bytes + kMiB);
}

TEST(Heap, ThreadsNeverGetTheSameBlock) {
  const std::uint64_t seed = test_seed();
  ScratchBus bus({.capacity_bytes = 64 * kMiB});
  std::vector<std::jthread> threads;
  for (std::uint8_t thread = 1; thread <= 4; ++thread) {
    threads.emplace_back([&, thread] {
      std::mt19937_64 random(seed * 10 + thread);
      Publisher<> publisher = bus->publisher("key");
      std::array<Loan, 16> loans;
      const std::vector<std::byte> expected(256 * kKiB, std::byte{thread});
      for (int step = 0; step < 4000; ++step) {
        Loan& loan = loans[random() % loans.size()];
        ASSERT_TRUE(!loan || std::memcmp(loan.bytes().data(), expected.data(), loan.size()) == 0);
        loan = publisher.loan(random() % (expected.size() >> random() % 12));
        std::memset(loan.bytes().data(), thread, loan.size());
        if (step % 64 == 0) bus->maintain();
      }
    });
  }
  threads.clear();
  EXPECT_EQ(bus->stats().used_bytes, 0);
}

TEST(Heap, ALaterOpenersPreallocationIsApplied) {
  ScratchBus bus({.capacity_bytes = 64 * kMiB});
  BusOptions options = bus.options();
  options.preallocate_bytes = 32 * kMiB;
  const Bus later = Bus::open(ScratchBus::kName, options);
  EXPECT_GE(bytes_on_disk(bus->stats().directory), 32 * kMiB);

  options.preallocate_bytes = 65 * kMiB;
  EXPECT_THAT(thrown_by([&] { Bus::open(ScratchBus::kName, options); }),
              Fails(Errc::conflict, {"65 MiB", "64 MiB"}));
}

}  // namespace
}  // namespace latchbus::test
