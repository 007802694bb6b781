// A bus is created, joined, left and removed by processes that agree on no order.
#include <linux/seccomp.h>
#include <malloc.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <list>

#include "support/environment.hpp"

namespace latchbus::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

constexpr std::size_t kCrowd = 64;

void die_at_system_call(std::uint32_t number) {
  prctl(PR_SET_DUMPABLE, 0);
  install_filter({BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)});
}

/// Starts the children, and lets them all into `body` at once.
std::list<Child> start_together(std::size_t count,
                                const std::function<void(std::size_t, const Channel&)>& body) {
  std::array<int, 2> start_line{};
  must(pipe(start_line.data()) == 0, "pipe");
  std::list<Child> children;
  for (std::size_t index = 0; index < count; ++index) {
    children.emplace_back([&](const Channel& parent) {
      close(start_line[1]);
      char nothing = 0;
      must(read(start_line[0], &nothing, 1) == 0, "read");
      body(index, parent);
    });
  }
  close(start_line[0]);
  close(start_line[1]);
  return children;
}

TEST(Lifetime, NextOpenSucceedsAndNothingIsLeftOverWhenTheCreatorIsKilled) {
  if (!can_filter_system_calls()) GTEST_SKIP() << "needs seccomp";
  const Site clean;
  clean.open();
  for (const std::uint32_t call :
       {SYS_fcntl, SYS_fchmodat, SYS_fchmod, SYS_fallocate, SYS_pwrite64, SYS_renameat}) {
    SCOPED_TRACE("killed at system call " + std::to_string(call));
    const Site site;
    const auto create = [&] {
      die_at_system_call(call);
      site.open();
    };
    ASSERT_EQ(status_of(create), 128 + SIGSYS);
    ASSERT_TRUE(fs::exists(site.path()));
    EXPECT_THAT(Bus::names(site.parent()), IsEmpty());

    const Bus bus = site.open();
    EXPECT_THAT(bus.check().damage, IsEmpty());
    EXPECT_THAT(names_in(site.parent()), ElementsAre("latchbus.test"));
    EXPECT_EQ(names_in(site.path()), names_in(clean.path()));
  }
}

TEST(Lifetime, SixtyFourProcessesThatOpenANewBusAtOnceJoinOne) {
  const Site site;
  const std::list<Child> crowd = start_together(kCrowd, [&](std::size_t, const Channel& parent) {
    Bus bus = site.open({.lock_timeout = kLongWait});
    parent.send(bus.put("count", ""));
    for (;;) pause();
  });
  std::set<Seq> numbers;
  for (const Child& each : crowd) numbers.insert(each.receive());
  EXPECT_THAT(numbers, SizeIs(kCrowd));
  EXPECT_THAT(site.open().stats().processes, SizeIs(kCrowd + 1));
  EXPECT_THAT(names_in(site.parent()), ElementsAre("latchbus.test"));
}

TEST(Lifetime, ProcessesThatRaceARemovalJoinOneBusOrAreToldOfIt) {
  const Site site;
  const auto put_unless_removed = [](Bus& bus) -> Seq {
    try {
      return bus.put("count", "");
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), Errc::removed) << error.what();
      return 0;
    }
  };
  std::list<Child> crowd = start_together(kCrowd, [&](std::size_t index, const Channel& parent) {
    const BusOptions patient{.lock_timeout = kLongWait, .directory = site.parent()};
    std::optional<Bus> bus;
    for (int round = 0; round < (is_torture() ? 200 : 10); ++round) {
      if (index % 4 == 0) Bus::remove("test", patient);
      bus = site.open(patient);
    }
    parent.send();
    parent.receive();
    if (put_unless_removed(*bus) == 0) site.open(patient).put("count", "");
  });
  for (const Child& each : crowd) each.receive();
  for (const Child& each : crowd) each.send();
  for (Child& each : crowd) EXPECT_EQ(each.wait(), 0);

  // Anyone on a bus of its own that it took for the real one would be missing from the count.
  EXPECT_EQ(site.open().get("count").value().seq(), kCrowd);
  EXPECT_TRUE(site.remove());
  EXPECT_THAT(names_in(site.parent()), IsEmpty());
}

TEST(Lifetime, NoFirstMessageIsLostWhicheverSideStartsFirst) {
  const auto publish = [](const Site& site) {
    site.open({.housekeeping_thread = kThreadsAfterFork}).publisher("first").publish("hello");
  };
  const auto expect_message = [](Subscriber subscriber) {
    EXPECT_EQ(text_of(subscriber.next(kLongWait)), "hello");
    EXPECT_FALSE(subscriber.try_next());
  };
  {
    const Site site;
    ASSERT_EQ(status_of([&] { publish(site); }), 0);
    expect_message(site.open().subscribe("#"));
  }
  {
    const Site site;
    Subscriber early = site.open().subscribe("#");
    ASSERT_EQ(status_of([&] { publish(site); }), 0);
    expect_message(std::move(early));
  }
  for (int race = 0; race < (is_torture() ? 1000 : 40); ++race) {
    const Site site;
    std::list<Child> pair = start_together(2, [&](std::size_t index, const Channel&) {
      index == 0 ? publish(site) : expect_message(site.open().subscribe("#"));
    });
    for (Child& each : pair) ASSERT_EQ(each.wait(), 0);
  }
}

