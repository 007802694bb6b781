// Several servers, clients and threads on one service, in any order.
#include <atomic>
#include <deque>
#include <random>
#include <vector>

#include "service/fixture.hpp"

namespace latchbus::test {
namespace {

TEST(Sharing, ACallWaitsForAServerWhileItsClientIsStopped) {
  ScratchBus bus;
  Child caller([&](const Channel& parent) {
    Call<> call = open_unattended(bus).client("work").send("early");
    parent.send();
    EXPECT_EQ(call.get(kLongWait).text(), "served");
  });
  caller.receive();
  caller.stop();
  Server<> server = bus->server("work");
  take(server).reply("served");
  caller.resume();
  EXPECT_EQ(caller.wait(), 0);
}

TEST(Sharing, CallsComeInOrderAndMayBeAnsweredInAnother) {
  ScratchBus bus;
  Client<int, int> client = bus->client<int, int>("work", {.max_calls = 1000});
  std::vector<Call<int>> calls;
  calls.reserve(1000);
  for (int number = 0; number < 1000; ++number) calls.push_back(client.send(number));
  Server<int, int> server = bus->server<int, int>("work");
  std::vector<Request<int, int>> requests;
  for (int number = 0; number < 1000; ++number) {
    ASSERT_EQ(requests.emplace_back(take(server)).value(), number);
  }
  for (; !requests.empty(); requests.pop_back()) requests.back().reply(-requests.back().value());
  for (int number = 0; number < 1000; ++number) ASSERT_EQ(calls[number].get(), -number);
}

TEST(Sharing, AFloodingClientDoesNotStarveAnother) {
  ScratchBus bus;
  Server<> server = bus->server("work");
  Client<> flooder = bus->client("work");
  std::vector<Call<>> calls;
  calls.reserve(101);
  for (int count = 0; count < 100; ++count) calls.push_back(flooder.send("flood"));
  calls.push_back(bus->client("work").send("rare"));
  const std::vector<std::string> first{take(server).value().text(), take(server).value().text()};
  EXPECT_THAT(first, testing::Contains("rare"));
}

TEST(Sharing, AServerThatIsBusyOrStoppedHoldsUpNoCall) {
  ScratchBus bus;
  Child sleeper([&](const Channel& parent) {
    Server<> server = open_unattended(bus).server("work");
    parent.send();
    server.next();
  });
  sleeper.receive();
  sleeper.stop();
  const Server<> idle = bus->server("work");
  const Echo echo(bus->server("work", {.spin = 0s}));
  Client<> client = bus->client("work");
  EXPECT_EQ(client.server_count(), 3U);
  for (int round = 0; round < 50; ++round) ASSERT_EQ(client.call("x", kLongWait).text(), "x");
}

// The model is a queue of the calls that are waiting.
TEST(Sharing, ServersThatLagByLapsStillTakeEachCallOnceAndInOrder) {
  ScratchBus bus;
  std::mt19937_64 random(test_seed());
  std::vector<Server<int, int>> servers;
  servers.reserve(3);
  for (int count = 0; count < 3; ++count) servers.push_back(bus->server<int, int>("work"));
  Client<int, int> client = bus->client<int, int>("work", {.max_calls = 4});
  std::deque<std::pair<int, Call<int>>> waiting;
  std::vector<std::pair<Request<int, int>, Call<int>>> running;
  int answered = 0;
  for (int number = 0; number < 20000; ++number) {
    const std::uint64_t choice = random() % 10;
    if (choice < 4) {
      Result<Call<int>> call = client.try_send(number);
      ASSERT_TRUE(call || !waiting.empty() || running.size() == 4);
      if (call) waiting.emplace_back(number, *std::move(call));
    } else if (choice == 4 && !waiting.empty()) {
      waiting.erase(waiting.begin() + static_cast<long>(random() % waiting.size()));
    } else if (choice < 8) {
      auto request = servers[random() % 50 == 0 ? 2 : random() % 2].try_next();
      ASSERT_EQ(request.has_value(), !waiting.empty());
      if (!request) continue;
      ASSERT_EQ(request->value(), waiting.front().first);
      running.emplace_back(*std::move(request), std::move(waiting.front().second));
      waiting.pop_front();
    } else if (!running.empty()) {
      std::swap(running[random() % running.size()], running.back());
      auto& [request, call] = running.back();
      request.reply(-request.value());
      ASSERT_EQ(call.try_get(), -request.value());
      running.pop_back();
      ++answered;
    }
  }
  EXPECT_GT(answered, 1000);
}

TEST(Sharing, EachCallGoesToExactlyOneOfSeveralThreads) {
  constexpr int kClients = 3;
  constexpr int kCalls = 1600;
  ScratchBus bus;
  std::vector<std::atomic<int>> runs(kClients * kCalls);
  std::deque<Server<int, int>> servers;
  std::vector<std::jthread> workers;
  workers.reserve(3);
  for (int count = 0; count < 3; ++count) {
    workers.emplace_back([&runs, &server = servers.emplace_back(bus->server<int, int>("work"))] {
      while (auto request = server.next()) {
        ++runs[request->value()];
        request->reply(-request->value());
      }
    });
  }
  {
    std::vector<std::jthread> callers;
    callers.reserve(kClients);
    for (int first = 0; first < kClients * kCalls; first += kCalls) {
      callers.emplace_back([&, first] {
        // A new client for each batch, so that mailboxes come and go under the servers.
        for (int start = first; start < first + kCalls; start += 16) {
          Client<int, int> client = bus->client<int, int>("work", {.max_calls = 16});
          std::vector<Call<int>> calls(16);
          for (int each = 0; each < 16; ++each) calls[each] = client.send(start + each);
          for (int each = 0; each < 16; ++each) {
            EXPECT_EQ(calls[each].get(kLongWait), -(start + each));
          }
        }
      });
    }
  }
  for (Server<int, int>& server : servers) server.interrupt();
  workers.clear();
  EXPECT_EQ(std::count(runs.begin(), runs.end(), 1), kClients * kCalls);
}

TEST(Sharing, CallsOfOneClientMayWaitInSeveralThreads) {
  ScratchBus bus;
  const Echo echo(bus->server("work"));
  Client<> client = bus->client("work", {.spin = 0s});
  std::vector<std::jthread> waiters;
  waiters.reserve(20);
  for (int number = 0; number < 20; ++number) {
    const std::string text = patterned(100, number);
    waiters.emplace_back([text, call = client.send(text)]() mutable {
      EXPECT_EQ(call.get(kLongWait).text(), text);
    });
  }
}

TEST(Sharing, ARequestOutlastsItsServerAndACallItsClient) {
  ScratchBus bus;
  Call<> call = bus->client("work").send("go");
  Request<> request = bus->server("work").try_next().value();
  EXPECT_FALSE(call.try_get());
  EXPECT_FALSE(request.cancelled());
  request.reply("done");
  EXPECT_EQ(call.get().text(), "done");
}

TEST(Sharing, StatsListWhoServesAndWhoCalls) {
  ScratchBus bus;
  Bus other = bus.open();
  {
    Server<int, double> server = other.server<int, double>("b");
    const Client<> unserved = bus->client("a");
    Client<int, double> client = bus->client<int, double>("b", {.max_calls = 5});
    const std::array calls{client.send(1), client.send(2), client.send(3)};
    const Request<int, double> request = take(server);

    const std::vector<ServiceStats> services = bus->stats().services;
    ASSERT_EQ(services.size(), 2U);
    EXPECT_EQ(services[0].name, "a");
    EXPECT_FALSE(services[0].request_schema);
    EXPECT_TRUE(services[0].servers.empty());
    const ServiceStats& typed = services[1];
    EXPECT_EQ(typed.request_type, "int");
    EXPECT_EQ(typed.reply_schema, schema_of<double>());
    ASSERT_EQ(typed.servers.size(), 1U);
    EXPECT_EQ(typed.servers[0].process, other.writer_id());
    ASSERT_EQ(typed.clients.size(), 1U);
    EXPECT_EQ(typed.clients[0].process, bus->writer_id());
    EXPECT_EQ(typed.clients[0].waiting, 2U);
    EXPECT_EQ(typed.clients[0].running, 1U);
    EXPECT_EQ(typed.clients[0].max_calls, 8U);
    EXPECT_TRUE(bus->stats().subscribers.empty());
    EXPECT_THAT(bus->check().damage, testing::IsEmpty());
  }
  EXPECT_TRUE(bus->services().empty());
  EXPECT_EQ(used_bytes(bus), 0U);
}

}  // namespace
}  // namespace latchbus::test
