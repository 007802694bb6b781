// After set-up, the hot calls on a preallocated bus make no heap allocation, no system call and no
// page fault.
//
// Each test sets up in a child, and then makes its calls from a new thread, which has never been
// in the library, under a seccomp filter.
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <thread>

#include <latchbus/latchbus.h>

#include "field/interposition.hpp"
#include "support/environment.hpp"

namespace field_types {
struct Tick {
  std::uint32_t symbol;
  double price;
};
LATCHBUS_DESCRIBE(Tick, symbol, price);
}  // namespace field_types

namespace latchbus::test {
namespace {

using field_types::Tick;

constexpr int kUsedTheHeap = 2;
constexpr int kMadeASystemCall = 3;

/// Leaves the thread only the means to print a failure and to exit.
void forbid_system_calls() {
  struct sigaction action{};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int, siginfo_t* call, void*) {
    std::fprintf(stderr, "made system call %d\n", call->si_syscall);
    _exit(kMadeASystemCall);
  };
  must(sigaction(SIGSYS, &action, nullptr) == 0, "sigaction");
  install_filter({BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 4, 0),
                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 0, 2),
                  BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args)),
                  BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, STDERR_FILENO, 0, 1),
                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)});
}

/// Ends the process, with 0 if the calls kept the promise and their own expectations.
void finish_with_hot_calls(const std::function<void()>& calls) {
  std::jthread([&] {
    forbid_system_calls();
    const std::size_t before = heap_calls();
    calls();
    if (testing::Test::HasFailure()) _exit(1);
    _exit(heap_calls() != before ? kUsedTheHeap : 0);
  }).join();
}

class HotCalls : public testing::Test {
 protected:
  void SetUp() override {
    if (kSanitized) GTEST_SKIP() << "sanitizers allocate and make system calls of their own";
    if (!can_filter_system_calls()) GTEST_SKIP() << "needs seccomp";
    if (status_of([] { finish_with_hot_calls([] { Clock::now(); }); }) == kMadeASystemCall) {
      GTEST_SKIP() << "reading this machine's clock takes a system call";
    }
  }

  void in_child(const std::function<void(Bus&)>& body, std::size_t capacity = 0) const {
    const auto program = [&] {
      // With no maintenance thread, the calls must reclaim for themselves all that they need.
      Bus bus = site_.open({.capacity_bytes = capacity,
                            .preallocate_bytes = capacity != 0 ? capacity : 32 * kMiB,
                            .housekeeping_thread = false});
      body(bus);
    };
    EXPECT_EQ(status_of(program), 0)
        << kUsedTheHeap << " is for the heap, and " << kMadeASystemCall << " for a system call";
  }

  Site site_;
};

TEST_F(HotCalls, TheseTestsWouldNoticeAnAllocationOrASystemCall) {
  EXPECT_EQ(status_of([] { finish_with_hot_calls([] { patterned(100, 1); }); }), kUsedTheHeap);
  EXPECT_EQ(status_of([] { finish_with_hot_calls([] { getppid(); }); }), kMadeASystemCall);
}

TEST_F(HotCalls, NeedNothingForValuesOfAnySizeFromAThreadsFirstPublishOn) {
  for (const std::string& key : {std::string("short"), std::string(500, 'k')}) {
    in_child([&](Bus& bus) {
      Publisher<> publisher = bus.publisher(key);
      Reader<> reader = bus.reader(key);
      Subscriber every = bus.subscribe("#", {.start = Start::now});
      Subscriber latest = bus.subscribe("#", {.delivery = Delivery::latest, .start = Start::now});
      WatchSet watched = bus.watch({key});
      const std::string bytes = patterned(2 * kMiB, 1);
      finish_with_hot_calls([&] {
        for (int round = 0; round < 40; ++round) {  // Several times what is preallocated.
          for (const std::size_t size : {0UL, 32UL, 33UL, 1024UL, 1025UL, 5000UL, 2 * kMiB}) {
            const Result<Seq> seq = publisher.try_publish(std::string_view(bytes).substr(0, size));
            ASSERT_TRUE(seq);
            ASSERT_EQ(reader.read().value().size(), size);
            ASSERT_EQ(every.try_next().value().seq(), *seq);
            ASSERT_EQ(latest.try_next().value().seq(), *seq);
            ASSERT_EQ(watched.scan().size(), 1U);
            ASSERT_FALSE(every.try_next());
          }
        }
      });
    });
  }
}

