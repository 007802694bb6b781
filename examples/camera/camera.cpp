// Draws frames straight into the bus, 30 a second, until Ctrl-C. viewer.py sees them in NumPy.
#include <chrono>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <thread>

#include <latchbus/latchbus.hpp>

constexpr std::size_t kHeight = 480;
constexpr std::size_t kWidth = 640;

/// The bus records the names and dimensions, so Python needs no description.
struct Frame {
  std::uint64_t number;
  std::uint8_t pixels[kHeight][kWidth][3];
};

namespace {

volatile std::sig_atomic_t stopping = 0;

/// A red square of 21 pixels, which crosses a grey field.
void draw(Frame& frame, std::uint64_t number) {
  frame.number = number;
  std::memset(frame.pixels, 32, sizeof(frame.pixels));
  const std::size_t x = 20 + number * 4 % 600;
  const std::size_t y = 20 + number * 3 % 440;
  for (std::size_t row = y - 10; row <= y + 10; ++row) {
    for (std::size_t column = x - 10; column <= x + 10; ++column)
      frame.pixels[row][column][0] = 255;
  }
}

}  // namespace

int main() {
  std::signal(SIGINT, [](int) { stopping = 1; });
  latchbus::Bus bus = latchbus::Bus::open("camera-example");
  latchbus::Publisher<Frame> camera = bus.publisher<Frame>("camera/front");
  for (std::uint64_t number = 0; stopping == 0; ++number) {
    latchbus::TypedLoan<Frame> frame = camera.loan();
    draw(*frame, number);
    camera.publish(std::move(frame));
    std::this_thread::sleep_for(std::chrono::milliseconds(33));
  }
  latchbus::Bus::remove(bus.name());
}
