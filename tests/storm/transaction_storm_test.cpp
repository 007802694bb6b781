// Workers move money between accounts, and are killed and stopped at random instructions. Whoever
// looks, in whatever way, must find all of it.
#include <sys/wait.h>

#include <deque>
#include <iostream>
#include <map>
#include <random>

#include "storm/fuse.hpp"
#include "support/child.hpp"
#include "support/stored_bus.hpp"
#include "support/torture.hpp"

namespace latchbus::test {
namespace {

using namespace std::chrono_literals;

/// Each value is its balance as text, padded to any of the sizes that a bus keeps differently.
class Bank {
 public:
  Bank(Bus bus, std::uint64_t seed) : bus_(std::move(bus)), random_(seed) {}

  static std::vector<std::string> accounts() {
    return {"bank/a/0", "bank/a/1", "bank/a/2", "bank/b/3", "bank/b/4", "bank/b/5"};
  }
  static int balance_of(const std::optional<Value>& value) {
    return value ? std::stoi(value->text()) : 0;
  }

  [[nodiscard]] int total() const {
    int sum = 0;
    for (const std::optional<Value>& value : bus_.get_many(accounts())) sum += balance_of(value);
    return sum;
  }

  /// An account that is emptied is erased.
  void transfer() {
    std::vector<std::string> keys = accounts();
    std::ranges::shuffle(keys, random_);
    keys.resize(2 + random_() % 3);
    const std::vector<std::optional<Value>> before = bus_.get_many(keys);
    Transaction transaction = bus_.transaction();
    for (std::size_t index = 0; index < keys.size(); ++index) {
      const int balance =
          balance_of(before[index]) + (index != 0 ? 1 : 1 - static_cast<int>(keys.size()));
      // "Absent" can come round again, which is harmless: the balance is then 0 again.
      transaction.expect(keys[index], before[index] ? before[index]->seq() : 0);
      std::string text = std::to_string(balance);
      text.resize(std::array{16, 16, 100, 1500}[random_() % 4], ' ');
      static_cast<void>(balance != 0 ? transaction.put(keys[index], text)
                                     : transaction.erase(keys[index]));
    }
    transaction.commit();
  }

  /// A plain publish, which changes no balance.
  void rewrite() {
    const std::string key = accounts()[random_() % 6];
    if (const std::optional<Value> value = bus_.get(key))
      bus_.put_if(key, value->bytes(), value->seq());
  }

  [[noreturn]] void work() {
    for (;;) {
      try {
        random_() % 8 != 0 ? transfer() : rewrite();
        if (total() != 0) _exit(3);
      } catch (const Error& error) {
        if (error.code() != Errc::busy) throw;
      }
    }
  }

 private:
  Bus bus_;
  std::mt19937_64 random_;
};

/// Follows the accounts through a subscriber or a stream.
template <class Source>
class Auditor {
 public:
  explicit Auditor(Source source) : source_(std::move(source)) {}

  void catch_up(std::size_t most = SIZE_MAX) {
    for (; most != 0; --most) {
      const auto update = source_.try_next();
      if (!update) return;
      balances_[std::string(update->key())] =
          update->kind() != Kind::erased ? std::stoi(update->text()) : 0;
      int total = 0;
      for (const auto& [key, balance] : balances_) total += balance;
      ASSERT_TRUE(total == 0 || !update->ends_transaction()) << "money is missing at a mark";
    }
  }
  void expect_to_agree_with(const Bus& bus) {
    catch_up();
    for (const std::string& key : Bank::accounts())
      EXPECT_EQ(balances_[key], Bank::balance_of(bus.get(key))) << key;
  }

