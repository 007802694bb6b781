// One operation takes about as many instructions beside many patterns, rules or messages as beside
// a few.
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "growth/helpers.hpp"
#include "support/child.hpp"
#include "support/environment.hpp"

namespace latchbus::test {
namespace {

using namespace std::chrono_literals;

/// Sets a bus up with that many of something, and returns an operation that can be repeated.
using Setting = std::function<std::function<void()>(Bus&, std::size_t count)>;

constexpr std::size_t kFew = 30;
constexpr std::size_t kMany = 3000;

/// Single-steps a child from one stop to the next, or until it has taken more than `most` steps.
std::size_t instructions_of(const Setting& setting, bool has_store, std::size_t count,
                            std::size_t most) {
  const ScratchDirectory disk;
  BusOptions options = kNoHousekeeping;
  if (has_store) options.store_dir = disk.path() / "store";
  ScratchBus bus(options);
  bus.skip_final_check();  // The child may be killed anywhere.
  const Child child([&](const Channel& parent) {
    Bus own = bus.open();
    const std::function<void()> operation = setting(own, count);
    operation();
    parent.send(ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) == 0 ? 1 : 0);
    raise(SIGSTOP);
    operation();
    raise(SIGSTOP);
  });
  if (child.receive() == 0) throw std::runtime_error("this test needs ptrace");
  int status = 0;
  waitpid(child.pid(), &status, 0);
  std::size_t steps = 0;
  do {
    ptrace(PTRACE_SINGLESTEP, child.pid(), nullptr, nullptr);
    waitpid(child.pid(), &status, 0);
  } while (WIFSTOPPED(status) && WSTOPSIG(status) == SIGTRAP && ++steps <= most);
  EXPECT_TRUE(WIFSTOPPED(status));
  return steps;
}

/// A hundred times as many may deepen a search by a few levels.
void expect_flat(const Setting& setting, bool has_store = false) {
  stay_on_this_core();
  const std::size_t few = instructions_of(setting, has_store, kFew, 1'000'000);
  EXPECT_GT(few, 200);
  // Now and then an operation starts a new slab, which is dear at any size.
  const auto is_flat_at = [&](std::size_t count) {
    return instructions_of(setting, has_store, count, 3 * few) <= 3 * few;
  };
  EXPECT_TRUE(is_flat_at(kMany) || is_flat_at(kMany + 100) || is_flat_at(kMany + 200));
}

std::string sensor(std::size_t number) {
  return numbered(number % 100, "robot/") + numbered(number, "/sensor/");
}

std::shared_ptr<Subscriber> subscribe_to_sensors(Bus& bus, std::size_t count) {
  std::vector<std::string> patterns;
  while (patterns.size() < count) patterns.push_back(sensor(patterns.size()));
  return std::make_shared<Subscriber>(bus.subscribe(patterns));
}

void configure_sensors(Bus& bus, std::size_t count) {
  for (std::size_t rule = 0; rule < count; ++rule) bus.configure(sensor(rule), {.history = 2});
}

TEST(Instructions, OfANewKeyDoNotGrowWithPatternsOrRules) {
  expect_flat([](Bus& bus, std::size_t count) {
    configure_sensors(bus, count);
    return [&bus, subscriber = subscribe_to_sensors(bus, count), next = 0U]() mutable {
      bus.put(numbered(next++, "robot/"), "x");
    };
  });
}

TEST(Instructions, OfAddingAPatternDoNotGrowWithPatterns) {
  expect_flat([](Bus& bus, std::size_t count) {
    return [subscriber = subscribe_to_sensors(bus, count), count]() mutable {
      subscriber->add(numbered(count++));
    };
  });
}

TEST(Instructions, OfAddingARuleDoNotGrowWithRules) {
  expect_flat([](Bus& bus, std::size_t count) {
    configure_sensors(bus, count);
    return [&bus, count]() mutable { bus.configure(numbered(count++), {.history = 2}); };
  });
}

TEST(Instructions, OfADelayedNackDoNotGrowWithTheDelayed) {
  expect_flat(
      [](Bus& bus, std::size_t count) {
        Stream jobs = bus.stream("jobs");
        for (std::size_t job = 0; job < count + 2; ++job) jobs.append("job");
        const auto delay_one = [worker = std::make_shared<Durable>(jobs.durable("worker"))] {
          worker->try_next().value().nack(1h);
        };
        for (std::size_t job = 0; job < count; ++job) delay_one();
        return delay_one;
      },
      true);
}

TEST(Instructions, OfCatchingUpWithAnotherConsumerDoNotGrowWithTheDelayed) {
  const auto setting = [](Bus& bus, std::size_t count) {
    constexpr std::size_t kChanges = 300;
    Stream jobs = bus.stream("jobs");
    for (std::size_t job = 0; job < count + kChanges; ++job) jobs.append("job");
    Durable busy = jobs.durable("worker", {.ack_wait = 1h});
    std::vector<Message> held;
    while (std::optional<Message> job = busy.try_next()) held.push_back(*std::move(job));
    for (const Message& job : std::span(held).first(count)) job.nack(1h);
    std::vector<std::shared_ptr<Durable>> behind;
    while (behind.size() < 2) {
      behind.push_back(std::make_shared<Durable>(jobs.durable("worker")));
      EXPECT_FALSE(behind.back()->try_next());
    }
    for (const Message& job : std::span(held).last(kChanges)) job.nack(1h);
    return [behind, next = 0U]() mutable { EXPECT_FALSE(behind.at(next++)->try_next()); };
  };
  expect_flat(setting, true);
}

TEST(Instructions, OfAMaintenancePassDoNotGrowWithWhatAStalledSubscriberHolds) {
  expect_flat([](Bus& bus, std::size_t count) {
    auto stalled = std::make_shared<Subscriber>(
        bus.subscribe("k", {.queue_depth = 16 * kMany, .queue_bytes = 48 * kMiB}));
    Publisher<> publisher = bus.publisher("k");
    // A pass looks at so many chunks of values in any case.
    for (std::size_t sent = 0; sent < 1000 + 10 * count; ++sent)
      publisher.publish(std::string(sent % 2 == 0 ? 200 : 1100, 'x'));
    for (int pass = 0; pass < 3; ++pass) bus.maintain();
    return [&bus, stalled] { bus.maintain(); };
  });
}

TEST(Instructions, OfATakeInOrderOfKeyDoNotGrowWithThePending) {
  const auto setting = [](Bus& bus, std::size_t count) {
    Stream orders = bus.stream("orders", {.pattern = "#"});
    const auto worker =
        std::make_shared<Durable>(orders.durable("worker", {.ordered_by_key = true}));
    // Half are delayed, and the other half wait behind those.
    put_keys(bus, count / 2);
    put_keys(bus, count / 2);
    while (const std::optional<Message> order = worker->try_next()) order->nack(1h);
    for (const char* key : {"first", "second"}) bus.put(key, "x");
    return [worker] { worker->try_next().value().ack(); };
  };
  expect_flat(setting, true);
}

}  // namespace
}  // namespace latchbus::test
