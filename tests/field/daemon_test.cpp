// What daemons do to themselves: close descriptors, change directory, fork, exec and exit.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <latch>
#include <thread>

#include <latchbus/latchbus.h>
#include <latchbus/latchbus.hpp>

#include "field/interposition.hpp"
#include "support/environment.hpp"

namespace latchbus::test {
namespace {

using testing::IsEmpty;
using testing::SizeIs;

TEST(Daemon, ForkedChildCannotHarmItsParent) {
  ScratchBus bus;
  const std::string frame = patterned(kMiB, 1);
  struct Handles {
    Bus bus;
    Publisher<> publisher = bus.publisher("frame", {.exclusive = true});
    Subscriber subscriber = bus.subscribe("frame");
    Loan loan = publisher.loan(kMiB);
    std::optional<Value> held{};
  };
  std::optional<Handles> mine(Handles{bus.open()});
  mine->publisher.publish(frame);
  mine->held = mine->bus.get("frame");
  const Stats before = bus->stats();

  const auto child = [&] {
    EXPECT_THAT(thrown_by([&] { mine->bus.put("key", "value"); }),
                Fails(Errc::forked, {"Open it again"}));
    EXPECT_THAT(thrown_by([&] { mine->subscriber.try_next(); }), Fails(Errc::forked));
    EXPECT_EQ(mine->publisher.try_publish(std::move(mine->loan)).error(), Errc::forked);
    mine.reset();
    EXPECT_EQ(open_in_child(bus).get("frame").value().seq(), 1U);
  };
  ASSERT_EQ(status_of(child), 0);

  const Stats after = bus->stats();
  EXPECT_EQ(after.loaned_bytes, before.loaned_bytes);
  ASSERT_THAT(after.processes, SizeIs(2));
  EXPECT_EQ(after.processes[1].held_bytes, before.processes[1].held_bytes);
  EXPECT_THAT(thrown_by([&] { bus->put("frame", ""); }), Fails(Errc::exclusive));
  EXPECT_TRUE(text_of(mine->subscriber.try_next()) == frame);
  EXPECT_EQ(mine->publisher.publish(std::move(mine->loan)), 2U);
}

TEST(Daemon, ForkedChildDoesNotHideItsParentsDeath) {
  ScratchBus bus;
  Child parent([&](const Channel& test) {
    Bus own = bus.open();
    own.put("key", "value");
    const Child survivor([&](const Channel&) {
      prctl(PR_SET_PDEATHSIG, 0);
      test.send();
      test.send(test.receive());
    });
    for (;;) pause();
  });
  parent.receive();
  EXPECT_TRUE(bus->reader("key").writer_alive());
  parent.kill();
  EXPECT_FALSE(bus->reader("key").writer_alive());
  parent.send(7);
  EXPECT_EQ(parent.receive(), 7U) << "the child lived on throughout";
}

TEST(Daemon, ChildForkedWhileOtherThreadsAreBusyCanOpenTheBus) {
  if (kSanitized) GTEST_SKIP() << "the sanitizers' own allocators may be locked at a fork";
  const Site site;
  const auto program = [&] {
    const auto repeat = [](const std::function<void()>& step) {
      return std::jthread([step](const std::stop_token& stop) {
        while (!stop.stop_requested()) step();
      });
    };
    // These begin at once, so that some forks fall within this process's very first open.
    const std::jthread opener = repeat([&] { site.open().subscribe("#").fd(); });
    const std::jthread writer = repeat([&] {
      Bus bus = site.open();
      for (int round = 0; round < 100; ++round) bus.put("shared", patterned(kKiB, 1));
    });
    for (int forks = 0; forks < 10; ++forks) {
      const auto child = [&] {
        alarm(30);
        site.open().put("shared", "from the child");
      };
      ASSERT_EQ(status_of(child), 0);
    }
  };
  for (int run = 0; run < (is_torture() ? 500 : 10); ++run) ASSERT_EQ(status_of(program), 0);
  EXPECT_THAT(site.open().check().damage, IsEmpty());
}

void expect_no_statics_in_first_calls(const Site& site) {
  const auto statics_in = [](const std::function<void()>& step) {
    const std::size_t before = guarded_initialisations();
    step();
    return guarded_initialisations() - before;
  };
  ASSERT_EQ(statics_in([] { [[maybe_unused]] static const pid_t proof = getpid(); }), 1U);

  struct Unseen {
    int number;
  };
  std::optional<Bus> bus;
  EXPECT_EQ(statics_in([&] { bus = site.open({.store_dir = site.parent() / "store"}); }), 0U);
  EXPECT_EQ(statics_in([&] { bus->publisher<Unseen>("typed").publish({1}); }), 0U);
  const auto use_a_stream = [&] {
    Stream jobs = bus->stream("jobs", {.until_acknowledged = true});
    jobs.append("job");
    jobs.durable("workers").next(kLongWait).value().ack();
  };
  EXPECT_EQ(statics_in(use_a_stream), 0U);
  const auto filter_json = [&] {
    bus->put("json", R"({"price": 51.5})");
    bus->subscribe("json", {.where = "price > 50"}).next(kLongWait).value();
  };
  if (Event::can_read_json()) {
    EXPECT_EQ(statics_in(filter_json), 0U);
  }
  const auto fill_an_index = [] {
    FilterIndex index;
    for (int price = 0; price < 1000; ++price) index.add("price > " + std::to_string(price));
  };
  EXPECT_EQ(statics_in(fill_an_index), 0U);
  EXPECT_EQ(statics_in([] { latchbus_open(nullptr, nullptr, nullptr); }), 0U);
}

// A child that is forked while another thread initialises a static waits for that thread for ever.
TEST(Daemon, NoFirstCallInitialisesAStaticThatAForkCouldLeaveLocked) {
  if (kSanitized) GTEST_SKIP() << "the sanitizers have guards of their own";
  const Site site;
  EXPECT_EQ(status_of([&] { expect_no_statics_in_first_calls(site); }), 0);
}

TEST(Daemon, ExecDetachesAndPassesOnNoDescriptor) {
  const Site site;
  Bus bus = site.open({.housekeeping_thread = false});
  Child program([&](const Channel& parent) {
    Bus own = site.open();
    Subscriber subscriber = own.subscribe("#");
    subscriber.fd();
    own.put("key", "value");
    const Loan loan = own.publisher("key").loan(kMiB);
    parent.send();
    parent.receive();
    execlp("sleep", "sleep", "600", nullptr);
  });
  program.receive();
  EXPECT_TRUE(bus.reader("key").writer_alive());
  program.send();
  ASSERT_TRUE(eventually([&] { return !bus.reader("key").writer_alive(); }));
  EXPECT_EQ(bus.stats().loaned_bytes, 0U);

  const std::filesystem::path descriptors = "/proc/" + std::to_string(program.pid()) + "/fd";
  for (const std::string& number : names_in(descriptors)) {
    std::error_code closed_since;
    EXPECT_THAT(std::filesystem::read_symlink(descriptors / number, closed_since).string(),
                testing::Not(testing::HasSubstr(site.path())));
  }
  program.kill();
  EXPECT_EQ(program.wait(), 128 + SIGKILL) << "it was still running";
}

TEST(Daemon, ExitWithThreadsStillPublishingIsClean) {
  const Site site;
  const auto program = [&] {
    static const Bus shared = site.open();
    std::latch running(3);
    const auto keep_doing = [&](const auto& step) {
      std::thread([&running, step, bus = shared]() mutable {
        step(bus);
        running.count_down();
        for (;;) step(bus);
      }).detach();
    };
    keep_doing([](Bus& bus) { bus.put("small", "value"); });
    keep_doing([](Bus& bus) { bus.publisher("large").publish(patterned(64 * kKiB, 1)); });
    // TSan cannot follow an ordering that goes through a second mapping, as memory does that an
    // opener's housekeeping frees.
    keep_doing([options = BusOptions{.directory = site.parent()}](Bus& bus) {
      (kSanitized ? bus : Bus::open("test", options)).subscribe("#").try_next();
    });
    running.wait();
    std::exit(0);
  };
  for (int run = 0; run < (kSanitized ? 3 : 30); ++run) ASSERT_EQ(status_of(program), 0);
  const CheckReport report = site.open({.housekeeping_thread = false}).check();
  EXPECT_THAT(report.damage, IsEmpty());
  EXPECT_EQ(report.stats.loaned_bytes + report.stats.subscriber_bytes, 0U);
}

TEST(Daemon, StaticObjectsMayUseTheBusAsTheyAreDestroyed) {
  const Site site;
  const auto program = [&] {
    // Made before anything of the library's, and so destroyed after it all.
    static struct Farewell {
      ~Farewell() {
        publisher->publish("goodbye");
        Bus::open("test", options).put("reopened", "goodbye");
      }
      std::optional<Publisher<>> publisher;
      BusOptions options;
    } farewell;
    farewell.options.directory = site.parent();
    static Bus bus = site.open();
    farewell.publisher = bus.publisher("status");
    std::exit(0);
  };
  ASSERT_EQ(status_of(program), 0);
  const Bus bus = site.open();
  EXPECT_EQ(text_of(bus.get("status")), "goodbye");
  EXPECT_EQ(text_of(bus.get("reopened")), "goodbye");
}

TEST(Daemon, PrintingToClosedStandardStreamsDoesNotReachTheBus) {
  const Site site;
  const auto program = [&] {
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(stream);
    Bus bus = site.open();
    Subscriber subscriber = bus.subscribe("#");
    subscriber.fd();
    bus.put("key", "value");
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
      EXPECT_EQ(write(stream, "a line for the log\n", 19), -1);
    }
  };
  EXPECT_EQ(status_of(program), 0);
  EXPECT_EQ(text_of(site.open().get("key")), "value");
}

TEST(Daemon, ClosingAllDescriptorsIsReportedAndHarmsNoFileThatReusesTheirNumbers) {
  const Site site;
  Bus bus = site.open({.housekeeping_thread = false});
  Subscriber sleeper = bus.subscribe("key");
  sleeper.fd();
  Child program([&](const Channel& parent) {
    const int log = memfd_create("log", 0);
    std::optional<Bus> own = site.open({.housekeeping_thread = false});
    own->put("key", "this opens the sleeper's FIFO");
    parent.send();
    parent.receive();

    std::vector<int> reused;
    for (const std::string& number : names_in("/proc/self/fd")) {
      std::error_code closed_since;
      const std::string file =
          std::filesystem::read_symlink("/proc/self/fd/" + number, closed_since);
      if (file.starts_with(site.path().string())) reused.push_back(dup2(log, std::stoi(number)));
    }
    // Until someone notices, calls may work or fail.
    std::ignore = own->publisher("key").try_publish("this wakes the sleeper");
    EXPECT_FALSE(own->publisher("key").try_loan(16 * kMiB)) << "this must grow a file";
    parent.send();
    parent.receive();

    EXPECT_THAT(thrown_by([&] { own->put("key", ""); }),
                Fails(Errc::removed, {"descriptors were closed"}));
    own.reset();
    for (const int descriptor : reused) {
      struct stat found{};
      EXPECT_EQ(fstat(descriptor, &found), 0) << "the library closed it";
      ASSERT_EQ(found.st_size, 0) << "the library wrote to it";
    }
    site.open().put("key", "reopened");
  });
  program.receive();
  EXPECT_THAT(drain(sleeper), SizeIs(1));
  program.send();
  program.receive();
  EXPECT_THAT(bus.stats().processes, SizeIs(1));
  program.send();
  EXPECT_EQ(program.wait(), 0);
  EXPECT_EQ(text_of(bus.get("key")), "reopened");
  EXPECT_THAT(bus.check().damage, IsEmpty());
}

TEST(Daemon, BusOpenedByARelativeDirectorySurvivesChdir) {
  const Site site;
  const auto program = [&] {
    std::filesystem::current_path(site.parent());
    Bus bus = Bus::open("test", {.directory = "."});
    std::filesystem::current_path("/");

    Subscriber subscriber = bus.subscribe("key");
    subscriber.fd();
    bus.put("key", patterned(16 * kMiB, 1));
    EXPECT_THAT(drain(subscriber), SizeIs(1));
    EXPECT_THAT(bus.check().damage, IsEmpty());
    std::error_code absent;
    EXPECT_TRUE(std::filesystem::equivalent(bus.stats().directory, site.path(), absent))
        << bus.stats().directory;
  };
  EXPECT_EQ(status_of(program), 0);
}

}  // namespace
}  // namespace latchbus::test
