// The plant: a simulated drone, which moves only up and down.
#include "roles.hpp"
#include "ticker.hpp"

namespace demo {
namespace {

constexpr double kMassKilograms = 1.0;
constexpr double kGravity = 9.81;

/// The motors follow the last command, but stop if its writer has died.
double thrust_newtons(latchbus::Reader<Command>& commands) {
  const auto command = commands.read();
  if (!command) return 0;
  // Asking after the writer costs a system call, so ask only once its command is overdue.
  if (command->age() > 3 * kControlPeriod && !commands.writer_alive()) return 0;
  return command->value.thrust_newtons;
}

State advance(State state, double thrust_newtons) {
  const double step = Seconds(kControlPeriod).count();
  state.climb_metres_per_second += (thrust_newtons / kMassKilograms - kGravity) * step;
  state.height_metres += state.climb_metres_per_second * step;
  return state.height_metres > 0 ? state : State{};  // The ground stops it.
}

}  // namespace

void run_plant(latchbus::Bus& bus) {
  auto target = bus.reader<Target>(kTargetKey);
  auto commands = bus.reader<Command>(kCommandKey);
  auto states = bus.publisher<State>(kStateKey, {.exclusive = true});

  State state{};
  for (Ticker ticker(kControlPeriod); target.read(); ticker.wait()) {
    state = advance(state, thrust_newtons(commands));
    states.publish(state);
  }
}

}  // namespace demo
