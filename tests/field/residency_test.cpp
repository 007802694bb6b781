// What preallocation achieves, and what it says when the system refuses.
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "support/environment.hpp"

namespace latchbus::test {
namespace {

using testing::HasSubstr;

TEST(Preallocation, MapsAllOfTheBusAndKeepsUpAsItGrows) {
  const Site site;
  Bus other = site.open({.housekeeping_thread = false});
  EXPECT_EQ(other.residency().mapped_bytes, 0);
  Bus bus = site.open({.preallocate_bytes = 7 * kMiB, .housekeeping_thread = false});
  EXPECT_GE(bus.residency().mapped_bytes, 8 * kMiB);
  EXPECT_EQ(bus.residency().mapped_bytes, bus.stats().file_bytes);
  EXPECT_EQ(bus.residency().locked_bytes, 0);

  other.put("large", std::string(10 * kMiB, 'x'));
  bus.maintain();
  EXPECT_GT(bus.residency().mapped_bytes, 10 * kMiB);
  EXPECT_EQ(bus.residency().mapped_bytes, bus.stats().file_bytes);
}

TEST(Preallocation, TakesNoSizeFromAFileThatHasReusedADescriptor) {
  const Site site;
  const auto program = [&] {
    Bus bus = site.open({.preallocate_bytes = 2 * kMiB, .housekeeping_thread = false});
    const std::size_t mapped = bus.residency().mapped_bytes;
    const int large = memfd_create("large", 0);
    must(ftruncate(large, 32 * kMiB) == 0, "ftruncate");
    for (const std::string& number : names_in("/proc/self/fd")) {
      std::error_code closed_since;
      if (std::filesystem::read_symlink("/proc/self/fd/" + number, closed_since) ==
          site.path() / "hazards") {
        dup2(large, std::stoi(number));
      }
    }
    bus.maintain();
    EXPECT_EQ(bus.residency().mapped_bytes, mapped);
  };
  EXPECT_EQ(status_of(program), 0);
}

TEST(Preallocation, GetsHugePagesOrSaysWhyNot) {
  const Residency residency = Site().open({.preallocate_bytes = 8 * kMiB}).residency();
  EXPECT_EQ(residency.huge_page_bytes == 8 * kMiB, residency.huge_page_refusal.empty());

  const auto without_any = [] {
    must(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0, "prctl");
    const Residency refused =
        Site().open({.preallocate_bytes = 8 * kMiB, .housekeeping_thread = false}).residency();
    EXPECT_EQ(refused.huge_page_bytes, 0);
    EXPECT_THAT(refused.huge_page_refusal, HasSubstr("no huge pages"));
    EXPECT_GE(refused.mapped_bytes, 8 * kMiB);
  };
  EXPECT_EQ(status_of(without_any), 0);
}

TEST(Preallocation, LocksWhatIsInUseAndNotTheWholeCapacity) {
  const auto program = [] {
    const Site site;
    const Bus bus = site.open(
        {.preallocate_bytes = 2 * kMiB, .housekeeping_thread = false, .lock_memory = true});
    EXPECT_EQ(bus.residency().locked_bytes, bus.stats().file_bytes);
    EXPECT_THAT(own_memory("VmLck"), testing::AllOf(testing::Gt(2 * kMiB), testing::Lt(3 * kMiB)));
  };
  rlimit limit{};
  must(getrlimit(RLIMIT_MEMLOCK, &limit) == 0, "getrlimit");
  if (limit.rlim_cur < 3 * kMiB) GTEST_SKIP() << "needs ulimit -l of 3 MiB";
  EXPECT_EQ(status_of(program), 0);
}

TEST(Preallocation, ReportsARefusalToLockWithItsRemedy) {
  const Site site;
  const auto program = [&] {
    set_limit(RLIMIT_MEMLOCK, kMiB);
    if (can_switch_users()) become(kAlice);  // The limit does not bind root.
    const BusOptions options{
        .preallocate_bytes = 8 * kMiB, .housekeeping_thread = false, .lock_memory = true};
    EXPECT_THAT(thrown_by([&] { site.open(options); }),
                Fails(Errc::limit, {"cannot lock", "ulimit -l"}));
  };
  EXPECT_EQ(status_of(program), 0);
}

TEST(Preallocation, OptionsThatCannotWorkAreRefusedBeforeABusIsMade) {
  const Site site;
  EXPECT_THAT(thrown_by([&] { site.open({.lock_memory = true}); }),
              Fails(Errc::invalid_argument, {"needs preallocate_bytes"}));
  EXPECT_THAT(thrown_by([&] { site.open({.wake_interval = Duration::zero()}); }),
              Fails(Errc::invalid_argument, {"wake_interval"}));
  EXPECT_FALSE(std::filesystem::exists(site.path()));
}

}  // namespace
}  // namespace latchbus::test