TEST_F(HotCalls, NeedNothingForAGroup) {
  in_child([&](Bus& bus) {
    using Large = std::array<std::uint32_t, 2000>;
    auto publisher = bus.group_publisher<Tick, Large>("tick", "large");
    auto reader = bus.group_reader<Tick, Large>("tick", "large");
    Subscriber subscriber = bus.subscribe("#", {.start = Start::now});
    finish_with_hot_calls([&] {
      for (std::uint32_t round = 0; round < 10'000; ++round) {  // Twice what is preallocated.
        ASSERT_TRUE(publisher.try_publish({round, 0}, {round}));
        const auto [tick, large] = reader.read().value();
        ASSERT_TRUE(tick.value.symbol == round && large.value[0] == round);
        ASSERT_FALSE(subscriber.try_next().value().ends_transaction());
        ASSERT_TRUE(subscriber.try_next().value().ends_transaction());
      }
    });
  });
}

TEST_F(HotCalls, NeedNothingToReadAnArrayInAGroup) {
  in_child([&](Bus& bus) {
    using Scan = Array<float>;
    auto reader = bus.group_reader<Tick, Scan>("tick", "scan");
    bus.group_publisher<Tick, Scan>("tick", "scan").publish({7, 0}, Scan(360));
    finish_with_hot_calls([&] {
      const auto [tick, scan] = reader.read().value();
      ASSERT_TRUE(tick.value.symbol == 7 && scan.value.size() == 360);
    });
  });
}

TEST_F(HotCalls, NeedNothingForAPolledCallOfAnySize) {
  for (const std::string& name : {std::string("short"), std::string(500, 's')}) {
    in_child([&](Bus& bus) {
      Server<> server = bus.server(name);
      Client<> client = bus.client(name, {.max_calls = 1});
      const std::string bytes = patterned(2 * kMiB, 1);
      finish_with_hot_calls([&] {
        for (int round = 0; round < 40; ++round) {  // Several times what is preallocated.
          for (const std::size_t size : {0UL, 32UL, 33UL, 1024UL, 1025UL, 5000UL, 2 * kMiB}) {
            Call<> call = client.send(std::string_view(bytes).substr(0, size));
            ASSERT_EQ(client.try_send("one too many").error(), Errc::full);
            std::optional<Request<>> request = server.try_next();
            ASSERT_FALSE(server.try_next());
            ASSERT_FALSE(call.try_get());
            ASSERT_FALSE(request.value().cancelled());
            ASSERT_TRUE(request->progress(request->value()));
            ASSERT_EQ(call.try_next_progress().value().size(), size);
            ASSERT_TRUE(round % 2 == 0 ? request->reply(request->value())
                                       : request->reply(request->loan(size)));
            ASSERT_EQ(call.try_get().value().size(), size);
            ASSERT_TRUE(client.send(client.loan(size)).cancel());
          }
        }
      });
    });
  }
}

TEST_F(HotCalls, NeedNothingToPollAFloodOfAnySize) {
  in_child([](Bus& bus) {
    Publisher<> publisher = bus.publisher("key", {.exclusive = true});
    Subscriber subscriber = bus.subscribe("#");
    const std::string bytes = patterned(5000, 1);
    finish_with_hot_calls([&] {
      for (const std::size_t size : {32UL, 256UL, 1024UL, 5000UL, 32UL}) {
        const std::string_view value = std::string_view(bytes).substr(0, size);
        for (int round = 0; round < 100; ++round) {
          for (int count = 0; count < 100; ++count) ASSERT_TRUE(publisher.try_publish(value));
          ASSERT_EQ(subscriber.poll([&](const UpdateView& view) { ASSERT_EQ(view.size(), size); }),
                    100U);
        }
      }
    });
  });
}

TEST_F(HotCalls, NeedNothingForLoansWithHistoryOrLateHashing) {
  in_child([](Bus& bus) {
    bus.configure("frame", {.history = 4});
    Publisher<> camera = bus.publisher("frame");
    Reader<> reader = bus.reader("frame");
    WatchSet watched = bus.watch({"frame"});
    finish_with_hot_calls([&] {
      for (std::size_t round = 0; round < 100; ++round) {
        ASSERT_TRUE(camera.try_loan(kMiB)) << "this one is dropped unpublished";
        Result<Loan> loan = camera.try_loan(kMiB + round * 4 * kKiB);
        ASSERT_TRUE(loan);
        ASSERT_TRUE(camera.try_publish(*std::move(loan)));
        ASSERT_EQ(watched.scan().size(), 1U);
        ASSERT_EQ(reader.read().value().hash(), watched.hash(0));
      }
    });
  });
}

