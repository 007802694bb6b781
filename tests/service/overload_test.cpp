// Too much of anything is an error for the caller, and loses nothing.
#include <vector>

#include "service/fixture.hpp"

namespace latchbus::test {
namespace {

TEST(Overload, OneCallTooManyIsFullAndTheRestAreServed) {
  ScratchBus bus;
  Client<int, int> client = bus->client<int, int>("work");
  const std::size_t idle = used_bytes(bus);
  std::vector<Call<int>> calls;
  while (Result<Call<int>> call = client.try_send(static_cast<int>(calls.size()))) {
    calls.push_back(*std::move(call));
  }
  EXPECT_EQ(calls.size(), ClientOptions{}.max_calls);
  EXPECT_EQ(used_bytes(bus), idle);
  EXPECT_THAT(thrown_by([&] { (void)client.send(0); }),
              Fails(Errc::full, {"'work'", "256", "max_calls"}));

  Server<int, int> server = bus->server<int, int>("work");
  while (auto request = server.try_next()) request->reply(request->value());
  for (int number = 0; number < std::ssize(calls); ++number) ASSERT_EQ(calls[number].get(), number);
  EXPECT_TRUE(client.try_send(0)) << "a call that has given its result takes no room";
}

TEST(Overload, CallsThatAreGivenUpTakeNoRoom) {
  ScratchBus bus;
  Client<> client = bus->client("work", {.max_calls = 2});
  const std::size_t idle = used_bytes(bus);
  for (int round = 0; round < 100; ++round) ASSERT_TRUE(client.try_send(patterned(5000, 1)));
  EXPECT_EQ(used_bytes(bus), idle);

  Server<> server = bus->server("work");
  {
    const Call<> unread = client.send("go");
    Request<> request = take(server);
    request.progress("half");
    request.reply(patterned(5000, 2));
  }
  EXPECT_EQ(used_bytes(bus), idle);
}

TEST(Overload, OneClientsRequestsLeaveMostOfTheBusToOthers) {
  ScratchBus bus({.capacity_bytes = 16 * kMiB});
  Client<> client = bus->client("work");
  const std::string bytes(kMiB, 'x');
  std::vector<Call<>> calls;
  while (Result<Call<>> call = client.try_send(bytes)) calls.push_back(*std::move(call));
  EXPECT_EQ(calls.size(), 3U);
  EXPECT_GE(bus->services().at(0).clients.at(0).payload_bytes, 3 * kMiB);

  Loan loan = client.loan(kMiB);
  loan.shrink(1);  // It still takes all that was loaned.
  EXPECT_THAT(thrown_by([&] { (void)client.send(std::move(loan)); }),
              Fails(Errc::full, {"in flight"}));
  EXPECT_TRUE(client.try_send("small"));
  bus->put("other", std::string(8 * kMiB, 'y'));
  calls.clear();
  EXPECT_TRUE(
      client.try_send(std::move(loan)));  // NOLINT(bugprone-use-after-move): it was refused.
}

TEST(Overload, OneRequestMayBeAsLargeAsTheBusHasRoomFor) {
  ScratchBus bus({.capacity_bytes = 16 * kMiB});
  Client<> client = bus->client("work");
  EXPECT_TRUE(client.try_send(std::string(10 * kMiB, 'x')));
  EXPECT_THAT(thrown_by([&] { (void)client.send(std::string(17 * kMiB, 'x')); }),
              Fails(Errc::full, {"is full"}));
  EXPECT_THAT(thrown_by([&] { (void)client.loan(kMaxValueBytes + 1); }), Fails(Errc::too_large));
}

TEST(Overload, RepliesThatAClientLeavesUnreadAreBounded) {
  ScratchBus bus({.capacity_bytes = 16 * kMiB});
  Server<> server = bus->server("work");
  Client<> client = bus->client("work");
  std::vector<Call<>> calls(5);
  for (int number = 0; number < 5; ++number) {
    calls[number] = client.send("go");
    EXPECT_EQ(take(server).reply(std::string(kMiB, 'x')), number < 3);
  }
  EXPECT_EQ(calls[2].get().size(), kMiB);
  EXPECT_THAT(thrown_by([&] { calls[3].get(); }), Fails(Errc::full, {"no room for the reply"}));
}

TEST(Overload, AServerThatHoldsTooMuchRefusesACallAndCarriesOn) {
  ScratchBus bus({.capacity_bytes = 16 * kMiB});
  Server<> server = bus.open().server("work");
  Client<> client = bus->client("work");
  std::vector<Request<>> held;
  std::vector<Call<>> calls;
  while (calls.size() == held.size() && calls.size() < 10) {
    calls.push_back(client.send(std::string(kMiB, 'x')));
    if (auto request = server.try_next()) held.push_back(*std::move(request));
  }
  EXPECT_THAT(thrown_by([&] { calls.back().get(0s); }),
              Fails(Errc::full, {"holds too many large values"}));
  held.clear();
  const Call<> call = client.send(std::string(kMiB, 'x'));
  EXPECT_TRUE(server.try_next());
}

TEST(Overload, AClientThatHoldsTooMuchLosesNoReply) {
  ScratchBus bus({.capacity_bytes = 16 * kMiB});
  Server<> server = bus->server("work");
  bus->put("hog", std::string(4 * kMiB, 'h'));
  std::optional<Value> hog = bus->get("hog");
  Call<> call = bus->client("work").send("go");
  take(server).reply(patterned(kMiB, 1));
  EXPECT_THAT(thrown_by([&] { call.get(); }), Fails(Errc::limit));
  hog.reset();
  EXPECT_EQ(call.get().text(), patterned(kMiB, 1));
}

TEST(Overload, LimitsOnMembersAreErrorsThatPass) {
  ScratchBus bus;
  std::vector<Server<>> servers;
  while (servers.size() < kMaxServersPerService) servers.push_back(bus->server("work"));
  EXPECT_THAT(thrown_by([&] { (void)bus->server("work"); }), Fails(Errc::limit, {"256 servers"}));
  servers.pop_back();
  servers.push_back(bus->server("work"));

  std::vector<Client<>> clients;
  while (clients.size() < kMaxClientsPerService) {
    clients.push_back(bus->client("work", {.max_calls = 1}));
  }
  EXPECT_THAT(thrown_by([&] { (void)bus->client("work"); }), Fails(Errc::limit, {"1024 clients"}));
  clients.pop_back();
  Call<> call = bus->client("work").send("last");
  take(servers.back()).reply("served");
  EXPECT_EQ(call.get().text(), "served");
}

TEST(Overload, BadNamesAndOptionsAreRefused) {
  ScratchBus bus;
  EXPECT_THAT(thrown_by([&] { (void)bus->server("a/#"); }), Fails(Errc::invalid_argument));
  EXPECT_THAT(thrown_by([&] { (void)bus->client(""); }), Fails(Errc::invalid_argument));
  for (const std::size_t calls : {std::size_t{0}, kMaxCallsPerClient + 1}) {
    EXPECT_THAT(thrown_by([&] { (void)bus->client("work", {.max_calls = calls}); }),
                Fails(Errc::invalid_argument, {"max_calls"}));
  }
  EXPECT_EQ(used_bytes(bus), 0U);
}

}  // namespace
}  // namespace latchbus::test
