// A polled call and its reply, beside a publish round trip and other ways to ask another process.
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <latchbus/latchbus.hpp>

#include "bench_timing/round_trips.hpp"
#include "round_trip/figures.hpp"
#include "round_trip/rows.hpp"
#include "support/scratch.hpp"
#include "transports/transports.hpp"

namespace bench {
namespace {

/// How a side writes and checks its messages: as small typed values, or else in loans.
struct TypedCalls {
  using Type = Payload<32>;

  static Type make(auto& /*lender*/, std::uint64_t number) { return Type::of(number); }
  static void check(const Type& message, std::uint64_t number) { message.check(number); }
};

template <std::size_t Bytes>
struct LoanedCalls {
  using Type = void;

  static latchbus::Loan make(auto& lender, std::uint64_t number) {
    latchbus::Loan loan = lender.loan(Bytes);
    write_payload(loan.bytes().data(), shape_of(Bytes).touched_bytes, number);
    return loan;
  }
  static void check(const latchbus::Value& message, std::uint64_t number) {
    require(message.size() == Bytes, "a loan arrived with the wrong size");
    check_payload(message.bytes().data(), shape_of(Bytes).touched_bytes, number);
  }
};

template <class Messages>
class ClientPort {
  using Type = typename Messages::Type;

 public:
  explicit ClientPort(latchbus::Bus bus) : client_(bus.client<Type, Type>("work")) {}

  void send(std::uint64_t number) { call_ = client_.send(Messages::make(client_, number)); }

  void receive(std::uint64_t number) {
    for (;;) {
      if (const auto reply = call_.try_get()) return Messages::check(*reply, number);
    }
  }

 private:
  latchbus::Client<Type, Type> client_;
  latchbus::Call<Type> call_;
};

template <class Messages>
class ServerPort {
  using Type = typename Messages::Type;

 public:
  /// The idle clients are there only to be looked at.
  ServerPort(latchbus::Bus bus, std::size_t idle_clients)
      : server_(bus.server<Type, Type>("work")) {
    while (idle_.size() < idle_clients) idle_.push_back(bus.client<Type, Type>("work"));
  }

  void receive(std::uint64_t number) {
    for (;;) {
      auto request = server_.try_next();
      if (!request) continue;
      request_ = *std::move(request);
      return Messages::check(request_.value(), number);
    }
  }

  void send(std::uint64_t number) { request_.reply(Messages::make(request_, number)); }

 private:
  latchbus::Server<Type, Type> server_;
  latchbus::Request<Type, Type> request_;
  std::vector<latchbus::Client<Type, Type>> idle_;
};

template <class Messages>
Case calls(const std::string& name, std::size_t idle_clients = 0) {
  const auto connect = [idle_clients, scratch = std::make_shared<Scratch>()](Role role) {
    return role == Role::ping ? make_link<ClientPort<Messages>>(scratch->open_bus())
                              : make_link<ServerPort<Messages>>(scratch->open_bus(), idle_clients);
  };
  return round_trips(name, connect, kPolledTripsATrial);
}

/// The first case is the call, and the second the publish that it is set against.
Figures compare(const std::vector<Case>& cases, const std::string& remark = "") {
  const Timings timings = run_rounds(cases, {.duration = std::chrono::seconds(4)});
  const Samples call_ns = timings.medians(cases[0].name);
  Figures figures{.time_ns = median(call_ns), .named = {}, .remark = remark};
  figures.add_by_placement("x_publish", ratios(call_ns, timings.medians(cases[1].name)), timings);
  for (const Case& each : cases) {
    add_percentiles(figures, each.name + "_", timings, each.name);
    if (&each - cases.data() < 2) continue;
    figures.named[each.name + "_x_call"] = median_ratio(timings.medians(each.name), call_ns);
  }
  return figures;
}

Case publishes(std::size_t bytes) {
  const Entrant entrant = latchbus_entrants({shape_of(bytes)}, Traffic::round_trips).front();
  return round_trips("publish", entrant.connect, entrant.trial);
}

Figures measure_small_calls() {
  std::vector<Case> cases{calls<TypedCalls>("call"), publishes(32),
                          calls<TypedCalls>("100_idle_clients", 100)};
  Field peers;
  peers.add(iceoryx_call_entrants, {shape_of(32)}, Traffic::round_trips);
  peers.add(socket_entrants, {shape_of(32)}, Traffic::round_trips);
  for (const Entrant& peer : peers.entrants) {
    cases.push_back(round_trips(peer.name, peer.connect, peer.trial));
  }
  return compare(cases, peers.remark);
}

template <std::size_t Bytes>
Figures measure_loaned_calls() {
  return compare({calls<LoanedCalls<Bytes>>("call"), publishes(Bytes)});
}

}  // namespace

void add_call_rows(Rows& rows) {
  rows.add_repeated("call/32B", measure_small_calls);
  rows.add("call/loans_4KiB", measure_loaned_calls<4 * kKiB>);
  rows.add("call/loans_4MiB", measure_loaned_calls<4 * kMiB>);
}

}  // namespace bench
