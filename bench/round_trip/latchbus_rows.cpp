// latchbus through its public interface, with default options unless a row says otherwise.
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include <latchbus/latchbus.hpp>

#include "round_trip/link.hpp"
#include "round_trip/measure.hpp"
#include "round_trip/payload.hpp"
#include "round_trip/rows.hpp"
#include "support/rows.hpp"
#include "support/scratch.hpp"

namespace bench {
namespace {

enum class Waiting : std::uint8_t { polled, sleeping };

/// A pattern subscriber to what the other process publishes.
template <Waiting Style>
class Inbox {
 public:
  Inbox(const latchbus::Bus& bus, Role role)
      : subscriber_(bus.subscribe(std::string(name_of(opposite(role))) + "/#", options())) {}

  void receive(std::uint64_t number, const auto& check_contents) {
    for (;;) {
      const std::optional<latchbus::Update> update =
          Style == Waiting::polled ? subscriber_.try_next() : subscriber_.next();
      if (!update) continue;
      require(update->seq() == number && update->missed() == 0, "an update was missed");
      check_contents(*update);
      return;
    }
  }

 private:
  static latchbus::SubscriberOptions options() {
    if (Style == Waiting::polled) return {};
    return {.spin = latchbus::Duration::zero()};
  }

  latchbus::Subscriber subscriber_;
};

std::string key_of(Role role) { return std::string(name_of(role)) + "/message"; }

template <std::size_t Bytes>
struct Message {
  std::array<std::uint64_t, Bytes / sizeof(std::uint64_t)> words;
};

template <std::size_t Bytes, Waiting Style = Waiting::polled>
class TypedPort {
 public:
  TypedPort(Role role, latchbus::Bus bus, const latchbus::PublisherOptions& options = {})
      : publisher_(bus.publisher<Message<Bytes>>(key_of(role), options)), inbox_(bus, role) {}

  void send(std::uint64_t number) {
    Message<Bytes> message{};
    write_payload<Bytes>(&message, number);
    publisher_.publish(message);
  }

  void receive(std::uint64_t number) {
    inbox_.receive(number, [number](const latchbus::Update& update) {
      check_payload<Bytes>(&update.view<Message<Bytes>>(), number);
    });
  }

 private:
  latchbus::Publisher<Message<Bytes>> publisher_;
  Inbox<Style> inbox_;
};

template <std::size_t Bytes, std::size_t TouchedBytes>
class LoanPort {
 public:
  LoanPort(Role role, latchbus::Bus bus)
      : publisher_(bus.publisher(key_of(role))), inbox_(bus, role) {}

  void send(std::uint64_t number) {
    latchbus::Loan loan = publisher_.loan(Bytes);
    write_payload<TouchedBytes>(loan.bytes().data(), number);
    publisher_.publish(std::move(loan));
  }

  void receive(std::uint64_t number) {
    inbox_.receive(number, [number](const latchbus::Update& update) {
      require(update.size() == Bytes, "a loan arrived with the wrong size");
      check_payload<TouchedBytes>(update.bytes().data(), number);
    });
  }

 private:
  latchbus::Publisher<> publisher_;
  Inbox<Waiting::polled> inbox_;
};

/// Each subject has a bus of its own.
template <Port Transport>
Subject subject_in(const Scratch& scratch, const std::string& prefix = "") {
  const auto connect = [&scratch, prefix](Role role) {
    return make_link<Transport>(role, scratch.open_bus(prefix + "bus"));
  };
  return {.connect = connect, .prefix = prefix};
}

template <Port Transport>
void add_round_trip(Rows& rows, const std::string& name, Schedule schedule) {
  rows.add("round_trip/latchbus/" + name, [schedule] {
    const Scratch scratch;
    return measure_round_trips({subject_in<Transport>(scratch)}, schedule);
  });
}

Figures measure_loans() {
  const Scratch scratch;
  return measure_round_trips({subject_in<LoanPort<4 * kKiB, 8>>(scratch, "4KiB_"),
                              subject_in<LoanPort<4 * kMiB, 8>>(scratch, "4MiB_")},
                             kPolledSchedule);
}

Figures measure_one_way() {
  const Scratch scratch;
  const auto connect = [&scratch](Role role) {
    // Back-pressure is what makes sure that nothing is missed.
    return make_link<Burst<TypedPort<32>>>(role, scratch.open_bus(),
                                           latchbus::PublisherOptions{.backpressure = true});
  };
  return measure_throughput({.connect = connect}, 150);
}

}  // namespace

void add_latchbus_round_trips(Rows& rows) {
  add_round_trip<TypedPort<32>>(rows, "32B", kPolledSchedule);
  add_round_trip<TypedPort<64>>(rows, "64B", kPolledSchedule);
  add_round_trip<TypedPort<256>>(rows, "256B", kPolledSchedule);
  rows.add("round_trip/latchbus/loans", measure_loans);
  add_round_trip<LoanPort<4 * kKiB, 4 * kKiB>>(rows, "filled_4KiB", kPolledSchedule);
  add_round_trip<LoanPort<4 * kMiB, 4 * kMiB>>(rows, "filled_4MiB", kBulkSchedule);
  add_round_trip<TypedPort<32, Waiting::sleeping>>(rows, "sleeping", kSleepingSchedule);
  rows.add("throughput/latchbus/32B", measure_one_way);
}

}  // namespace bench
