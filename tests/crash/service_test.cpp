// Request and reply. explore.hpp says where each operation is killed and stopped.
//
// After a kill, every call of the survivor's must end, and nothing may leak. During a stop, the
// survivor goes on calling and serving, and frees and overwrites whatever it can.
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "crash/explore.hpp"
#include "support/readable.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

constexpr std::size_t kCopiedBytes = 80;
constexpr std::size_t kHeldBytes = 1100;
constexpr ClientOptions kFewCalls{.max_calls = 2};
const std::string kService = "work";
const std::string kQuestion = patterned(kHeldBytes, 1);
const std::string kAnswer = patterned(kHeldBytes, 2);

/// The survivor's side.
struct Peer {
  /// "(none)" if the call is in flight, and otherwise its reply or the name of its error.
  std::string result() {
    try {
      return text_of(call.try_get());
    } catch (const Error& error) {
      return std::string(to_string(error.code()));
    }
  }

  ScratchBus bus{{.capacity_bytes = 8 * kMiB,
                  .lock_timeout = std::chrono::milliseconds(2),
                  .housekeeping_thread = false}};
  std::optional<Server<>> server;
  std::optional<Client<>> client;
  Call<> call;
  std::optional<Request<>> request;
};

struct ServiceScene {
  std::function<void(Peer&)> prepare = [](Peer&) {};
  std::function<void(Bus&, const Victim::Trace&)> victim{};
  /// With the victim halted at the start of the operation.
  std::function<void(Peer&)> meanwhile = [](Peer&) {};
  /// Returns whether the operation had taken effect. A kill always undoes those that have none.
  std::function<bool(Peer&)> after_kill = [](Peer&) { return true; };
  std::function<void(Peer&)> while_stopped = [](Peer&) {};
};

class ServiceTrial final : public Trial {
 public:
  explicit ServiceTrial(const ServiceScene& scene) : scene_(scene) {
    scene.prepare(peer_);
    victim_.emplace([&](const Victim::Trace& trace) {
      Bus bus = peer_.bus.open();
      scene.victim(bus, trace);
    });
    scene.meanwhile(peer_);
  }

  Victim& victim() override { return *victim_; }
  [[nodiscard]] std::filesystem::path directory() const override {
    return peer_.bus.options().directory;
  }

  bool check_after_kill(Rescue rescue) override {
    if (rescue == Rescue::next_user) (void)peer_.bus->client(kService, kFewCalls).server_count();
    peer_.bus->maintain();
    const bool took_effect = scene_.after_kill(peer_);
    check_after_finish();
    return took_effect;
  }

  void check_while_stopped() override {
    scene_.while_stopped(peer_);
    peer_.bus->maintain();
    // Any memory that the victim is about to touch, and that has been freed, gets a new use.
    for (const std::size_t size : {std::size_t{576}, kHeldBytes, std::size_t{7168}}) {
      for (int count = 0; count < 8; ++count) {
        std::ranges::fill(loans_.emplace_back(filler_.loan(size)).bytes(), kFill);
      }
    }
  }

  void check_after_finish() override {
    for (const Loan& loan : loans_) {
      EXPECT_EQ(std::ranges::count(loan.bytes(), kFill), std::ssize(loan.bytes()));
    }
    loans_.clear();
    peer_.request.reset();
    peer_.call = {};
    expect_service_to_work();
    EXPECT_THAT(peer_.bus->check().damage, testing::IsEmpty());
    peer_.server.reset();
    peer_.client.reset();
    EXPECT_EQ(peer_.bus->stats().used_bytes, 0U);
  }

 private:
  static constexpr std::byte kFill{0xA5};

  void expect_service_to_work() {
    if (!peer_.server) peer_.server = peer_.bus->server(kService);
    if (!peer_.client) peer_.client = peer_.bus->client(kService, kFewCalls);
    peer_.bus->maintain();
    for (int round = 0; round < 2; ++round) {
      std::array calls{peer_.client->send("first"), peer_.client->send(kQuestion)};
      while (auto request = peer_.server->try_next()) request->reply(request->value());
      EXPECT_EQ(text_of(calls[0].try_get()), "first");
      EXPECT_EQ(text_of(calls[1].try_get()), kQuestion);
    }
    const ServiceStats service = peer_.bus->services().at(0);
    EXPECT_EQ(service.servers.size(), 1U);
    ASSERT_EQ(service.clients.size(), 1U);
    EXPECT_EQ(service.clients[0].payload_bytes, 0U);
  }

