// Workers move money between accounts, and are killed at random. A transfer is one transaction, and
// an audit reads all the accounts at one instant, so no money is ever missing.
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include <latchbus/latchbus.hpp>

using namespace latchbus;

namespace {

constexpr int kKills = 40;
const std::vector<std::string> kAccounts{"accounts/0", "accounts/1", "accounts/2", "accounts/3"};

void transfer(Bus& bus, const std::string& from, const std::string& to, std::int64_t amount) {
  Transaction transaction = bus.transaction();
  do {
    const std::vector<std::optional<Value>> both = bus.get_many({from, to});
    if (both[0]->as<std::int64_t>() < amount) return;
    transaction.expect(from, both[0]->seq()).put(from, both[0]->as<std::int64_t>() - amount);
    transaction.expect(to, both[1]->seq()).put(to, both[1]->as<std::int64_t>() + amount);
  } while (!transaction.commit());  // Another worker got there first.
}

pid_t start_worker(const std::string& bus_name) {
  const pid_t worker = fork();
  if (worker < 0) std::exit(1);
  if (worker != 0) return worker;
  Bus bus = Bus::open(bus_name);
  for (std::minstd_rand random(getpid());; bus.add("transfers")) {
    const std::size_t from = random() % kAccounts.size();
    const std::size_t to = (from + 1 + random() % (kAccounts.size() - 1)) % kAccounts.size();
    transfer(bus, kAccounts[from], kAccounts[to], static_cast<std::int64_t>(1 + random() % 100));
  }
}

void end_worker(pid_t worker) {
  kill(worker, SIGKILL);
  waitpid(worker, nullptr, 0);
}

std::int64_t audit(const Bus& bus) {
  std::int64_t total = 0;
  for (const std::optional<Value>& account : bus.get_many(kAccounts))
    total += account->as<std::int64_t>();
  return total;
}

}  // namespace

int main() {
  const std::string name = "transfers-" + std::to_string(getpid());
  Bus bus = Bus::open(name, {.housekeeping_thread = false});
  for (const std::string& account : kAccounts) bus.add(account, 1000);
  std::cout << "The accounts start with " << audit(bus) << '\n';

  Subscriber progress = bus.subscribe("transfers", {.delivery = Delivery::latest});
  std::array<pid_t, 2> workers{start_worker(name), start_worker(name)};
  int right = 0;
  for (int kills = 0; kills < kKills; ++kills) {
    for (int heard = 0; heard < 3; ++heard) progress.next();
    pid_t& worker = workers[kills % workers.size()];
    end_worker(worker);
    if (audit(bus) == 4000) ++right;
    worker = start_worker(name);
  }
  for (const pid_t worker : workers) end_worker(worker);
  std::cout << "The total was right after " << right << " of " << kKills << " kills\n";
  std::cout << "They end with " << audit(bus) << '\n';
  Bus::remove(name);
}
