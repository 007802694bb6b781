// Reads what write_store.cpp stored with the same source, rebuilt, and publishes to its keys again.
#include "../0.1/shop.hpp"
#include "robot.hpp"

using namespace latchbus;
using namespace robot;

namespace {

void read_all(const Bus& bus, std::int32_t number) {
  CHECK(bus.get("keys/pose")->as<Pose>().theta == number);
  CHECK(bus.get("keys/state")->as<State>().grid[1][2] == number);
  CHECK(bus.reader<State>("keys/state").read()->value.timeout.count() == 250);
  CHECK(bus.get("keys/vec")->as<Vec<float>>().y == static_cast<float>(number));
  CHECK(bus.reader<Move>("keys/move").read()->value.id == number);
  CHECK(bus.get("keys/count")->as<long long>() == number);
  CHECK(bus.get("keys/delay")->as<std::chrono::seconds>().count() == number);
  CHECK(bus.get("keys/mode")->as<Mode>() == Mode::moving);
  CHECK(shop::code_of([&] { return bus.get("keys/move")->as<robot::Request<Mode::idle>>(); }) == 3);
}

}  // namespace

int main() {
  std::optional<Message> logged;
  {
    Bus bus = Bus::open("robot", {.store_dir = "store"});
    read_all(bus, 6);
    logged = bus.stream("log").read().try_next();
    publish_all(bus, 8);
    read_all(bus, 8);
    CHECK(bus.get("keys/state")->seq() == 2 && bus.check().ok());
  }
  Bus::remove("robot");
  CHECK(logged->as<std::array<State, 1>>()[0].grid[1][2] == 7);

  const Bus bus = Bus::open("robot", {.store_dir = "store"});
  read_all(bus, 8);
  CHECK(bus.schema(*bus.get("keys/state")) == schema_of<State>());
}