 private:
  Source source_;
  std::map<std::string, int> balances_;
};

/// Returns once that many workers have lived and died, three at a time.
void blow_on_the_bank(ScratchBus& bus, std::mt19937_64& random, int workers,
                      const std::function<void()>& meanwhile) {
  std::deque<Child> living;
  while (workers > 0 || !living.empty()) {
    for (; workers > 0 && living.size() < 3; --workers) {
      living.emplace_back([&, seed = random()](const Channel&) {
        Bank bank(bus.open(), seed);
        // One in four is stopped first, and so is killed where it stands, but later.
        const Clock::time_point end = Clock::now() + Duration(seed % 1'500'000);
        if (seed % 4 == 0) Fuse(SIGSTOP).light(end);
        Fuse(SIGKILL).light(end + (seed % 4 == 0 ? 2ms : 0ms));
        bank.work();
      });
    }
    meanwhile();
    siginfo_t event{};
    waitid(P_PID, living.front().pid(), &event, WEXITED | WSTOPPED | WNOWAIT);
    if (event.si_code == CLD_STOPPED) {
      meanwhile();
      random() % 2 == 0 ? living.front().resume() : static_cast<void>(kill(event.si_pid, SIGKILL));
    }
    EXPECT_EQ(living.front().wait(), 128 + SIGKILL) << "3 means that it saw money missing";
    living.pop_front();
  }
}

void storm_the_bank(ScratchBus& bus, std::mt19937_64& random, int most_kills,
                    const std::function<void()>& at_rest) {
  constexpr int kKillsBetweenPauses = 20;
  bus->configure("bank/b/#", {.history = 3});
  const Bank bank(*bus, 0);
  const Subscriber of_half = bus->subscribe("bank/a/#", {.keys_only = true});
  std::vector<Auditor<Subscriber>> auditors;
  auditors.emplace_back(bus->subscribe("bank/#"));
  auditors.emplace_back(bus->subscribe("bank/#", {.queue_depth = 2}));
  auditors.emplace_back(bus->subscribe("bank/#", {.delivery = Delivery::latest}));

  const auto deadline = is_torture() ? Clock::time_point::max() : Clock::now() + 1s;
  int kills = 0;
  for (; kills < 100 || (kills < most_kills && Clock::now() < deadline);
       kills += kKillsBetweenPauses) {
    blow_on_the_bank(bus, random, kKillsBetweenPauses, [&] {
      EXPECT_EQ(bank.total(), 0);
      for (auto& auditor : auditors) auditor.catch_up(50);
    });
    bus->maintain();
    for (auto& auditor : auditors) auditor.expect_to_agree_with(*bus);
    const CheckReport report = bus->check();
    EXPECT_THAT(report.damage, testing::IsEmpty());
    EXPECT_EQ(report.stats.loaned_bytes + report.stats.retained_bytes, 0U) << "a value has leaked";
    at_rest();
    ASSERT_FALSE(testing::Test::HasFailure()) << "after " << kills << " kills";
  }
  const Seq versions = bus->last_write("bank/a/0").value().seq;
  std::cout << kills << " kills, among " << versions << " versions of one account\n";
}

const BusOptions kBankOptions{
    .capacity_bytes = 64 * kMiB, .lock_timeout = 200us, .housekeeping_thread = false};

TEST(TransactionStorm, NoMoneyIsLostOrSeenMissing) {
  ScratchBus bus(kBankOptions);
  std::mt19937_64 random(test_seed());
  storm_the_bank(bus, random, 20'000, [] {});
}

TEST(TransactionStorm, NoneIsLostFromTheStoreOrAStream) {
  std::mt19937_64 random(test_seed());
  // Each pause checks the whole stream, so a long run takes many stores in place of one long one.
  for (int store = 0; store < (is_torture() ? 20 : 1) && !HasFailure(); ++store) {
    StoredBus bus(kBankOptions);
    bus->persist("bank/#");
    const auto copy_of_the_stream = [&] {
      return Auditor(bus->stream("bank", {.pattern = "bank/#", .segment_bytes = 64 * kKiB}).read());
    };
    {
      Auditor auditor = copy_of_the_stream();
      storm_the_bank(bus.scratch(), random, 1000, [&] { auditor.expect_to_agree_with(*bus); });
    }
    bus.reboot();
    copy_of_the_stream().expect_to_agree_with(*bus);
  }
}

}  // namespace
}  // namespace latchbus::test
