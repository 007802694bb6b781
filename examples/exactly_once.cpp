// Applies each message of a durable exactly once. A durable delivers a message again if its worker
// dies before the acknowledgement. So the worker commits the message's offset with its result, and
// passes over a message whose offset is already there.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <filesystem>
#include <iostream>
#include <string>

#include <latchbus/latchbus.hpp>

using namespace latchbus;

namespace {

constexpr int kPayments = 10;

/// False if it had been applied before.
bool apply(Bus& bus, const Message& payment) {
  Transaction transaction = bus.transaction();
  do {
    const auto state = bus.get_many({"ledger/offset", "ledger/total"});
    if (state[0] && state[0]->as<Offset>() >= payment.offset()) return false;
    const std::int64_t total = state[1] ? state[1]->as<std::int64_t>() : 0;
    transaction.expect("ledger/offset", state[0] ? state[0]->seq() : 0)
        .put("ledger/offset", payment.offset())
        .put("ledger/total", total + std::stoll(payment.text()));
  } while (!transaction.commit());
  return true;
}

/// Ends once all is acknowledged, unless it is killed first.
[[noreturn]] void work(const std::string& bus_name) {
  Bus bus = Bus::open(bus_name);
  // One offset can stand for all before it only if the messages come in order.
  Durable payments = bus.stream("payments").durable("ledger", {.max_pending = 1});
  while (payments.info().acknowledged < kPayments) {
    const std::optional<Message> payment = payments.next();
    if (!payment) continue;
    if (!apply(bus, *payment)) {
      std::cout << "Payment " << payment->offset() << " came again, and is passed over\n"
                << std::flush;
    } else if (payment->offset() % 3 == 0) {
      raise(SIGKILL);  // At the worst moment.
    }
    payment->ack();
  }
  _exit(0);
}

}  // namespace

int main() {
  const std::string name = "payments-" + std::to_string(getpid());
  const std::filesystem::path store = std::filesystem::temp_directory_path() / name;
  {
    Bus bus = Bus::open(name, {.store_dir = store});
    // The result is on the disk before its acknowledgement can be, so a power cut loses nothing.
    bus.persist("ledger/#", Sync::always);
    Stream payments = bus.stream("payments", {.sync = Sync::always});
    for (int amount = 1; amount <= kPayments; ++amount) payments.append(std::to_string(amount));
  }

  int kills = -1;
  for (int status = SIGKILL; WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL; ++kills) {
    const pid_t worker = fork();
    if (worker < 0) return 1;
    if (worker == 0) work(name);
    waitpid(worker, &status, 0);
  }

  std::cout << "1 + 2 + ... + " << kPayments << " = "
            << Bus::open(name).get("ledger/total").value().as<std::int64_t>() << ", through "
            << kills << " kills\n";
  Bus::remove(name, {.remove_store = true});
  std::filesystem::remove_all(store);
}
