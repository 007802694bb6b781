// Running into a limit, the kernel's or the bus's, is an error that names it and changes nothing.
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <list>

#include "support/environment.hpp"

namespace latchbus::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

constexpr const char* kShadowMemory = "a sanitizer's shadow memory fits under no such limit";

/// Root is exempt from some limits.
void give_up_root() {
  if (geteuid() == 0) become(kAlice);
}

/// Whether the bus opens and works. If not, the error must name `remedy`.
bool opens_or_names(const Site& site, const BusOptions& options, const std::string& remedy) {
  try {
    Bus bus = site.open(options);
    bus.put("key", "value");
    return true;
  } catch (const Error& error) {
    EXPECT_THAT(error.what(), HasSubstr(remedy));
    return false;
  }
}

TEST(Limits, MlockallBeforeOrAfterOpeningDoesNotCommitTheCapacity) {
  if (kSanitized) GTEST_SKIP() << "sanitizers make mlockall do nothing";
  const auto lock_all = [] { must(mlockall(MCL_CURRENT | MCL_FUTURE) == 0, "mlockall"); };
  const auto lock_a_large_range = [] {
    must(mlockall(MCL_FUTURE) == 0, "mlockall");
    must(mmap(nullptr, std::size_t{32} << 30, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
             MAP_FAILED,
         "mmap");
  };
  if (!permitted(lock_a_large_range)) GTEST_SKIP() << "needs CAP_IPC_LOCK";

  for (const bool lock_first : {true, false}) {
    const Site site;
    const auto program = [&] {
      if (lock_first) lock_all();
      Bus bus = site.open();
      if (!lock_first) lock_all();
      EXPECT_LT(committed_bytes(site.path()), 4 * kMiB);
      bus.put("frame", patterned(8 * kMiB, 1));
      EXPECT_TRUE(text_of(bus.get("frame")) == patterned(8 * kMiB, 1));
      EXPECT_LT(committed_bytes(site.path()), 16 * kMiB);
    };
    EXPECT_EQ(status_of(program), 0);
  }
}

TEST(Limits, LockedMemoryLimitUnderMlockallIsNamed) {
  if (kSanitized) GTEST_SKIP() << "sanitizers make mlockall do nothing";
  if (!permitted(give_up_root)) GTEST_SKIP() << "needs to be, or to become, an ordinary user";
  const Site site;
  const auto program = [&] {
    give_up_root();
    set_limit(RLIMIT_MEMLOCK, 8 * kMiB);
    must(mlockall(MCL_FUTURE) == 0, "mlockall");
    EXPECT_THAT(thrown_by([&] { site.open(); }), Fails(Errc::limit, {"mlockall", "ulimit -l"}));
    munlockall();
    EXPECT_EQ(site.open().put("key", "value"), 1U);
  };
  EXPECT_EQ(status_of(program), 0);
}

TEST(Limits, AddressSpaceLimitIsNamedAndItsRemedyWorks) {
  if (kSanitized) GTEST_SKIP() << kShadowMemory;
  const Site site;
  const auto program = [&] {
    set_limit(RLIMIT_AS, own_memory("VmSize") + 100 * kMiB);
    EXPECT_THAT(thrown_by([&] { site.open(); }),
                Fails(Errc::limit, {"ulimit -v", "lower capacity"}));
    EXPECT_EQ(site.open({.capacity_bytes = 8 * kMiB}).put("key", "value"), 1U);
  };
  EXPECT_EQ(status_of(program), 0);
}

TEST(Limits, AddressSpaceRunningOutAtAnyPointOfOpeningIsNamed) {
  if (kSanitized) GTEST_SKIP() << kShadowMemory;
  const Site site;
  const auto program = [&] {
    site.open({.capacity_bytes = kMinCapacityBytes, .housekeeping_thread = false});
    const std::size_t least = own_memory("VmSize") + 2 * kMiB;  // Room for the error itself.
    std::size_t limit = least;
    for (; !testing::Test::HasFailure(); limit += 64 * kKiB) {
      set_limit(RLIMIT_AS, limit);
      if (opens_or_names(site, {}, "ulimit -v")) break;
    }
    EXPECT_GT(limit, least);
  };
  EXPECT_EQ(status_of(program), 0);
}

TEST(Limits, FileSizeLimitIsNamedAndRaisesNoSignal) {
  const Site site;
  const auto program = [&] {
    const rlim_t usual = set_limit(RLIMIT_FSIZE, 512 * kKiB);
    EXPECT_THAT(thrown_by([&] { site.open(); }), Fails(Errc::full, {"ulimit -f"}));
    EXPECT_THAT(names_in(site.parent()), IsEmpty());

    set_limit(RLIMIT_FSIZE, 4 * kMiB);
    Bus bus = site.open();
    bus.put("key", "small");
    EXPECT_EQ(bus.publisher("key").try_loan(8 * kMiB).error(), Errc::full);
    EXPECT_THAT(thrown_by([&] { bus.put("key", patterned(8 * kMiB, 1)); }),
                Fails(Errc::full, {"ulimit -f"}));

    set_limit(RLIMIT_FSIZE, usual);
    EXPECT_EQ(bus.put("key", patterned(8 * kMiB, 1)), 2U);
  };
  EXPECT_EQ(status_of(program), 0);
}

TEST(Limits, ProcessThatMayWriteNoFilesStillPublishesAndRemovesWithNoSignal) {
  const Site site;
  site.open().put("key", "value");
  const auto program = [&] {
    set_limit(RLIMIT_FSIZE, 0);
    site.open().put("key", "again");
    _exit(site.remove() ? 0 : 1);
  };
  EXPECT_EQ(status_of(program), 0);
  EXPECT_THAT(names_in(site.parent()), IsEmpty());
}

/// Takes every descriptor that this process may have, but for `spare`.
class DescriptorShortage {
 public:
  explicit DescriptorShortage(int spare) : usual_(set_limit(RLIMIT_NOFILE, 128)) {
    for (int taken = 0; (taken = open("/dev/null", O_RDONLY)) >= 0;) taken_.push_back(taken);
    for (; spare > 0; --spare, taken_.pop_back()) close(taken_.back());
  }
  DescriptorShortage(const DescriptorShortage&) = delete;
  DescriptorShortage& operator=(const DescriptorShortage&) = delete;
  ~DescriptorShortage() {
    for (const int taken : taken_) close(taken);
    set_limit(RLIMIT_NOFILE, usual_);
  }

 private:
  rlim_t usual_;
  std::vector<int> taken_;
};

constexpr const char* kSanitizerDescriptors = "UBSan needs descriptors to check a virtual call";

TEST(Limits, DescriptorsRunningOutAtAnyPointOfOpeningAreNamedAndNoneLeaks) {
  if (kSanitized) GTEST_SKIP() << kSanitizerDescriptors;
  for (const bool exists : {false, true}) {
    bool opened = false;
    for (int spare = 0; !opened && !HasFailure(); ++spare) {
      const Site site;
      if (exists) site.open();
      const std::set<std::string> descriptors = names_in("/proc/self/fd");
      {
        const DescriptorShortage shortage(spare);
        opened = opens_or_names(site, {}, "ulimit -n");
      }
      EXPECT_FALSE(opened && spare == 0);
      EXPECT_EQ(names_in("/proc/self/fd"), descriptors);
      EXPECT_THAT(site.open().check().damage, IsEmpty()) << "after a try with " << spare;
    }
  }
}

TEST(Limits, SubscriberWithNoDescriptorLeftIsToldSoAndStillReceives) {
  if (kSanitized) GTEST_SKIP() << kSanitizerDescriptors;
  ScratchBus bus;
  const DescriptorShortage shortage(0);
  Subscriber subscriber = bus->subscribe("key");
  EXPECT_THAT(thrown_by([&] { subscriber.fd(); }), Fails(Errc::limit, {"ulimit -n"}));
  bus->put("key", "value");
  EXPECT_EQ(text_of(subscriber.next(kLongWait)), "value");
}

TEST(Limits, PublisherWithNoDescriptorLeftStillWakesADescriptorSubscriber) {
  if (kSanitized) GTEST_SKIP() << kSanitizerDescriptors;
  ScratchBus bus;
  Subscriber subscriber = bus->subscribe("key");
  pollfd waiting{subscriber.fd(), POLLIN, 0};
  const Child publisher([&](const Channel& parent) {
    Bus own = bus.open();
    const DescriptorShortage shortage(0);
    for (;;) own.put("key", std::to_string(parent.receive()));
  });
  for (std::uint64_t round = 0; round < 10; ++round) {
    publisher.send(round);
    std::vector<Update> updates;
    while (updates.empty()) {
      ASSERT_EQ(poll(&waiting, 1, kLongWait / 1ms), 1);
      updates = drain(subscriber);
    }
    EXPECT_EQ(updates.back().text(), std::to_string(round));
  }
}

TEST(Limits, ProcessLimitIsNamedAndItsRemedyWorks) {
  if (kSanitized) GTEST_SKIP() << "sanitizers start threads of their own";
  if (!permitted(give_up_root)) GTEST_SKIP() << "needs to be, or to become, an ordinary user";
  const Site site;
  const auto program = [&] {
    give_up_root();
    set_limit(RLIMIT_NPROC, 0);
    EXPECT_THAT(thrown_by([&] { site.open(); }),
                Fails(Errc::limit, {"ulimit -u", "housekeeping_thread"}));
    Bus bus = site.open({.housekeeping_thread = false});
    EXPECT_EQ(bus.put("key", "value"), 1U);
    EXPECT_THAT(bus.stats().processes, SizeIs(1));
  };
  EXPECT_EQ(status_of(program), 0);
}

TEST(Limits, AThousandAttachedProcessesAllHearAndAreAllReaped) {
  constexpr std::size_t kProcesses = 1000;
  if (kSanitized) GTEST_SKIP() << "a thousand sanitized processes take too much memory";
  set_limit(RLIMIT_NOFILE, RLIM_INFINITY);
  if (sysconf(_SC_OPEN_MAX) < 1100) GTEST_SKIP() << "needs 1,100 descriptors";
  ScratchBus bus;
  if (bus->stats().capacity_bytes < 256 * kMiB) GTEST_SKIP() << "needs 256 MiB in /dev/shm";
  bus->put("bell", "silent");
  const std::size_t before = bus->stats().used_bytes;

  std::list<Child> crowd;
  while (crowd.size() < kProcesses) {
    const Child& newcomer = crowd.emplace_back([&](const Channel& parent) {
      Subscriber bell = bus.open().subscribe("bell", {.start = Start::now, .queue_depth = 4});
      parent.send();
      for (;;) parent.send(bell.next().value().seq());
    });
    newcomer.receive();
  }
  const Seq seq = bus->put("bell", "ring");
  for (const Child& each : crowd) ASSERT_EQ(each.receive(), seq);
  EXPECT_THAT(bus->stats().processes, SizeIs(kProcesses + 1));

  for (const Child& each : crowd) kill(each.pid(), SIGKILL);
  crowd.clear();
  EXPECT_TRUE(eventually([&] { return bus->stats().used_bytes == before; }));
  EXPECT_THAT(bus->stats().processes, SizeIs(1));
}

TEST(Limits, AttachmentPastTheLimitIsRefusedAndChangesNothing) {
  constexpr std::size_t kEach = 128;  // Few enough for the usual limit on descriptors.
  if (kSanitized) GTEST_SKIP() << "sanitizers leave too little address space for the mappings";
  const Site site;
  if (std::filesystem::space(site.parent()).available < 128 * kMiB) {
    GTEST_SKIP() << "needs 128 MiB in /dev/shm";
  }
  const BusOptions quiet{.housekeeping_thread = false};
  Bus bus = site.open(quiet);
  std::list<Child> holders;
  for (std::size_t attached = 1; attached < kMaxAttachments; attached += kEach) {
    const Child& holder = holders.emplace_back([&](const Channel& parent) {
      std::vector<Bus> buses;
      while (buses.size() < std::min(kEach, kMaxAttachments - attached)) {
        buses.push_back(site.open(quiet));
      }
      report_and_hang(parent);
    });
    holder.receive();
  }
  const Stats before = bus.stats();
  ASSERT_THAT(before.processes, SizeIs(kMaxAttachments));

  EXPECT_THAT(thrown_by([&] { site.open(); }),
              Fails(Errc::limit, {std::to_string(kMaxAttachments), "Close"}));
  EXPECT_THAT(bus.stats().processes, SizeIs(kMaxAttachments));
  EXPECT_EQ(bus.stats().file_bytes, before.file_bytes);

  // Nobody has buried these, so the newcomer must see for itself that their places are free.
  holders.pop_back();
  EXPECT_EQ(site.open().put("key", "value"), 1U);
  EXPECT_THAT(bus.check().damage, IsEmpty());
}

TEST(Limits, SubscriberPastTheLimitIsRefusedAndChangesNothing) {
  if (kSanitized) GTEST_SKIP() << "so many subscribers take too long under a sanitizer";
  ScratchBus bus;
  if (bus->stats().capacity_bytes < 128 * kMiB) GTEST_SKIP() << "needs 128 MiB in /dev/shm";
  bus->put("key", "old");
  const auto subscribe = [&] {
    return bus->subscribe("key", {.start = Start::now, .queue_depth = 2});
  };
  std::vector<Subscriber> subscribers;
  while (subscribers.size() < kMaxSubscribers) subscribers.push_back(subscribe());
  const std::size_t before = bus->stats().used_bytes;

  EXPECT_THAT(thrown_by(subscribe), Fails(Errc::limit, {std::to_string(kMaxSubscribers), "Close"}));
  EXPECT_EQ(bus->stats().used_bytes, before);

  subscribers.pop_back();
  subscribers.push_back(subscribe());
  bus->put("key", "new");
  for (Subscriber& each : subscribers) ASSERT_EQ(text_of(each.try_next()), "new");
}

}  // namespace
}  // namespace latchbus::test
