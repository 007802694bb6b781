// Servers and clients that are killed at random, all at work at once.
#include <sys/mman.h>

#include <array>
#include <atomic>
#include <cstring>
#include <memory>
#include <random>

#include "service/fixture.hpp"
#include "support/torture.hpp"

namespace latchbus::test {
namespace {

/// Outside the bus, and shared with every child.
struct Ledger {
  static constexpr std::uint64_t kCalls = 1 << 20;

  std::atomic<std::uint64_t> next_call;
  std::atomic<std::uint64_t> replies;
  std::array<std::atomic<std::uint8_t>, kCalls> runs;
};

/// Its number comes first, and gives the rest.
std::string numbered(std::uint64_t number) {
  std::string bytes = patterned(std::array{8UL, 200UL, 3000UL}[number % 3], number);
  std::memcpy(bytes.data(), &number, sizeof number);
  return bytes;
}

[[noreturn]] void serve_for_ever(Bus bus, Ledger& ledger) {
  for (Server<> server = bus.server("work", {.spin = 0s});;) {
    Request<> request = server.next().value();
    std::uint64_t number = 0;
    std::memcpy(&number, request.value().bytes().data(), sizeof number);
    EXPECT_EQ(request.value().text(), numbered(number));
    EXPECT_EQ(++ledger.runs[number], 1) << "call " << number << " ran twice";
    request.progress(number);
    request.reply(numbered(number + 1));
  }
}

/// Each call must end, in its own reply or in `server_lost`. One is given up.
void make_some_calls(Client<>& client, Ledger& ledger) {
  std::array<Call<>, 4> calls;
  const std::uint64_t first = ledger.next_call.fetch_add(calls.size());
  if (first >= Ledger::kCalls) return;
  for (std::uint64_t each = 0; each < calls.size(); ++each) {
    Result<Call<>> sent = client.try_send(numbered(first + each));
    if (!sent) return;  // Calls that were given up are still held.
    calls[each] = *std::move(sent);
  }
  for (std::uint64_t each = 1; each < calls.size(); ++each) {
    try {
      EXPECT_EQ(calls[each].get(kLongWait).text(), numbered(first + each + 1));
      ++ledger.replies;
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), Errc::server_lost) << error.what();
    }
  }
}

TEST(ServiceStorm, NoCallRunsTwiceHangsOrLeaks) {
  const auto unmap = [](Ledger* mapped) { munmap(mapped, sizeof(Ledger)); };
  void* const memory =
      mmap(nullptr, sizeof(Ledger), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(memory, MAP_FAILED);
  const std::unique_ptr<Ledger, decltype(unmap)> ledger(static_cast<Ledger*>(memory), unmap);
  ScratchBus bus({.capacity_bytes = 16 * kMiB, .housekeeping_thread = false});
  std::mt19937_64 random(test_seed());
  {
    std::array<std::optional<Child>, 4> workers;
    const auto restart = [&](std::size_t index) {
      workers[index].emplace([&](const Channel&) {
        if (index % 2 == 0) serve_for_ever(bus.open(), *ledger);
        for (Client<> client = bus.open().client("work", {.max_calls = 8, .spin = 0s});;) {
          make_some_calls(client, *ledger);
        }
      });
    };
    for (std::size_t index = 0; index < workers.size(); ++index) restart(index);
    Client<> client = bus->client("work", {.max_calls = 8, .spin = 0s});
    for (int round = 0; round < (is_torture() ? 2000 : 60); ++round) {
      make_some_calls(client, *ledger);
      restart(random() % workers.size());
    }
  }
  EXPECT_GT(ledger->replies, 0U);
  EXPECT_EQ(used_bytes(bus), 0U);
}

}  // namespace
}  // namespace latchbus::test
