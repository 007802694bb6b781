// Finds in ./store all that write_store.cpp put there, and carries on where it left off.
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "rover.hpp"

namespace rover {

/// The store has an earlier version.
struct Settings {
  int retries = 3;
  double speed = 1;
};
LATCHBUS_EVOLVES(Settings);

}  // namespace rover

using namespace latchbus;
using namespace rover;
using namespace std::chrono_literals;

namespace {

std::vector<Offset> consume(Durable durable) {
  std::vector<Offset> offsets;
  while (const std::optional<Message> message = durable.try_next()) {
    offsets.push_back(message->offset());
    CHECK(message->ack());
  }
  return offsets;
}

bool is_goal(const Value& value) {
  const Schema schema = value.schema().value();
  return value.text() == kGoal && schema.name == "rover.Goal" &&
         schema.encoding == goal_schema().encoding;
}

void read_config(Bus& bus) {
  const Value arm = bus.get("config/arm").value();
  CHECK(arm.as<Arm>().mode == Mode::moving && arm.as<Arm>().period == 20ms);
  CHECK(std::string(arm.view<Arm>().joints[1]) == "wrist" && arm.writer() == WriterId{});
  const std::vector<Field> fields = arm.schema().value().fields;
  CHECK(fields.at(0).enumerators == std::vector<Enumerator>{{"idle", 0}, {"moving", 3}});
  CHECK(fields.at(1).dimensions == std::vector<std::size_t>{2, 8} && fields.at(2).unit == "ms");

  const Value settings = bus.get("config/settings").value();
  CHECK(settings.as<Settings>().speed == 0.5 && settings.as<Settings>().retries == 3);
  CHECK(settings.schema().value().evolves);

  const Scan scan = bus.get("config/scan").value().as<Scan>();
  CHECK(scan.header().frame == 7 && scan.size() == 3 && scan.items()[2].y == 6);
  const Tensor<float> gains = bus.get("config/gains").value().as<Tensor<float>>();
  CHECK(gains.shape()[0] == 2 && gains.shape()[1] == 3 && gains(1, 2) == 5.5F);
  CHECK(bus.get("config/mask").value().view<Image>()(64, 1) == 255);
  CHECK(is_goal(bus.get("config/goal").value()));
  CHECK(code_of([&] { bus.put("config/goal", kGoal); }) == 3);

  CHECK(bus.persisted() == std::vector<std::string>{"config/#", "trip/#"});
  CHECK(bus.rules().size() == 2);
  for (const Rule& rule : bus.rules()) {
    CHECK(rule.pattern == "config/#" ? rule.options.history == 4U
                                     : rule.options.history == 2U && rule.options.ttl == 1h);
  }
}

void read_trips(Bus& bus) {
  const auto now = bus.get_many({"trip/from", "trip/to", "trip/legs", "trip/map", "trip/log"});
  CHECK(!now[0] && now[1].value().text() == "lab" && now[2].value().as<std::int64_t>() == 3);
  CHECK(now[3].value().text() == long_text(20'000) && now[4].value().text() == long_text(70'000));

  StreamReader reader = bus.stream("trips", {.create = false}).read();
  std::vector<Message> all;
  std::string keys;
  while (const std::optional<Message> message = reader.try_next()) {
    all.push_back(*message);
    CHECK(message->offset() == all.size());
    keys.append(message->key().substr(5)).append(message->ends_transaction() ? ";" : ",");
  }
  CHECK(keys == "from,to,legs;map;log,from,goal;legs;scan;");
  CHECK(all[0].text() == "dock" && all[0].time() == all[2].time());
  CHECK(all[3].text() == long_text(20'000) && all[4].text() == long_text(70'000));
  CHECK(all[5].kind() == Kind::erased && is_goal(all[6]) && all[7].seq() == 2);
  CHECK(all[8].view<Scan>().header().frame == 8 && all[8].writer() == WriterId{});
}

void read_durables(Bus& bus) {
  Stream trips = bus.stream("trips", {.create = false});
  Durable planner = trips.durable("planner", {.create = false});
  CHECK(planner.info().acknowledged == 1 && planner.info().options.ack_wait == 90s);
  CHECK(consume(std::move(planner)) == std::vector<Offset>{3, 4, 5, 6, 7, 8, 9});

  Durable mapper = trips.durable("mapper", {.create = false});
  const Message map = mapper.next(60s).value();
  CHECK(map.offset() == 4 && map.deliveries() == 3 && map.ack());

  CHECK(trips.durable("logger", {.create = false}).info().dead_letters == 1);
  StreamReader dead = bus.stream("trips.logger.dead", {.create = false}).read();
  const Message letter = dead.try_next().value();
  CHECK(letter.key() == "trip/log" && letter.text() == long_text(70'000));
  CHECK(letter.ends_transaction() && !dead.try_next());
}

}  // namespace

int main() {
  {
    Bus bus = Bus::open("rover", {.store_dir = "store"});
    CHECK(bus.check().ok());
    read_config(bus);
    read_trips(bus);
    read_durables(bus);

    Transaction change = bus.transaction();
    change.expect("trip/to", 1).put("trip/to", "home").put("trip/map", long_text(30'000));
    CHECK(change.put("config/settings", Settings{.retries = 5}).commit());
    bus.sync_own_writes();
    bus.backup("copy");
  }
  Bus::remove("rover");

  for (const char* const directory : {"store", "copy"}) {
    Bus bus = Bus::open(directory, {.store_dir = directory});
    CHECK(bus.get("trip/map").value().text() == long_text(30'000));
    CHECK(bus.get("config/settings").value().view<Settings>().retries == 5);
    CHECK(consume(bus.stream("trips").durable("planner")) == std::vector<Offset>{10, 11});
    CHECK(bus.check().ok());
  }
}
