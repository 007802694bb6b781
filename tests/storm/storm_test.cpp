// Processes of every kind use one bus, and are killed and stopped at random instructions.
//
// The seed fixes each worker's roles and fate, but not how their instructions interleave.
#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <iostream>
#include <memory>
#include <random>

#include "storm/fuse.hpp"
#include "storm/mirror.hpp"
#include "storm/worker.hpp"
#include "support/child.hpp"
#include "support/scratch_bus.hpp"
#include "support/torture.hpp"

namespace latchbus::test {
namespace {

using namespace std::chrono_literals;
using testing::IsEmpty;

std::shared_ptr<Ledger> make_shared_ledger() {
  void* const memory =
      mmap(nullptr, sizeof(Ledger), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  return {new (memory) Ledger(), [](Ledger* ledger) { munmap(ledger, sizeof(Ledger)); }};
}

/// Clients that outlive the whole storm. Whenever it pauses, each must come to the last values.
class Residents {
 public:
  static constexpr std::size_t kSubscribers = 3;

  Residents(const Bus& bus, Ledger& ledger)
      : bus_(bus),
        queue_{bus.subscribe("#", {.queue_depth = 64}), Mirror(ledger)},
        latest_{bus.subscribe("#", {.delivery = Delivery::latest}), Mirror(ledger)},
        polling_{bus.subscribe("#", {.queue_depth = 2}), Mirror(ledger)},
        watch_set_(bus.watch(key_names())),
        watched_(ledger),
        followed_(ledger) {}

  void catch_up(std::size_t most_updates) {
    queue_.take(most_updates);
    latest_.take(most_updates);
    pollfd descriptor{polling_.subscriber.fd(), POLLIN, 0};
    if (poll(&descriptor, 1, 0) == 1) polling_.take(most_updates);
    watched_.apply(watch_set_, watch_set_.scan());
    const Changes changes = bus_.changes_since(cursor_);
    cursor_ = changes.cursor;
    followed_.apply(changes);
  }

  void expect_last_values() {
    catch_up(SIZE_MAX);
    Picture present;
    for (const Value& value : bus_.list()) present.emplace(value.key(), value.hash());
    const auto expect_same = [&](const Mirror& mirror, const char* name) {
      std::vector<std::pair<std::string, Hash>> differing;
      std::ranges::set_symmetric_difference(mirror.picture(), present,
                                            std::back_inserter(differing));
      EXPECT_THAT(differing, IsEmpty()) << name << " is short of a last value";
    };
    expect_same(queue_.mirror, "the queue");
    expect_same(latest_.mirror, "the latest");
    expect_same(polling_.mirror, "the descriptor");
    expect_same(watched_, "the watch set");
    expect_same(followed_, "the cursor");
  }

 private:
  struct Listener {
    void take(std::size_t most_updates) {
      for (std::size_t taken = 0; taken < most_updates; ++taken) {
        const std::optional<Update> update = subscriber.try_next();
        if (!update) return;
        mirror.apply(*update);
      }
    }

    Subscriber subscriber;
    Mirror mirror;
  };

  const Bus& bus_;
  Listener queue_;
  Listener latest_;
  Listener polling_;
  WatchSet watch_set_;
  Mirror watched_;
  Cursor cursor_;
  Mirror followed_;
};

class Storm : public testing::Test {
 protected:
  Storm() {
    bus_->configure(kVersioned.pattern(), {.history = 4});
    bus_->configure(kExpiring.pattern(), {.ttl = 1ms});
    for (std::uint32_t key = 0; key < kLasting.count; ++key) {
      std::array<std::byte, sizeof(Seal)> bytes{};
      seal(bytes, key, 1);
      ledger_->record(key, {}, bus_->put(key_names()[key], bytes), 1);
    }
    residents_.emplace(*bus_, *ledger_);
  }

  /// Starts that many workers, a few at a time, and returns when all are dead.
  void blow(std::size_t workers) {
    for (;;) {
      for (std::size_t place = 0; place < places_.size() && workers > 0; ++place) {
        if (places_[place].child) continue;
        start_worker(place);
        --workers;
      }
      if (std::ranges::none_of(places_, [](const Place& each) { return each.child.has_value(); })) {
        return;
      }
      release_some_of_the_stopped();
      await_death_or_stop();
      if (random_() % 8 == 0) residents_->catch_up(64);
    }
  }

  void expect_nothing_torn_undone_or_leaked() {
    bus_->maintain();
    residents_->expect_last_values();
    for (std::uint32_t key = 0; key < kKeyCount; ++key) {
      ledger_->verify_read(*bus_, key, ledger_->receipt(key), bus_->get(key_names()[key]));
    }
    ASSERT_FALSE(ledger_->has_fault()) << ledger_->fault();
    const CheckReport report = bus_->check();
    ASSERT_THAT(report.damage, IsEmpty());
    EXPECT_THAT(report.unchecked, IsEmpty());
    EXPECT_EQ(report.stats.processes.size(), 1U);
    EXPECT_EQ(report.stats.subscribers.size(), Residents::kSubscribers);
    EXPECT_EQ(report.stats.loaned_bytes, 0U);
    EXPECT_EQ(report.stats.retained_bytes, 0U);
    file_bytes_ = report.stats.file_bytes;
  }

  void expect_all_to_be_freed() {
    residents_.reset();
    for (const Family& family : {kVersioned, kChurning}) {
      bus_->configure(family.pattern(), {.history = 1});
    }
    for (std::uint32_t index = 0; index < kTyped.count; ++index)
      bus_->erase(key_names()[kTyped.first + index]);
    for (const std::string& key : key_names()) {
      bus_->put(key, "works, and conforms to the rules");
      bus_->erase(key);
    }
    EXPECT_EQ(bus_->stats().used_bytes, 0U);
  }

  [[nodiscard]] std::size_t percent_killed_in(Activity activity) const {
    return 100 * kills_in_[static_cast<std::size_t>(activity)] / kills_;
  }

  void print_figures() const {
    std::uint64_t calls = 0;
    for (const Ledger::Worker& worker : ledger_->workers) calls += worker.calls;
    std::cout << kills_ << " kills and " << stops_ << " stops, among " << calls << " calls. "
              << percent_killed_in(Activity::bus_call) << "% of kills came inside a call, and "
              << percent_killed_in(Activity::waiting_for_update)
              << "% more while waiting for an update. The bus's files grew to "
              << file_bytes_ / kKiB << " KiB\n";
  }

  std::size_t kills_ = 0;
  std::size_t stops_ = 0;

 private:
  struct Place {
    std::optional<Child> child;
    bool stopped = false;
  };

  void start_worker(std::size_t place) {
    Ledger::Worker& own = ledger_->workers[place];
    own.activity = Activity::own_code;
    places_[place].child.emplace([&, seed = random_()](const Channel&) {
      live_and_die(bus_.options(), *ledger_, own, seed);
    });
  }

  /// At least one, if no other worker is left to make something happen.
  void release_some_of_the_stopped() {
    const auto is_running = [](const Place& each) { return each.child && !each.stopped; };
    for (Place& place : places_) {
      if (!place.stopped || (random_() % 4 != 0 && std::ranges::any_of(places_, is_running))) {
        continue;
      }
      kill(place.child->pid(), random_() % 4 == 0 ? SIGKILL : SIGCONT);
      place.stopped = false;
    }
  }

  void await_death_or_stop() {
    siginfo_t event{};
    ASSERT_EQ(waitid(P_ALL, 0, &event, WEXITED | WSTOPPED | WNOWAIT), 0);
    auto* const place = std::ranges::find_if(places_, [&](const Place& each) {
      return each.child && each.child->pid() == event.si_pid;
    });
    ASSERT_NE(place, places_.end());
    if (event.si_code == CLD_STOPPED) {
      waitid(P_PID, event.si_pid, &event, WSTOPPED);
      place->stopped = true;
      ++stops_;
      return;
    }
    const int status = place->child->wait();
    ledger_->require(status == 128 + SIGKILL, "a worker ended with status", std::to_string(status));
    place->child.reset();
    ++kills_;
    ++kills_in_[static_cast<std::size_t>(ledger_->workers[place - places_.data()].activity.load())];
  }

  // The supervisor has no housekeeping thread, so that the bus is at rest when it looks.
  ScratchBus bus_{
      {.capacity_bytes = 32 * kMiB, .lock_timeout = 200us, .housekeeping_thread = false}};
  std::shared_ptr<Ledger> ledger_ = make_shared_ledger();
  std::mt19937_64 random_{test_seed()};
  std::optional<Residents> residents_;
  std::array<Place, Ledger::kWorkers> places_;
  std::array<std::size_t, 3> kills_in_{};
  std::size_t file_bytes_ = 0;
};

TEST_F(Storm, NothingIsTornUndoneOrLeaked) {
  // Later writes would mend a lost update before it was noticed, so the storm pauses often.
  constexpr std::size_t kKillsBetweenPauses = 25;
  const auto deadline = is_torture() ? Clock::time_point::max() : Clock::now() + 4s;
  while (kills_ < 200 || (kills_ < 100'000 && Clock::now() < deadline)) {
    blow(kKillsBetweenPauses);
    expect_nothing_torn_undone_or_leaked();
    ASSERT_FALSE(HasFailure()) << "after " << kills_ << " kills";
  }
  expect_all_to_be_freed();
  print_figures();
  EXPECT_GT(stops_, kills_ / 8);
  EXPECT_GE(percent_killed_in(Activity::bus_call), 25U) << "the kills prove too little";
}

// In the storm the next process to open the bus reaps the last, within a millisecond or so. This is
// the slow case, in which only the housekeeping thread can: the survivor's `try_` calls never ask
// the kernel who is alive.
TEST(Reclaim, HousekeepingAloneFreesWhatTheDeadHeld) {
  constexpr std::size_t kMostOfTheBus = 5 * kMiB;
  ScratchBus bus({.capacity_bytes = 8 * kMiB, .preallocate_bytes = 8 * kMiB});
  Publisher<> publisher = bus->publisher("pressed", {.backpressure = true});
  std::mt19937_64 random(test_seed());
  std::vector<double> delays_ms(is_torture() ? 500 : 20);
  for (double& delay_ms : delays_ms) {
    Child child([&](const Channel& parent) {
      BusOptions options = bus.options();
      options.housekeeping_thread = false;
      Bus own = Bus::open(ScratchBus::kName, options);
      const Subscriber never_read = own.subscribe("pressed", {.queue_depth = 1});
      Publisher<> busy = own.publisher("busy");
      const Loan loan = busy.loan(kMostOfTheBus);
      parent.send();
      Fuse(SIGKILL).light(Clock::time_point(Duration(parent.receive())));
      for (;;) busy.publish("until the end");
    });
    child.receive();
    publisher.publish("fills the queue");
    ASSERT_EQ(publisher.try_publish("").error(), Errc::full);
    ASSERT_EQ(publisher.try_loan(kMostOfTheBus).error(), Errc::full);

    // Anywhere in the maintenance thread's period.
    const Clock::time_point death = Clock::now() + Duration(random() % Duration(64ms).count());
    child.send(death.time_since_epoch().count());
    ASSERT_EQ(child.wait(), 128 + SIGKILL);
    ASSERT_TRUE(eventually([&] {
      return publisher.try_publish("").has_value() && publisher.try_loan(kMostOfTheBus).has_value();
    }));
    delay_ms = std::chrono::duration<double, std::milli>(Clock::now() - death).count();
  }
  std::ranges::sort(delays_ms);
  std::cout << "From SIGKILL to reclaim, over " << delays_ms.size() << " deaths: median "
            << delays_ms[delays_ms.size() / 2] << " ms, 99th percentile "
            << delays_ms[delays_ms.size() * 99 / 100] << " ms, maximum " << delays_ms.back()
            << " ms\n";
}

}  // namespace
}  // namespace latchbus::test
