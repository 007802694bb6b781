// Servers and clients that die or leave. tests/crash kills them at each instruction.
#include <memory>

#include "service/fixture.hpp"

namespace latchbus::test {
namespace {

/// A server in a process of its own, which takes that many calls and answers none.
std::unique_ptr<Child> start_hoarder(const ScratchBus& bus, int calls) {
  auto child = std::make_unique<Child>([&](const Channel& parent) {
    Server<> server = open_unattended(bus).server("work");
    parent.send();
    std::vector<Request<>> held;
    while (std::ssize(held) < calls) {
      held.push_back(server.next(kLongWait).value());
      held.back().progress(patterned(5000, 1));
    }
    report_and_hang(parent);
  });
  child->receive();
  return child;
}

TEST(Deaths, AWaitingCallerFindsItsServerDeadWithNoHousekeeping) {
  ScratchBus bus({.housekeeping_thread = false});
  for (const Duration spin : {Duration(0s), kForever}) {
    Client<> client = bus->client("work", {.spin = spin});
    const std::size_t idle = used_bytes(bus);
    const auto server = start_hoarder(bus, 1);
    Call<> call = client.send(patterned(kMiB, 1));
    server->receive();
    const std::jthread killer([&] { server->kill(); });
    EXPECT_THAT(thrown_by([&] { call.get(kLongWait); }),
                Fails(Errc::server_lost, {"may have had its effect"}));
    EXPECT_EQ(used_bytes(bus), idle);
  }
}

TEST(Deaths, APollingCallerAndItsDescriptorHearFromHousekeeping) {
  ScratchBus bus;
  Client<> client = bus->client("work");
  const auto server = start_hoarder(bus, 1);
  Call<> call = client.send("go");
  server->receive();
  const int descriptor = client.fd();
  client.clear_fd();
  server->kill();
  EXPECT_TRUE(is_readable(descriptor, kLongWait));
  EXPECT_THAT(thrown_by([&] { call.try_get(); }), Fails(Errc::server_lost));
}

TEST(Deaths, CallsThatADeadServerHadNotTakenGoToAnother) {
  ScratchBus bus;
  Client<> client = bus->client("work");
  const auto dying = start_hoarder(bus, 1);
  Call<> taken = client.send("taken");
  dying->receive();
  Server<> survivor = bus->server("work");
  Call<> waiting = client.send("waiting");
  dying->kill();
  EXPECT_THAT(thrown_by([&] { taken.get(kLongWait); }), Fails(Errc::server_lost));
  bus->maintain();
  EXPECT_FALSE(waiting.try_get());
  take(survivor).reply("done");
  EXPECT_EQ(waiting.get().text(), "done");
  EXPECT_FALSE(survivor.try_next()) << "a call that was taken never runs again";
}

TEST(Deaths, AWaitingCallEndsWhenTheLastServerDiesOrCloses) {
  ScratchBus bus({.housekeeping_thread = false});
  Client<> client = bus->client("work");
  const auto dying = start_hoarder(bus, 0);
  Call<> first = client.send("go");
  dying->kill();
  EXPECT_THAT(thrown_by([&] { first.get(kLongWait); }),
              Fails(Errc::server_lost, {"safe to send it again"}));

  bus->maintain();
  Call<> second = client.send("go");
  EXPECT_FALSE(second.wait(1ms)) << "it has had no server yet";
  const int descriptor = client.fd();
  client.clear_fd();
  (void)bus->server("work");
  EXPECT_TRUE(is_readable(descriptor));
  EXPECT_THAT(thrown_by([&] { second.try_get(); }), Fails(Errc::server_lost));
  EXPECT_FALSE(bus->server("work").try_next());
}

TEST(Deaths, ACallMadeJustAfterOneWaitsForTheNextServer) {
  ScratchBus bus({.housekeeping_thread = false});
  Client<> client = bus->client("work");
  start_hoarder(bus, 0)->kill();
  EXPECT_THAT(thrown_by([&] { client.call("go", 50ms); }), Fails(Errc::timeout, {"has no server"}));
}

TEST(Deaths, AReplyOutlivesItsServer) {
  ScratchBus bus;
  Call<> call = bus->client("work").send("go");
  Child server([&](const Channel& parent) {
    Server<> own = open_unattended(bus).server("work");
    take(own).reply(patterned(kMiB, 1));
    report_and_hang(parent);
  });
  server.receive();
  server.kill();
  bus->maintain();
  bus->put("churn", patterned(kMiB, 2));
  EXPECT_EQ(call.get().text(), patterned(kMiB, 1));
}

TEST(Deaths, AServerSeesItsClientDieAndAllOfItsMemoryIsFreed) {
  ScratchBus bus;
  Server<> server = bus->server("work");
  const std::size_t idle = used_bytes(bus);
  Child caller([&](const Channel& parent) {
    Client<> client = open_unattended(bus).client("work");
    const std::string bytes = patterned(kMiB, 1);
    const std::array calls{client.send(bytes), client.send(bytes), client.send(bytes)};
    const Loan unsent = client.loan(kMiB);
    report_and_hang(parent);
  });
  caller.receive();
  take(server).reply(patterned(kMiB, 2));
  {
    Request<> request = take(server);
    request.progress("half");
    EXPECT_FALSE(request.cancelled());
    caller.kill();
    EXPECT_TRUE(eventually([&] { return request.cancelled(); }));
    EXPECT_FALSE(server.try_next()) << "the call of a dead client is not run";
    EXPECT_THAT(bus->check().damage, testing::IsEmpty());
    bus->put("churn", patterned(kMiB, 3));
    EXPECT_EQ(request.value().text(), patterned(kMiB, 1));
    EXPECT_FALSE(request.progress("more"));
    EXPECT_FALSE(request.reply(patterned(kMiB, 4)));
  }
  bus->erase("churn");
  EXPECT_TRUE(eventually([&] { return used_bytes(bus) == idle; }));
  EXPECT_TRUE(bus->services().at(0).clients.empty());
}

TEST(Deaths, ACellThatADeadServerHeldIsUsedAgain) {
  ScratchBus bus;
  Client<> client = bus->client("work", {.max_calls = 1});
  const auto dying = start_hoarder(bus, 1);
  {
    const Call<> abandoned = client.send("go");
    dying->receive();
  }
  EXPECT_EQ(client.try_send("again").error(), Errc::full);
  dying->kill();
  bus->maintain();
  const Echo echo(bus->server("work"));
  EXPECT_EQ(client.call("again", kLongWait).text(), "again");
}

TEST(Deaths, FreeAServiceOfItsTypes) {
  ScratchBus bus({.housekeeping_thread = false});
  const auto dying = start_hoarder(bus, 0);
  EXPECT_THAT(thrown_by([&] { (void)(bus->client<int, int>("work")); }),
              Fails(Errc::type_mismatch, {"pid " + std::to_string(dying->pid())}));
  dying->kill();
  const Client<int, int> client = bus->client<int, int>("work");
  EXPECT_EQ(bus->services().at(0).request_type, "int");
}

}  // namespace
}  // namespace latchbus::test