TEST_F(HotCalls, NeedNothingForKeysThatAppearAfterSetUp) {
  constexpr std::uint32_t kKeys = 5000;
  in_child([](Bus& bus) {
    std::vector<std::string> keys;
    while (keys.size() < kKeys) keys.push_back("ticks/" + std::to_string(keys.size()));
    WatchSet watched = bus.watch(keys);
    Reader<Tick> reader = bus.reader<Tick>(keys.back());
    Subscriber every = bus.subscribe("ticks/#");
    Subscriber latest = bus.subscribe("ticks/+", {.delivery = Delivery::latest});
    Publisher<Tick> publisher = bus.publisher<Tick>("ticks/{symbol}");
    finish_with_hot_calls([&] {
      for (std::uint32_t symbol = 0; symbol < kKeys; ++symbol) {
        ASSERT_FALSE(reader.read());
        ASSERT_TRUE(publisher.try_publish({symbol, 1.5}));
        ASSERT_EQ(every.try_next().value().key(), keys[symbol]);
        ASSERT_EQ(latest.try_next().value().as<Tick>().symbol, symbol);
        if (symbol == 0) {
          ASSERT_EQ(watched.scan().size(), 1U);
        }
      }
      ASSERT_EQ(watched.scan().size(), kKeys - 1);
      ASSERT_EQ(reader.read().value().value.symbol, kKeys - 1);
    });
  });
}

TEST_F(HotCalls, NeedNothingForKeysThatWereErasedOrMadeAgain) {
  in_child([](Bus& bus) {
    bus.put("gone", "value");
    bus.put("back", "value");
    Reader<> reader = bus.reader("back");
    WatchSet watched = bus.watch({"gone", "back"});
    watched.scan();
    Subscriber subscriber = bus.subscribe("#", {.start = Start::now});
    bus.erase("gone");
    bus.erase("back");
    bus.put("back", "again");
    finish_with_hot_calls([&] {
      std::array<Update, 8> batch;
      ASSERT_EQ(subscriber.try_next(batch), 3U);
      ASSERT_EQ(watched.scan().size(), 2U);
      ASSERT_TRUE(reader.read());
    });
  });
}

TEST_F(HotCalls, NeedNothingWhenAQueueOverflows) {
  in_child([](Bus& bus) {
    Publisher<> publisher = bus.publisher("key");
    Publisher<> polite = bus.publisher("key", {.backpressure = true});
    Subscriber shallow = bus.subscribe("key", {.queue_depth = 8});
    Subscriber small = bus.subscribe("key", {.queue_bytes = 256 * kKiB});
    const std::string frame = patterned(64 * kKiB, 1);
    finish_with_hot_calls([&] {
      for (Seq last = 100; last <= 1000; last += 100) {
        for (int count = 0; count < 100; ++count) ASSERT_TRUE(publisher.try_publish(frame));
        for (Subscriber* subscriber : {&shallow, &small}) {
          Seq seen = 0;
          while (const std::optional<Update> update = subscriber->try_next()) seen = update->seq();
          ASSERT_EQ(seen, last);
          ASSERT_GT(subscriber->missed(), last / 2);
        }
      }
      for (int count = 0; count < 4; ++count) static_cast<void>(polite.try_publish(frame));
      ASSERT_EQ(polite.try_publish(frame).error(), Errc::full);
    });
  });
}

TEST_F(HotCalls, NeedNothingToReportAFullBus) {
  const auto body = [](Bus& bus) {
    Publisher<> publisher = bus.publisher("key");
    finish_with_hot_calls([&] {
      const Result<Loan> most = publisher.try_loan(5 * kMiB);
      ASSERT_TRUE(most);
      ASSERT_EQ(publisher.try_loan(5 * kMiB).error(), Errc::full);
    });
  };
  in_child(body, 8 * kMiB);
}

TEST_F(HotCalls, NeedNothingToReportALockedKeyOrToReadIt) {
  in_child([&](Bus& bus) {
    bus.put("key", std::string(kMiB, 'o'));
    Publisher<> publisher = bus.publisher("key");
    Reader<> reader = bus.reader("key");
    const Child holder([&](const Channel& parent) {
      Bus own = site_.open();
      publish_with_interruption(own, "key", kMiB, [&] { report_and_hang(parent); });
    });
    holder.receive();
    finish_with_hot_calls([&] {
      ASSERT_EQ(publisher.try_publish("contended").error(), Errc::busy);
      ASSERT_EQ(reader.read().value().seq(), 1U);
    });
  });
}

TEST_F(HotCalls, NeedNothingForBatchesOrForSleepersWhoseWakeUpsAreDeferred) {
  in_child([](Bus& bus) {
    Publisher<Tick> publisher = bus.publisher<Tick>("tick", {.defer_wakes = true});
    Subscriber sleeper = bus.subscribe("tick");
    static_cast<void>(sleeper.fd());
    Subscriber prompt = bus.subscribe("tick");
    finish_with_hot_calls([&] {
      const std::array<Tick, 300> ticks{};
      std::array<Update, 300> updates;
      for (int round = 0; round < 30; ++round) {
        ASSERT_TRUE(publisher.try_publish(ticks[0]));
        ASSERT_TRUE(prompt.try_next());
        ASSERT_EQ(publisher.try_publish_batch(ticks).value(), ticks.size());
        ASSERT_EQ(prompt.try_next(updates), ticks.size());
      }
    });
  });
}

