// Structs as values, and loans, which move a large value with no copy at either end.
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <iostream>
#include <string>
#include <string_view>

#include <latchbus/latchbus.hpp>

using namespace latchbus;

/// The bus records its fields, so the command line, filters and Python know them by name.
struct Pose {
  double x, y, theta;
};

struct Image {
  std::array<std::uint8_t, std::size_t{640} * 480> pixels;
};

int main() {
  Bus bus = Bus::open("typed-values-" + std::to_string(getpid()));

  // A small struct is copied in and out. A reader takes no lock, and may come before its key.
  Reader<Pose> reader = bus.reader<Pose>("arm/pose");
  Publisher<Pose> pose = bus.publisher<Pose>("arm/pose");
  pose.publish({.x = 1, .y = 2, .theta = 0.5});
  if (const std::optional<Sample<Pose>> now = reader.read()) {
    std::cout << "pose #" << now->seq << ": x " << now->value.x << ", y " << now->value.y << '\n';
  }

  // The key remembers its type.
  try {
    bus.publisher<Image>("arm/pose");
  } catch (const Error& error) {
    std::cout << "an image on arm/pose: " << to_string(error.code()) << '\n';
  }

  // A large one is written in the bus's own memory, and read where it lies.
  Publisher<Image> camera = bus.publisher<Image>("camera/front");
  TypedLoan<Image> draft = camera.loan();
  draft->pixels.fill(7);
  camera.publish(std::move(draft));
  const Value frame = bus.get("camera/front").value();
  std::cout << "image of " << frame.size() << " bytes, last pixel "
            << int{frame.view<Image>().pixels.back()} << '\n';

  // When the length is known only afterwards, borrow enough and give back the rest.
  Publisher<> log = bus.publisher("arm/log");
  Loan line = log.loan(4096);
  const std::string_view text = "homing done";
  std::memcpy(line.bytes().data(), text.data(), text.size());
  line.shrink(text.size());
  log.publish(std::move(line));
  std::cout << "log: " << bus.get("arm/log").value().text() << '\n';

  Bus::remove(bus.name());
}
