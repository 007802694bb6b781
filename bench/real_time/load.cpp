#include "real_time/load.hpp"

#include <chrono>
#include <csignal>
#include <optional>
#include <random>
#include <thread>
#include <utility>
#include <vector>

#include <latchbus/latchbus.hpp>

#include "bench_timing/shared.hpp"
#include "keys/population.hpp"

namespace bench {
namespace {

constexpr std::size_t kFrameBytes = 64 * kKiB;
constexpr std::size_t kPassingKeys = 1000;

void flood(latchbus::Bus bus, LoadCounts& counts) {
  std::vector<latchbus::Publisher<Signal>> sensors;
  while (sensors.size() < kSensors)
    sensors.push_back(bus.publisher<Signal>(sensor_key(sensors.size())));
  latchbus::Publisher<> camera = bus.publisher("camera/frame");
  std::uint64_t number = 0;
  for (std::size_t pass = 0; !counts.ending; ++pass) {
    for (std::size_t publish = 0; publish < 64 * kSensors; ++publish) {
      sensors[publish % kSensors].publish(Signal::of(++number));
    }
    latchbus::Loan frame = camera.loan(kFrameBytes);
    write_payload(frame.bytes().data(), kFrameBytes, number);
    camera.publish(std::move(frame));
    bus.put(Key(pass).name(), "here");
    if (pass >= kPassingKeys) bus.erase(Key(pass - kPassingKeys).name());
    counts.flooded = number;
  }
}

[[noreturn]] void write_until_killed(latchbus::Bus bus, LoadCounts& counts) {
  latchbus::Publisher<Signal> sensor = bus.publisher<Signal>(sensor_key(0));
  ++counts.victims;
  for (std::uint64_t number = 0;; ++number) sensor.publish(Signal::of(number));
}

[[noreturn]] void listen_until_killed(const latchbus::Bus& bus, LoadCounts& counts) {
  latchbus::Subscriber commands = bus.subscribe("arm/#");
  ++counts.victims;
  for (;;) {
    const latchbus::Update update = commands.next().value();
    update.view<Signal>().check(update.seq());
  }
}

void start_and_kill(const Scratch& scratch, LoadCounts& counts) {
  std::mt19937_64 random = make_random();
  std::uniform_int_distribution<int> lifetime_us(5000, 40'000);
  while (!counts.ending) {
    Child writer([&] { write_until_killed(scratch.open_bus(), counts); });
    Child listener([&] { listen_until_killed(scratch.open_bus(), counts); });
    std::this_thread::sleep_for(std::chrono::microseconds(lifetime_us(random)));
    for (Child* victim : {&writer, &listener}) {
      if (victim->has_ended()) {
        victim->join();
      } else {
        ::kill(victim->pid(), SIGKILL);
      }
    }
  }
}

void witness(const latchbus::Bus& bus, LoadCounts& counts) {
  latchbus::Subscriber commands = bus.subscribe(kCommandKey);
  for (;;) {
    const bool was_ending = counts.ending;
    const std::optional<latchbus::Update> update = commands.next(std::chrono::milliseconds(100));
    if (!update && was_ending) return;
    if (!update) continue;
    const std::uint64_t last = counts.last_command_seen.exchange(update->seq());
    require(last == 0 || update->seq() == last + 1, "a command was missed");
    update->view<Signal>().check(update->seq());
  }
}

}  // namespace

Load::Load(const Scratch& scratch)
    : counts_(make_shared_with_children<LoadCounts>()),
      flooder_([&] { flood(scratch.open_bus(), *counts_); }),
      killer_([&] { start_and_kill(scratch, *counts_); }),
      witness_([&] { witness(scratch.open_bus(), *counts_); }) {}

const LoadCounts& Load::finish() {
  counts_->ending = true;
  for (Child* child : {&flooder_, &killer_, &witness_}) child->join();
  return *counts_;
}

}  // namespace bench
