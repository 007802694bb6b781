// Writes ./store. Release 0.2 ran it to make store.tar.gz.
#include <array>
#include <chrono>
#include <cstdint>
#include <numeric>

#include "rover.hpp"

namespace rover {

/// The programs that read it have a later version.
struct Settings {
  float speed;
  std::int16_t dropped;
};
LATCHBUS_EVOLVES(Settings);

}  // namespace rover

using namespace latchbus;
using namespace rover;
using namespace std::chrono_literals;

namespace {

constexpr std::array<Point, 3> kPoints = {{{1, 2}, {3, 4}, {5, 6}}};

/// A value of each kind of type.
void write_config(Bus& bus) {
  bus.configure("config/#", {.history = 4});
  bus.configure("seen/+", {.history = 2, .ttl = 1h});

  bus.persist("config/#");
  bus.publisher<Arm>("config/arm").publish({Mode::moving, {"elbow", "wrist"}, 20ms});
  bus.publisher<Settings>("config/settings").publish({0.5F, 9});
  bus.publisher<Scan>("config/scan").publish({7, "front"}, kPoints);
  bus.put_as("config/goal", goal_schema(), bytes_of(kGoal));
  bus.put("config/json", R"({"id":"007","price":51.25})");
  bus.put("config/note", "=1+1");
  bus.put("config/raw", "\xff\xfe");

  Publisher<Tensor<float>> gains = bus.publisher<Tensor<float>>("config/gains");
  auto matrix = gains.loan({2, 3});
  std::iota(matrix.elements().begin(), matrix.elements().end(), 0.5F);
  gains.publish(std::move(matrix));

  // Over 4 KiB, so that an export has it in base64.
  Publisher<Image> masks = bus.publisher<Image>("config/mask");
  auto mask = masks.loan({65, 64});
  std::ranges::fill(mask.elements(), 0);
  mask(64, 1) = 255;
  masks.publish(std::move(mask));
}

/// Transactions and large values, among the stored keys and in a stream.
void write_trips(Bus& bus) {
  Stream trips = bus.stream("trips", {.pattern = "trip/#", .segment_bytes = 64 << 10});
  // A new pattern compacts the log, so what follows is in another form than what came before.
  bus.persist("trip/#", Sync::always);

  Transaction change = bus.transaction();
  change.put("trip/from", "dock").put("trip/to", "lab").put("trip/legs", std::int64_t{1});
  CHECK(change.commit());                  // Offsets 1 to 3.
  bus.put("trip/map", long_text(20'000));  // Offset 4. A value of over 16 KiB has an extent.
  change.put("trip/log", long_text(70'000)).erase("trip/from");
  change.put_as("trip/goal", goal_schema(), bytes_of(kGoal));
  CHECK(change.commit());               // Offsets 5 to 7, which are larger than a segment.
  CHECK(bus.add("trip/legs", 2) == 3);  // Offset 8.
  bus.publisher<Scan>("trip/scan").publish({8, "rear"}, kPoints);  // Offset 9.

  // It stops inside a transaction: 1 is settled, 2 is delayed, and the rest are untouched.
  Durable planner = trips.durable("planner", {.ack_wait = 90s, .max_pending = 100});
  CHECK(planner.try_next().value().ack());
  CHECK(planner.try_next().value().nack(std::chrono::years(100)));

  // It takes only 4, which has failed twice and is backing off.
  Durable mapper = trips.durable("mapper", {.pattern = "trip/map", .max_pending = 100});
  CHECK(mapper.next(60s).value().nack());
  CHECK(mapper.next(60s).value().nack());

  // It takes only 5, which is a large dead letter from inside a transaction.
  Durable logger =
      trips.durable("logger", {.pattern = "trip/log", .max_deliveries = 1, .max_pending = 100});
  CHECK(logger.try_next().value().nack());
  CHECK(!logger.try_next());
}

}  // namespace

int main() {
  {
    Bus bus = Bus::open("writer", {.store_dir = "store"});
    write_config(bus);
    write_trips(bus);
    bus.sync();
  }
  Bus::remove("writer");
}