/// One run of a program that uses a little of everything, and calls `end` with it all in hand.
void run_program(const Site& site, const std::function<void()>& end) {
  Bus bus = site.open();
  Subscriber subscriber = bus.subscribe("#", {.queue_depth = 64});
  subscriber.fd();
  Publisher<> state = bus.publisher("state", {.exclusive = true});
  state.publish(std::string(1000, 's'));
  const Loan loan = state.loan(100 * kKiB);
  const std::vector<Update> held = drain(subscriber);
  end();
}

/// The many runs that show a slow leak are left to the release build.
int runs_of_program(int usual) {
  if (is_torture()) return 10'000;
  return kSanitized ? 50 : usual;
}

TEST(Lifetime, MemoryAndFilesStayFlatAsAProgramRestarts) {
  const Site site;
  Bus resident = site.open({.housekeeping_thread = false});
  Subscriber watching = resident.subscribe("#");
  const auto restart = [&](int count) {
    for (int run = 0; run < count; ++run) {
      const bool crash = run % 2 == 0;
      const auto program = [&] {
        run_program(site, [&] {
          if (crash) raise(SIGKILL);
        });
      };
      ASSERT_EQ(status_of(program), crash ? 128 + SIGKILL : 0);
      ASSERT_THAT(drain(watching), SizeIs(1));
      resident.put("reply", "");
      ASSERT_THAT(drain(watching), SizeIs(1));
    }
  };
  restart(100);
  const Stats before = resident.stats();
  const std::size_t committed = committed_bytes(site.path());
  const std::set<std::string> files = names_in(site.path());
  const std::set<std::string> descriptors = names_in("/proc/self/fd");

  restart(runs_of_program(300));
  EXPECT_EQ(resident.stats().used_bytes, before.used_bytes);
  EXPECT_EQ(committed_bytes(site.path()), committed);
  EXPECT_EQ(names_in(site.path()), files);
  EXPECT_EQ(names_in("/proc/self/fd"), descriptors);
  EXPECT_THAT(resident.check().damage, IsEmpty());
}

TEST(Lifetime, ProcessThatKeepsReopeningABusStaysTheSameSize) {
  const Site site;
  const auto reopen = [&](int count) {
    for (int run = 0; run < count; ++run) run_program(site, [] {});
  };
  reopen(100);
  const std::size_t committed = committed_bytes(site.path());
  const std::size_t heap = mallinfo2().uordblks;
  const std::size_t address_space = own_memory("VmSize");
  const std::set<std::string> descriptors = names_in("/proc/self/fd");

  reopen(runs_of_program(1'000));
  EXPECT_EQ(committed_bytes(site.path()), committed);
  EXPECT_EQ(names_in("/proc/self/fd"), descriptors);
  if (!kSanitized) {  // They keep freed memory aside.
    EXPECT_LE(mallinfo2().uordblks, heap + 16 * kKiB);
    EXPECT_LE(own_memory("VmSize"), address_space + 128 * kMiB) << "more than an arena of malloc's";
  }
}

TEST(Lifetime, DeletedFilesAreReportedAndNoTwoHalvesRunOn) {
  for (const std::string victim : {"", "segment", "chunks", "hazards", "locks"}) {
    SCOPED_TRACE("deleting '" + victim + "'");
    const Site site;
    Child sleeper([&](const Channel& parent) {
      Subscriber subscriber = site.open().subscribe("#");
      parent.send();
      EXPECT_THAT(thrown_by([&] { subscriber.next(kLongWait); }),
                  Fails(Errc::removed, {"RemoveIPC"}));
    });
    sleeper.receive();
    Bus old_half = site.open();
    Publisher<> publisher = old_half.publisher("key");
    ASSERT_GT(fs::remove_all(site.path() / victim), 0U);

    EXPECT_EQ(sleeper.wait(), 0);
    EXPECT_EQ(publisher.try_publish("unheard").error(), Errc::removed);
    EXPECT_THAT(thrown_by([&] { std::ignore = old_half.get("key"); }),
                Fails(Errc::removed, {"deleted"}));
    if (!victim.empty() && victim != "segment") {
      EXPECT_THAT(thrown_by([&] { site.open(); }), Fails(Errc::damaged, {"deleted", "destroy"}));
      EXPECT_TRUE(site.remove());
    }
    EXPECT_EQ(site.open().put("key", "heard"), 1U);
  }
}

TEST(Lifetime, DescriptorSubscriberIsNotLeftDeafWhenItsFifoIsDeleted) {
  const Site site;
  Bus bus = site.open();
  Subscriber subscriber = bus.subscribe("#");
  pollfd waiting{subscriber.fd(), POLLIN, 0};
  // A cleaner that goes by age takes the FIFO, which is seldom touched, before the other files.
  ASSERT_TRUE(fs::remove(site.path() / "wake.2048"));
  ASSERT_EQ(
      status_of([&] { site.open({.housekeeping_thread = kThreadsAfterFork}).put("key", "value"); }),
      0);
  EXPECT_EQ(poll(&waiting, 1, kLongWait / std::chrono::milliseconds(1)), 1);
}

}  // namespace
}  // namespace latchbus::test
