// Giving freed memory back to the system.
#include <fstream>

#include "room/fill.hpp"
#include "support/environment.hpp"

namespace latchbus::test {
namespace {

std::size_t committed(const Bus& bus) { return committed_bytes(bus.stats().directory); }

TEST(Trim, GivesBackWhatABurstTookAndTakesItAgainAsNeeded) {
  for (const std::size_t size : {1000UL, kMiB}) {
    ScratchBus bus({.capacity_bytes = 24 * kMiB});
    Contents contents;
    const std::size_t count = fill(*bus, contents, "k/", size, 10'000);
    erase_most(*bus, contents, 50);
    const std::size_t before = bus->stats().file_bytes;
    const std::size_t given = bus->trim();
    const Stats stats = bus->stats();
    EXPECT_EQ(stats.file_bytes, before - given);
    EXPECT_LE(committed(*bus), stats.used_bytes + 2 * kMiB);
    EXPECT_LE(stats.free_bytes, 512 * kKiB);
    EXPECT_THAT(bus->check().damage, testing::IsEmpty());
    EXPECT_TRUE(holds(*bus, contents));

    const std::size_t kept = contents.size();
    EXPECT_GE(fill(*bus, contents, "again/", size, count) + kept + 1, count);
    EXPECT_GE(committed(*bus), bus->stats().file_bytes);
    EXPECT_TRUE(holds(*bus, contents));
  }
}

TEST(Trim, LeavesWhatIsPreallocatedAndPreallocatingUndoesIt) {
  const Site site;
  Bus bus = site.open({.preallocate_bytes = 4 * kMiB});
  bus.put("frame", std::string(20 * kMiB, 'x'));
  bus.erase("frame");
  bus.trim();
  EXPECT_THAT(committed(bus), testing::AllOf(testing::Ge(4 * kMiB), testing::Lt(5 * kMiB)));
  site.open({.preallocate_bytes = 8 * kMiB});
  bus.trim();
  EXPECT_THAT(committed(bus), testing::AllOf(testing::Ge(8 * kMiB), testing::Lt(9 * kMiB)));
}

TEST(Trim, IsDoneUnaskedByTheLastToCloseAndByNoOther) {
  const Site site;
  std::optional<Bus> last = site.open({.housekeeping_thread = false});
  {
    Bus bus = site.open();
    bus.put("frame", std::string(20 * kMiB, 'x'));
    bus.put("small", "stays");
    bus.erase("frame");
    bus.maintain();
  }
  EXPECT_GT(committed_bytes(site.path()), 20 * kMiB);
  last.reset();
  EXPECT_LT(committed_bytes(site.path()), 5 * kMiB);
  EXPECT_EQ(text_of(site.open().get("small")), "stays");
}

TEST(Trim, MemoryThatAnotherProgramHasTakenSinceIsAnErrorAndNoSignal) {
  const Site site;
  if (!permitted([&] { mount_private_tmpfs(site.parent(), kMiB); })) {
    GTEST_SKIP() << "this process may not mount a file system";
  }
  const int status = status_of([&] {
    mount_private_tmpfs(site.parent(), 16 * kMiB);
    Bus bus = site.open({.housekeeping_thread = false});
    const std::string frame(8 * kMiB, 'x');
    bus.put("frame", frame);
    bus.erase("frame");
    bus.trim();
    for (std::ofstream other(site.parent() / "other"); other << frame << std::flush;) {
    }
    EXPECT_THAT(thrown_by([&] { bus.put("frame", frame); }), Fails(Errc::full, {"cannot grow"}));
    EXPECT_THAT(bus.check().damage, testing::IsEmpty());
    std::filesystem::remove(site.parent() / "other");
    bus.put("frame", frame);
  });
  EXPECT_EQ(status, 0);
}

TEST(Room, IsAvailableForWhatFootprintsAddUpTo) {
  for (const std::size_t size : {100, 1000, 40'000}) {
    ScratchBus bus({.capacity_bytes = 4 * kMiB});
    const std::size_t expected = bus->available_bytes() / footprint_of(8, size);
    Contents contents;
    const std::size_t count = fill(*bus, contents, "k/", size);
    EXPECT_LE(count, expected);
    EXPECT_GE(count, expected * 88 / 100);
  }
}

}  // namespace
}  // namespace latchbus::test
