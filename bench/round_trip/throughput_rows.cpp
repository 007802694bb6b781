// One publisher to one subscriber, 32 bytes at a time. Back-pressure sees that none is missed.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include <latchbus/latchbus.hpp>

#include "bench_timing/bus_ports.hpp"
#include "round_trip/figures.hpp"
#include "round_trip/rows.hpp"
#include "support/one_way.hpp"
#include "support/scratch.hpp"
#include "transports/transports.hpp"

namespace bench {
namespace {

constexpr std::size_t kOneWayBytes = 32;
constexpr std::size_t kBatchMessages = 64;

/// Publishes with `publish_batch`, and takes with `try_next` into a span.
class BatchLink final : public Link {
 public:
  BatchLink(Endpoint end, const latchbus::PublisherOptions& options)
      : publisher_(end.bus.publisher<Message>(end.own_key(), options)),
        subscriber_(end.bus.subscribe(end.other_keys())) {}

  void ping(std::span<Clock::time_point> /*sent*/) override { refuse_round_trips(); }
  void echo(std::size_t /*trips*/) override { refuse_round_trips(); }

  void send(std::size_t messages) override {
    std::uint64_t number = sent_;
    for (sent_ += messages; number < sent_;) {
      const std::span batch = std::span(outgoing_).first(std::min(kBatchMessages, sent_ - number));
      for (Message& message : batch) message = Message::of(++number);
      publisher_.publish_batch(std::span<const Message>(batch));
    }
  }

  void receive(std::size_t messages) override {
    std::uint64_t number = received_;
    for (received_ += messages; number < received_;) {
      const std::size_t count = subscriber_.try_next(incoming_);
      for (const latchbus::Update& update : std::span(incoming_).first(count)) {
        check_number(update, ++number);
        update.view<Message>().check(number);
      }
    }
  }

 private:
  using Message = Payload<kOneWayBytes>;

  static void refuse_round_trips() { throw std::logic_error("batches go one way"); }

  latchbus::Publisher<Message> publisher_;
  latchbus::Subscriber subscriber_;
  std::array<Message, kBatchMessages> outgoing_{};
  std::array<latchbus::Update, kBatchMessages> incoming_;
  std::uint64_t sent_ = 0;
  std::uint64_t received_ = 0;
};

/// latchbus in other ways than the default one, which is `usual`.
std::vector<Entrant> variants_of(const Entrant& usual) {
  const auto scratch = std::make_shared<Scratch>();
  const auto variant = [&](const char* label, const char* name, bool exclusive, bool batched) {
    const auto connect = [=](Role role) -> std::unique_ptr<Link> {
      const Endpoint end{role, scratch->open_bus(name)};
      const latchbus::PublisherOptions options{.exclusive = exclusive, .backpressure = true};
      if (batched) return std::make_unique<BatchLink>(end, options);
      return make_link<TypedPort<kOneWayBytes>>(end, options);
    };
    return Entrant{label, name, usual.shape, usual.trial, connect};
  };
  return {variant("latchbus, exclusive", "exclusive", true, false),
          variant("latchbus, batches", "batched", false, true),
          variant("latchbus, exclusive batches", "exclusive_batched", true, true)};
}

Plot throughput_plot(const Field& field, const Timings& timings) {
  const Placement placement = plotted_placement(timings);
  Plot plot = start_plot("throughput", timings);
  plot.numbers.insert({{"bytes", kOneWayBytes}, {"batch", kBatchMessages}});
  const auto cost_ns = [&](const Entrant& entrant) {
    return timings.median_in(placement, timings.by_round(entrant.name, message_ns));
  };
  for (const Entrant* entrant : best_entrants(field.entrants, kOneWayBytes, cost_ns)) {
    plot.series.push_back({entrant->label, {{0, 1e3 / cost_ns(*entrant)}}});
  }
  return plot;
}

/// The field starts with latchbus.
Figures measure_throughput(Field field, std::chrono::seconds duration, bool plotted) {
  const std::vector<Entrant> variants = variants_of(field.entrants.front());
  field.entrants.insert(field.entrants.begin() + 1, variants.begin(), variants.end());
  std::vector<Case> cases;
  cases.reserve(field.entrants.size());
  for (const Entrant& entrant : field.entrants) {
    cases.push_back(one_way(entrant.name, entrant.connect, entrant.trial));
  }
  const Timings timings = run_rounds(cases, {.duration = duration, .warm_up_rounds = 2});

  Figures figures{.time_ns = median(timings.by_round(cases.front().name, message_ns)),
                  .named = {},
                  .remark = field.remark};
  figures.add_by_placement("floor_p50", timings.medians(kFloor), timings);
  for (const Case& each : cases) {
    const Samples rates = timings.by_round(each.name, messages_a_second);
    figures.add_by_placement(each.name + "_a_second", rates, timings);
    if (each.name == "iceoryx" || !timings.trials_by_case.contains("iceoryx")) continue;
    figures.add_by_placement(each.name + "_x_iceoryx",
                             ratios(rates, timings.by_round("iceoryx", messages_a_second)),
                             timings);
  }
  if (plotted) figures.plot = throughput_plot(field, timings);
  return figures;
}

}  // namespace

void add_throughput_rows(Rows& rows) {
  const Shapes shapes = {shape_of(kOneWayBytes)};
  rows.add("throughput/latchbus", [shapes] {
    Field field;
    field.add(latchbus_entrants, shapes, Traffic::one_way);
    field.add(iceoryx_entrants, shapes, Traffic::one_way);
    return measure_throughput(field, std::chrono::seconds(5), false);
  });
  rows.add("throughput/peers", [shapes] {
    return measure_throughput(whole_field(shapes, Traffic::one_way), std::chrono::seconds(8), true);
  });
}

}  // namespace bench
