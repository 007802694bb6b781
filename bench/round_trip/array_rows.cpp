// Round trips of arrays and tensors, beside plain loans of the same size in the same rounds. Each
// writes and checks the first 8 bytes of its data, and checks its length.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <latchbus/latchbus.hpp>

#include "bench_timing/bus_ports.hpp"
#include "bench_timing/round_trips.hpp"
#include "round_trip/rows.hpp"
#include "support/scratch.hpp"
#include "transports/transports.hpp"

namespace bench {
namespace {

using latchbus::Update;

class ArrayPort {
 public:
  struct Header {
    std::uint64_t frame;
  };
  using Scan = latchbus::Array<std::uint64_t, Header>;

  ArrayPort(Endpoint end, std::size_t bytes)
      : publisher_(end.bus.publisher<Scan>(end.own_key())),
        inbox_(end),
        count_((bytes - sizeof(Header)) / sizeof(std::uint64_t)) {}

  void send(std::uint64_t number) {
    auto loan = publisher_.loan(count_);
    loan.header().frame = number;
    loan.items().front() = number;
    publisher_.publish(std::move(loan));
  }

  void receive(std::uint64_t number) {
    receive_from(inbox_, number, [this, number](const Update& update) {
      const auto array = update.view<Scan>();
      require(array.size() == count_ && array.header().frame == number &&
                  array.items().front() == number,
              "an array arrived with the wrong contents");
    });
  }

 private:
  latchbus::Publisher<Scan> publisher_;
  PolledInbox inbox_;
  std::size_t count_;
};

class TensorPort {
 public:
  using Matrix = latchbus::Tensor<std::uint64_t>;

  TensorPort(Endpoint end, std::size_t bytes)
      : publisher_(end.bus.publisher<Matrix>(end.own_key())),
        inbox_(end),
        rows_((bytes - sizeof(latchbus::TensorHeader)) / (kColumns * sizeof(std::uint64_t))) {}

  void send(std::uint64_t number) {
    auto loan = publisher_.loan({rows_, kColumns});
    loan(0, 0) = number;
    publisher_.publish(std::move(loan));
  }

  void receive(std::uint64_t number) {
    receive_from(inbox_, number, [this, number](const Update& update) {
      const auto matrix = update.view<Matrix>();
      require(matrix.size() == rows_ * kColumns && matrix(0, 0) == number,
              "a tensor arrived with the wrong contents");
    });
  }

 private:
  static constexpr std::size_t kColumns = 8;

  latchbus::Publisher<Matrix> publisher_;
  PolledInbox inbox_;
  std::size_t rows_;
};

/// On a bus of its own.
template <class Port>
Case case_of(const std::string& name, auto... sizes) {
  const auto connect = [=, scratch = std::make_shared<Scratch>()](Role role) {
    return make_link<Port>(Endpoint{role, scratch->open_bus()}, sizes...);
  };
  return round_trips(name, connect, kPolledTripsATrial);
}

Figures measure_any_length() {
  Figures figures;
  for (const std::size_t bytes : {std::size_t{128}, kKiB, 4 * kKiB, kMiB, 16 * kMiB}) {
    const Timings timings =
        run_rounds({case_of<LoanPort>("loan", bytes, sizeof(std::uint64_t)),
                    case_of<ArrayPort>("array", bytes), case_of<TensorPort>("tensor", bytes)},
                   {.duration = std::chrono::seconds(1)});
    const Samples loan_ns = timings.medians("loan");
    figures.named[size_name(bytes) + "_loan_p50"] = figures.time_ns = median(loan_ns);
    for (const std::string kind : {"array", "tensor"}) {
      const double ratio = median_ratio(timings.medians(kind), loan_ns);
      double& worst = figures.named["worst_" + kind + "_x_loan"];
      figures.named[size_name(bytes) + "_" + kind + "_x_loan"] = ratio;
      worst = std::max(worst, ratio);
    }
  }
  return figures;
}

}  // namespace

void add_array_round_trips(Rows& rows) {
  rows.add("round_trip/latchbus/arrays", measure_any_length);
}

}  // namespace bench