/// Every hot call, over all of each queue, and with loans that are written to their ends.
class Exercise {
 public:
  explicit Exercise(Bus bus)
      : ticks_(bus.publisher<Tick>("ticks/{symbol}")),
        frames_(bus.publisher("frame")),
        reader_(bus.reader<Tick>("ticks/7")),
        every_(bus.subscribe("#")),
        latest_(bus.subscribe("#", {.delivery = Delivery::latest})),
        watched_(bus.watch(names())) {}

  void run() {
    for (std::uint32_t turn = 0; turn < 5000; ++turn) {
      ASSERT_TRUE(ticks_.try_publish({turn % kSymbols, 1.5}));
      Result<Loan> loan = frames_.try_loan(turn % 100 == 0 ? kMiB : turn % 300);
      std::memset(loan.value().bytes().data(), 1, loan->size());
      ASSERT_TRUE(frames_.try_publish(*std::move(loan)));
      ASSERT_EQ(reader_.read().has_value(), turn >= 7);
      ASSERT_TRUE(every_.try_next() && every_.try_next() && latest_.try_next());
      if (turn % 2000 == 1999) {
        ASSERT_FALSE(watched_.scan().empty());
      }
    }
  }

 private:
  static constexpr std::uint32_t kSymbols = 3000;

  static std::vector<std::string> names() {
    std::vector<std::string> keys;
    while (keys.size() < kSymbols) keys.push_back("ticks/" + std::to_string(keys.size()));
    return keys;
  }

  Publisher<Tick> ticks_;
  Publisher<> frames_;
  Reader<Tick> reader_;
  Subscriber every_;
  Subscriber latest_;
  WatchSet watched_;
};

/// A rehearsal on another bus maps the program's own code and stack, as `mlockall` would.
long faults_of_hot_calls(const Site& site, std::size_t preallocate_bytes) {
  const auto faults_so_far = [] {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt + usage.ru_majflt;
  };
  const BusOptions options{.preallocate_bytes = preallocate_bytes, .housekeeping_thread = false};
  const Site elsewhere;
  Exercise rehearsal(elsewhere.open(options));
  Exercise performance(site.open(options));
  rehearsal.run();
  const long before = faults_so_far();
  performance.run();
  return faults_so_far() - before;
}

TEST_F(HotCalls, NeedNothingToPollFromC) {
  in_child([&](Bus& bus) {
    latchbus_bus_options options{};
    options.struct_size = sizeof options;
    options.directory = site_.parent().c_str();
    latchbus_bus* same_bus = nullptr;
    latchbus_subscriber* subscriber = nullptr;
    ASSERT_EQ(latchbus_open("test", &options, &same_bus), LATCHBUS_OK);
    ASSERT_EQ(latchbus_subscribe(same_bus, "key", nullptr, &subscriber), LATCHBUS_OK);
    latchbus_value* const kept = latchbus_value_new();
    const auto keep = [](const latchbus_value* update, void* into) {
      ASSERT_EQ(latchbus_value_copy(update, static_cast<latchbus_value*>(into)), LATCHBUS_OK);
    };
    Publisher<> publisher = bus.publisher("key");
    const std::string text = patterned(5000, 1);
    finish_with_hot_calls([&] {
      for (const std::size_t size : {8U, 8U, 1024U, 5000U}) {
        ASSERT_TRUE(publisher.try_publish(std::string_view(text).substr(0, size)));
        ASSERT_EQ(latchbus_subscriber_poll(subscriber, keep, kept, 256, nullptr), LATCHBUS_OK);
        ASSERT_EQ(latchbus_value_size(kept), size);
      }
    });
  });
}

TEST_F(HotCalls, TakeNoPageFaultOnAPreallocatedBusAlone) {
  EXPECT_EQ(faults_of_hot_calls(site_, 32 * kMiB), 0);
  EXPECT_GT(faults_of_hot_calls(Site(), 0), 100);
}

// The C library allocates when a thread first sets a thread-specific key past the 32nd.
TEST_F(HotCalls, NeedNothingInAProgramWithManyThreadSpecificKeys) {
  const auto program = [&] {
    pthread_key_t key{};
    for (int count = 0; count < 40; ++count) pthread_key_create(&key, nullptr);
    Publisher<> publisher = site_.open({.preallocate_bytes = 4 * kMiB}).publisher("key");
    finish_with_hot_calls([&] { ASSERT_TRUE(publisher.try_publish("first")); });
  };
  EXPECT_EQ(status_of(program), 0);
}

}  // namespace
}  // namespace latchbus::test
