// The controller: a PID loop at 1 kHz. It has no shutdown code and no recovery code, beyond
// starting from the last command on the bus.
#include <algorithm>

#include "roles.hpp"
#include "ticker.hpp"

namespace demo {
namespace {

constexpr double kProportionalGain = 90;
constexpr double kIntegralGain = 160;
constexpr double kDerivativeGain = 18;
constexpr double kMaxThrustNewtons = 30;

Command next_command(Command command, const Target& target, const State& state) {
  const double error = target.height_metres - state.height_metres;
  const double wanted = kProportionalGain * error + command.trim_newtons -
                        kDerivativeGain * state.climb_metres_per_second;
  command.thrust_newtons = std::clamp(wanted, 0.0, kMaxThrustNewtons);
  // Far from the target the error says nothing about the weight, and would only wind the trim up.
  command.trim_newtons +=
      kIntegralGain * std::clamp(error, -0.05, 0.05) * Seconds(kControlPeriod).count();
  ++command.cycle;
  return command;
}

}  // namespace

void run_controller(latchbus::Bus& bus) {
  auto targets = bus.reader<Target>(kTargetKey);
  auto states = bus.reader<State>(kStateKey);
  // No second controller can write this key while this one lives. A dead one's claim lapses.
  auto commands = bus.publisher<Command>(kCommandKey, {.exclusive = true});

  // A value outlives its writer, so a predecessor's last command is still there.
  const std::optional<latchbus::Value> last = bus.get(kCommandKey);
  Command command = last ? last->as<Command>() : Command{};

  for (Ticker ticker(kControlPeriod); const auto target = targets.read(); ticker.wait()) {
    if (const auto state = states.read()) {
      command = next_command(command, target->value, state->value);
      commands.publish(command);
    }
  }
}

}  // namespace demo