  const ServiceScene& scene_;
  Peer peer_;
  Publisher<> filler_ = peer_.bus->publisher("filler");
  std::vector<Loan> loans_;
  std::optional<Victim> victim_;
};

class KillOrStopService : public Crash {
 protected:
  void survives(const ServiceScene& scene) const {
    explore([&] { return std::make_unique<ServiceTrial>(scene); });
  }
};

void serve(Peer& peer) {
  peer.server = peer.bus->server(kService);
  peer.server->fd();
}

void ask(Peer& peer) {
  peer.client = peer.bus->client(kService, kFewCalls);
  peer.call = peer.client->send(kQuestion);
}

void hang_up(Peer& peer) {
  peer.call = {};
  peer.client.reset();
}

/// The survivor's server takes the victim's call, if it is there, and sends all that it can.
void answer(Peer& peer) {
  if (!peer.request) peer.request = peer.server->try_next();
  if (!peer.request) return;
  EXPECT_EQ(peer.request->value().text(), kQuestion);
  peer.request->progress(kAnswer);
  peer.request->reply(kAnswer);
  peer.request.reset();
}

void begin_answer(Peer& peer) {
  peer.request = peer.server->try_next();
  peer.request.value().progress(kAnswer);
}

bool expect_no_call_to_run(Peer& peer) {
  EXPECT_FALSE(peer.server->try_next());
  EXPECT_TRUE(!peer.request || peer.request->cancelled());
  return true;
}

// A client is the victim
// ---------------------------------------------------------------------------

TEST_F(KillOrStopService, OpeningTheFirstClientLeaksNothing) {
  survives({.victim = [](Bus& bus, const Victim::Trace& trace) {
    std::optional<Client<>> client;
    trace([&] { client = bus.client(kService, kFewCalls); });
  }});
}

TEST_F(KillOrStopService, SendingLeaksNothingAndIsWholeOrAbsent) {
  survives({.prepare = serve,
            .victim =
                [](Bus& bus, const Victim::Trace& trace) {
                  Client<> client = bus.client(kService, kFewCalls);
                  Call<> call;
                  trace([&] { call = client.send(kQuestion); });
                  EXPECT_TRUE(call.cancel() || call.get().text() == kAnswer);
                },
            .after_kill = expect_no_call_to_run,
            .while_stopped = answer});
}

TEST_F(KillOrStopService, CancellingWithdrawsACallOrElseItIsAnswered) {
  survives({.prepare = serve,
            .victim =
                [](Bus& bus, const Victim::Trace& trace) {
                  Call<> call = bus.client(kService, kFewCalls).send(kQuestion);
                  bool is_withdrawn = false;
                  trace([&] { is_withdrawn = call.cancel(); });
                  EXPECT_TRUE(is_withdrawn || call.get().text() == kAnswer);
                },
            .after_kill = expect_no_call_to_run,
            .while_stopped = answer});
}

TEST_F(KillOrStopService, TakingProgressAndAReplyLeaksNothing) {
  survives({.prepare = serve,
            .victim =
                [](Bus& bus, const Victim::Trace& trace) {
                  Call<> call = bus.client(kService, kFewCalls).send(kQuestion);
                  std::optional<Value> report;
                  std::optional<Value> reply;
                  trace([&] {
                    report = call.try_next_progress();
                    reply = call.try_get();
                  });
                  EXPECT_EQ(text_of(report), kAnswer);
                  EXPECT_EQ(text_of(reply), kAnswer);
                },
            .meanwhile = answer});
}

TEST_F(KillOrStopService, ClosingAClientWithACallRunningLeaksNothing) {
  survives({.prepare = serve,
            .victim =
                [](Bus& bus, const Victim::Trace& trace) {
                  Call<> call = bus.client(kService, kFewCalls).send(kQuestion);
                  trace([&] { call = {}; });
                },
            .meanwhile = begin_answer,
            .after_kill = expect_no_call_to_run,
            .while_stopped = answer});
}

