// Checks concurrent histories against a serial one.
//
// Each operation notes when it began and ended, and which version of each key it read or wrote.
// Versions order the operations on a key, and so does real time. The history equals a serial one
// that respects real time exactly if that graph has no cycle. So the check finds such an order, and
// then replays it on a plain map, which must give every operation the results that it had.
#include <map>
#include <random>
#include <thread>

#include "support/scratch_bus.hpp"
#include "support/torture.hpp"

namespace latchbus::test {
namespace {

constexpr int kKeys = 5;

struct Access {
  int key;
  Seq seq;  // Of the version that it read, or made.
  std::int64_t value;
  bool writes;
};

struct Operation {
  std::uint64_t began;
  std::uint64_t ended;
  std::vector<Access> accesses;
};

/// Whether the operations can be put in one order that explains them all.
bool is_serial(std::vector<Operation> pending) {
  struct Held {
    Seq seq = 1;
    std::int64_t value = 0;
  };
  std::array<Held, kKeys> state;
  std::map<std::pair<int, Seq>, int> readers;  // That each version has yet to serve.
  for (const Operation& operation : pending) {
    for (const Access& access : operation.accesses)
      readers[{access.key, access.seq}] += access.writes ? 0 : 1;
  }
  const auto can_go = [&](const Operation& operation) {
    return std::ranges::all_of(operation.accesses, [&](const Access& access) {
      const Held& held = state[access.key];
      if (!access.writes) return access.seq == held.seq && access.value == held.value;
      const auto own = std::ranges::count_if(operation.accesses, [&](const Access& other) {
        return !other.writes && other.key == access.key;
      });
      return access.seq == held.seq + 1 && readers[{access.key, held.seq}] == own;
    });
  };

  std::ranges::sort(pending, std::greater(), &Operation::began);
  while (!pending.empty()) {
    auto next = pending.rbegin();
    // Nothing may go before an operation that had ended when it began.
    for (std::uint64_t deadline = next->ended; !can_go(*next);) {
      deadline = std::min(deadline, next->ended);
      if (++next == pending.rend() || next->began > deadline) return false;
    }
    for (const Access& access : next->accesses) {
      if (access.writes) state[access.key] = {access.seq, access.value};
      if (!access.writes) --readers[{access.key, access.seq}];
    }
    pending.erase(std::prev(next.base()));
  }
  return true;
}

std::string name_of(int key) { return std::to_string(key); }

class Worker {
 public:
  Worker(Bus& bus, std::atomic<std::uint64_t>& clock, std::uint64_t seed)
      : bus_(bus), clock_(clock), random_(seed) {}

  void step() {
    std::array<int, kKeys> keys{0, 1, 2, 3, 4};
    std::ranges::shuffle(keys, random_);
    const std::span<const int> some = std::span(keys).first(2 + random_() % 3);
    switch (random_() % 6) {
      case 0:
        return record([&] { return std::vector{read(keys[0], bus_.get(name_of(keys[0])))}; });
      case 1:
        return record([&] {
          const std::int64_t value = fresh_value();
          const Seq seq =
              bus_.put_as(name_of(keys[0]), schema_, std::as_bytes(std::span(&value, 1)));
          return std::vector<Access>{{keys[0], seq, value, true}};
        });
      case 2:
        return record([&] { return commit({}, some); });
      default:
        record([&] { return read_many(some); });
        // It writes only some of what it read, so a write skew would show.
        return record(
            [&, seen = history.back().accesses] { return commit(seen, some.subspan(1)); });
    }
  }

  std::vector<Operation> history;

 private:
  void record(const std::function<std::vector<Access>()>& call) {
    const std::uint64_t began = ++clock_;
    std::vector<Access> accesses = call();
    history.push_back({began, ++clock_, std::move(accesses)});
  }
  std::int64_t fresh_value() { return static_cast<std::int64_t>(random_()); }
  static Access read(int key, const std::optional<Value>& value) {
    return {key, value->seq(), value->as<std::int64_t>(), false};
  }

  std::vector<Access> read_many(std::span<const int> keys) {
    std::vector<std::string> names;
    for (const int key : keys) names.push_back(name_of(key));
    std::vector<Access> accesses;
    for (const std::optional<Value>& value : bus_.get_many(names))
      accesses.push_back(read(keys[accesses.size()], value));
    return accesses;
  }

  std::vector<Access> commit(std::vector<Access> accesses, std::span<const int> written) {
    Transaction transaction = bus_.transaction();
    for (const Access& seen : accesses) transaction.expect(name_of(seen.key), seen.seq);
    for (const int key : written) {
      accesses.push_back({key, 0, fresh_value(), true});
      transaction.put(name_of(key), accesses.back().value);
    }
    if (!transaction.commit()) return {};
    for (Access& access : accesses) {
      if (access.writes) access.seq = transaction.seq(name_of(access.key));
    }
    return accesses;
  }

  Bus& bus_;
  std::atomic<std::uint64_t>& clock_;
  std::mt19937_64 random_;
  Schema schema_ = schema_of<std::int64_t>();
};

TEST(SerialHistory, TheCheckRefusesATornReadAStaleReadAndAWriteSkew) {
  const Operation both{1, 4, {{0, 2, 7, true}, {1, 2, 7, true}}};
  EXPECT_TRUE(is_serial({both, {2, 3, {{0, 1, 0, false}, {1, 1, 0, false}}}}));
  EXPECT_FALSE(is_serial({both, {2, 3, {{0, 2, 7, false}, {1, 1, 0, false}}}}));
  EXPECT_FALSE(is_serial({both, {5, 6, {{0, 1, 0, false}}}}));
  EXPECT_FALSE(is_serial(
      {{1, 4, {{0, 1, 0, false}, {1, 2, 7, true}}}, {2, 3, {{1, 1, 0, false}, {0, 2, 7, true}}}}));
}

TEST(SerialHistory, ExplainsTransactionsPublishesAndReadsThatOverlap) {
  ScratchBus bus({.lock_timeout = kLongWait});
  for (int key = 0; key < kKeys; ++key) bus->add(name_of(key), 0);
  std::atomic<std::uint64_t> clock = 0;
  const std::uint64_t seed = test_seed();
  constexpr std::uint64_t kWorkers = 4;
  std::vector<Worker> workers;
  workers.reserve(kWorkers);
  for (std::uint64_t number = 0; number < kWorkers; ++number)
    workers.emplace_back(*bus, clock, seed + number);
  {
    std::vector<std::jthread> threads;
    threads.reserve(workers.size());
    for (Worker& worker : workers) {
      threads.emplace_back([&worker] {
        for (int step = 0; step < (is_torture() ? 100'000 : 2000); ++step) worker.step();
      });
    }
  }
  std::vector<Operation> all;
  for (const Worker& worker : workers)
    all.insert(all.end(), worker.history.begin(), worker.history.end());
  EXPECT_TRUE(is_serial(std::move(all)));
}

}  // namespace
}  // namespace latchbus::test
