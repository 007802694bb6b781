// Writes ./store. Release 0.1, built by g++ 12, ran it to make store.tar.gz.
#include <array>

#include "robot.hpp"

int main() {
  {
    latchbus::Bus bus = latchbus::Bus::open("writer", {.store_dir = "store"});
    bus.persist("keys/#");
    robot::publish_all(bus, 6);
    // No stored key has this type, so only the stream's own files name it.
    using Logged = std::array<robot::State, 1>;
    const latchbus::Stream log = bus.stream("log", {.pattern = "log", .segment_bytes = 64 << 10});
    bus.publisher<Logged>("log").publish({robot::state(7)});
    bus.sync();
  }
  latchbus::Bus::remove("writer");
}