TEST_F(KillOrStopService, ClosingTheLastMemberLeaksNothing) {
  survives({.victim = [](Bus& bus, const Victim::Trace& trace) {
    Call<> call = bus.client(kService, kFewCalls).send(kQuestion);
    trace([&] { call = {}; });
  }});
}

// A server is the victim
// ---------------------------------------------------------------------------

TEST_F(KillOrStopService, OpeningAndClosingAServerLeaksNothing) {
  survives(
      {.prepare = ask,
       .victim = [](Bus& bus,
                    const Victim::Trace& trace) { trace([&] { (void)bus.server(kService); }); },
       .after_kill =
           [](Peer& peer) {
             const std::string result = peer.result();
             EXPECT_THAT(result, testing::AnyOf("(none)", "server_lost"));
             return result == "server_lost";
           },
       .while_stopped = hang_up});
}

void take_a_call(Bus& bus, const Victim::Trace& trace) {
  Server<> server = bus.server(kService);
  std::optional<Request<>> request;
  trace([&] { request = server.try_next(); });
  if (!request) return;
  EXPECT_EQ(request->value().text(), kQuestion);
  request->reply(kAnswer);
}

TEST_F(KillOrStopService, TakingACallGivesItToExactlyOneServer) {
  survives({.prepare =
                [](Peer& peer) {
                  serve(peer);
                  ask(peer);
                },
            .victim = take_a_call,
            .after_kill =
                [](Peer& peer) {
                  const bool was_taken = !peer.server->try_next();
                  EXPECT_EQ(peer.result(), was_taken ? "server_lost" : "rejected");
                  return was_taken;
                },
            .while_stopped =
                [](Peer& peer) {
                  // Several laps of the ring, past the victim's cell if it has one.
                  for (int round = 0; round < 5; ++round) {
                    answer(peer);
                    if (peer.call.wait({})) {
                      EXPECT_EQ(peer.result(), kAnswer);
                    }
                    peer.call = peer.client->send(kQuestion);
                  }
                }});
}

TEST_F(KillOrStopService, TakingACallOfAClientThatLeavesTouchesNoFreedMemory) {
  survives({.prepare = ask, .victim = take_a_call, .while_stopped = hang_up});
}

TEST_F(KillOrStopService, ReplyingEndsTheCallInTheReplyOrInServerLost) {
  survives({.prepare = ask,
            .victim =
                [](Bus& bus, const Victim::Trace& trace) {
                  Request<> request = bus.server(kService).try_next().value();
                  trace([&] { request.reply(kAnswer); });
                },
            .meanwhile =
                [](Peer& peer) {
                  peer.client->fd();
                  peer.client->clear_fd();
                },
            .after_kill =
                [](Peer& peer) {
                  EXPECT_TRUE(is_readable(peer.client->fd()));
                  EXPECT_THAT(peer.result(), testing::AnyOf(kAnswer, "server_lost"));
                  return peer.result() == kAnswer;
                },
            .while_stopped = hang_up});
}

TEST_F(KillOrStopService, AReportThatReplacesTheOldestIsWholeOrAbsent) {
  const auto last_report = [](Peer& peer) {
    Seq last = 0;
    while (const std::optional<Value> report = peer.call.try_next_progress()) {
      EXPECT_GT(report->seq(), last);
      last = report->seq();
      EXPECT_EQ(report->text(), patterned(kCopiedBytes, last));
    }
    EXPECT_GE(last, kProgressKept);
    return last;
  };
  survives({.prepare = ask,
            .victim =
                [](Bus& bus, const Victim::Trace& trace) {
                  Request<> request = bus.server(kService).try_next().value();
                  for (Seq number = 1; number <= kProgressKept; ++number) {
                    request.progress(patterned(kCopiedBytes, number));
                  }
                  const std::string report = patterned(kCopiedBytes, kProgressKept + 1);
                  trace([&] { request.progress(report); });
                },
            .after_kill =
                [&](Peer& peer) {
                  const bool is_there = last_report(peer) > kProgressKept;
                  EXPECT_EQ(peer.result(), "server_lost");
                  return is_there;
                },
            .while_stopped = last_report});
}

}  // namespace
}  // namespace latchbus::test
