// Draws frames straight into the bus, 30 a second, until Ctrl-C. viewer.py sees them in NumPy.
#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <thread>

#include <latchbus/latchbus.hpp>

constexpr std::size_t kHeight = 480;
constexpr std::size_t kWidth = 640;

/// Each frame carries its element type and shape, so Python needs no description.
using Frame = latchbus::Tensor<std::uint8_t>;

namespace {

volatile std::sig_atomic_t stopping = 0;

/// A red square of 21 pixels, which crosses a grey field.
void draw(latchbus::TensorLoan<std::uint8_t>& frame, std::uint64_t number) {
  std::ranges::fill(frame.elements(), 32);
  const std::size_t x = 20 + number * 4 % 600;
  const std::size_t y = 20 + number * 3 % 440;
  for (std::size_t row = y - 10; row <= y + 10; ++row) {
    for (std::size_t column = x - 10; column <= x + 10; ++column) frame(row, column, 0) = 255;
  }
}

}  // namespace

int main() {
  std::signal(SIGINT, [](int) { stopping = 1; });
  latchbus::Bus bus = latchbus::Bus::open("camera-example");
  latchbus::Publisher<Frame> camera = bus.publisher<Frame>("camera/front");
  for (latchbus::Seq last = 0; stopping == 0;) {
    latchbus::TensorLoan<std::uint8_t> frame = camera.loan({kHeight, kWidth, 3});
    draw(frame, last + 1);
    last = camera.publish(std::move(frame));
    std::this_thread::sleep_for(std::chrono::milliseconds(33));
  }
  latchbus::Bus::remove(bus.name());
}
