// The camera: 30 frames a second, each drawn straight into the bus's memory and never copied.
#include <utility>

#include "roles.hpp"
#include "ticker.hpp"

namespace demo {

void run_camera(latchbus::Bus& bus) {
  auto target = bus.reader<Target>(kTargetKey);
  auto frames = bus.publisher<Frame>(kFrameKey, {.exclusive = true});

  std::uint32_t number = 0;
  for (Ticker ticker(latchbus::Duration(1s) / 30); target.read(); ticker.wait()) {
    latchbus::TypedLoan<Frame> frame = frames.loan();
    frame->pixels.fill(++number);
    frames.publish(std::move(frame));
  }
}

}  // namespace demo
