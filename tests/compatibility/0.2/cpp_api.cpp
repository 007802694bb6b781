// A program written against what release 0.2 added to the C++ interface. It names every new option,
// in its order.
#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "rover.hpp"

namespace rover {

struct Gains {
  double p = 1;
  double i = 0.25;
};
LATCHBUS_EVOLVES(Gains);

enum class Baud { slow = 9600, fast = 115200 };
LATCHBUS_DESCRIBE_ENUM(Baud, slow, fast);

struct Vector2 {
  Vector2() {}
  Vector2(const Vector2& from) : at(from.at) {}
  std::array<double, 2> at{};
};

}  // namespace rover
LATCHBUS_PLAIN(rover::Vector2, double[2]);

using namespace latchbus;
using namespace rover;
using namespace std::chrono_literals;

namespace {

void keep_the_newest(Bus& bus) {
  Publisher<int> ticks = bus.publisher<int>("ticks");
  CHECK(ticks.subscriber_count() == 0);
  Subscriber slow = bus.subscribe("ticks", {.queue_depth = 4});
  CHECK(ticks.subscriber_count() == 1);
  for (int tick = 1; tick <= 100; ++tick) ticks.publish(tick);

  std::vector<Update> kept;
  const auto keep = [&](const UpdateView& update) {
    CHECK(update.key() == "ticks" && update.view<int>() == 97 + std::ssize(kept));
    CHECK(update.writer() == bus.writer_id() && update.hash() == hash_of(update.bytes()));
    kept.push_back(update.to_update());
  };
  CHECK(slow.poll(keep, 1) == 1 && slow.poll(keep) == 3 && slow.poll(keep) == 0);
  CHECK(kept[0].kind() == Kind::created && kept[0].missed() == 96 && slow.missed() == 96);
  CHECK(kept[3].kind() == Kind::updated && kept[3].missed() == 0 && kept[3].as<int>() == 100);
}

void change_several_keys(Bus& bus) {
  Subscriber mirror = bus.subscribe("account/#");
  Transaction change = bus.transaction();
  change.expect("account/cash", 0).put("account/cash", 90).put("account/note", "bought");
  CHECK(change.size() == 2 && !bus.get("account/cash") && change.commit());
  CHECK(!mirror.try_next().value().ends_transaction());
  CHECK(mirror.try_next().value().ends_transaction());
  const Seq cash = change.seq("account/cash");

  CHECK(!change.expect("account/cash", cash + 1).erase("account/note").commit());
  change.erase("account/note").put("account/cash", "another type");
  CHECK(code_of([&] { change.commit(); }) == 3 && change.size() == 2 && !mirror.try_next());
  change.clear();
  const auto now = bus.get_many({"account/cash", "absent", "account/note"});
  CHECK(now[0].value().seq() == cash && !now[1] && now[2].value().time() == now[0]->time());
  CHECK(bus.add("account/cash", -10) == 80 && bus.add("count") == 1);
  CHECK(code_of([&] { bus.add("account/cash", std::int64_t{1} << 40); }) == 7);

  auto in = bus.group_reader<Point, int>("arm/tip", "arm/load");
  auto out = bus.group_publisher<Point, int>("arm/tip", "arm/load", {.exclusive = true});
  CHECK(!in.read());
  const Seq first = out.publish({1, 2}, 3);
  CHECK(*out.try_publish({4, 5}, 6) == first + 1);
  const auto [tip, load] = in.read().value();
  CHECK(tip.value.y == 5 && tip.seq == first + 1 && load.value == 6);
}

void send_arrays(Bus& bus) {
  Subscriber dense = bus.subscribe("lidar/+", {.where = "count > 2 and sensor == 'front'"});
  Publisher<Scan> lidar = bus.publisher<Scan>("lidar/{sensor}");
  lidar.publish({1, "front"}, std::array<Point, 2>{});
  auto loan = lidar.loan(1000);
  loan.header() = {2, "front"};
  for (Point& point : loan.items()) point = {1, 2};
  loan.shrink(500);
  lidar.publish(std::move(loan));
  const Update update = dense.try_next().value();
  CHECK(update.key() == "lidar/front" && update.view<Scan>().header().frame == 2);
  CHECK(bus.reader<Scan>("lidar/front").read().value().value.items()[499].y == 2);
  const Schema type = array_schema(schema_of<Point>(), schema_of<ScanHeader>());
  CHECK(same_type(type, update.schema().value()) && array_parts(type, update.bytes()).count == 500);

  Publisher<Tensor<>> camera = bus.publisher<Tensor<>>("camera");
  auto frame = camera.loan<std::uint8_t>({48, 64, 3});
  frame(47, 63, 2) = 255;
  camera.publish(std::move(frame));
  const Value image = bus.get("camera").value();
  CHECK(image.view<Tensor<>>().dtype() == DType::uint8 && image.view<Image>().shape()[1] == 64);
  CHECK(image.view<Image>().elements().back() == 255 && fits(tensor_schema(), image.bytes()));
  CHECK(code_of([&] { (void)image.view<Tensor<float>>(); }) == 3);
}

void use_types(Bus& bus) {
  const Field p{"p", FieldKind::floating, 0, 4, 1, {}};
  const Schema earlier{"rover::Gains", FieldKind::structure, 0, 4, 1, {p}};
  const std::array<float, 1> half = {0.5F};
  bus.put_as("gains", earlier, std::as_bytes(std::span(half)));
  const Gains gains = bus.reader<Gains>("gains").read().value().value;
  CHECK(gains.p == 0.5 && gains.i == 0.25 && can_share_key(earlier, schema_of<Gains>()));
  CHECK(code_of([&] { (void)bus.get("gains").value().view<Gains>(); }) == 3);

  // A float cannot hold a tenth exactly.
  const std::array<Gains, 1> fine = {{{.p = 0.1}}};
  std::array<std::byte, 4> narrow{};
  const Conversion back(schema_of<Gains>(), earlier);
  CHECK(code_of([&] { back.apply(std::as_bytes(std::span(fine)), narrow); }) == 3);

  bus.put("plain", std::as_bytes(std::span(half)));
  const Value plain = bus.get("plain").value();
  CHECK(code_of([&] { (void)plain.as<float>(); }) == 3 && plain.as_unchecked<float>() == 0.5F);
  CHECK(schema_of<Baud>().enumerators.size() == 2 && schema_of<Vector2>().count == 2);
  CHECK(KeyTemplate("a/{path...}").fill([](std::size_t) { return "b/c"; }) == "a/b/c");
}

void call_a_service(Bus& bus) {
  Client<Point, int> client = bus.client<Point, int>("plan", {.max_calls = 4, .spin = 0s});
  CHECK(code_of([&] { client.call({0, 0}, 1ms); }) == 18);
  std::optional<Server<Point, int>> server = bus.server<Point, int>("plan", {.spin = 0s});
  CHECK(!server->try_next() && client.server_count() == 1);
  CHECK(bus.services().at(0).request_type == "rover::Point");
  CHECK(code_of([&] { (void)bus.client("plan"); }) == 3);

  Call<int> call = client.send({1, 2});
  Request<Point, int> request = server->next(60s).value();
  CHECK(request.value().y == 2 && request.progress("half") && !call.try_get());
  CHECK(call.next_progress(60s).value().text() == "half" && !request.cancelled());
  CHECK(!call.cancel() && request.cancelled() && request.reply(3) && call.get(60s) == 3);

  call = client.send({});
  CHECK(server->next(60s).value().fail("no path") && code_of([&] { call.get(60s); }) == 20);
  call = client.send({});
  CHECK(call.cancel() && code_of([&] { call.get(60s); }) == 21 && !server->try_next());
  call = client.try_send({}).value();
  server.reset();
  CHECK(code_of([&] { call.get(60s); }) == 19);
}

void watch_a_driver(Bus& bus) {
  NodeWatch nodes = bus.watch_nodes();
  CHECK(nodes.next(60s).value().node.id == bus.writer_id() && bus.node() == "supervisor");
  Subscriber alarms =
      bus.subscribe("imu", {.report_unmatched = false, .deadline = 0s, .report_writer_lost = true});
  {
    Bus driver = Bus::open("program", {.node = "imu"});
    CHECK(bus.wait_for_node("imu", 60s).value().id == driver.writer_id());
    CHECK(nodes.next(60s).value().change == NodeChange::arrived && bus.nodes().size() == 2);
    Publisher<> imu = driver.publisher("imu");
    imu.publish("level");
    CHECK(bus.stats().publishers.at(0).node == "imu");
  }
  CHECK(bus.wait_for_node_exit("imu", 60s) && nodes.next(60s).value().change == NodeChange::closed);
  CHECK(alarms.next(60s).value().text() == "level");
  CHECK(alarms.next(60s).value().kind() == Kind::writer_lost);

  Subscriber late = bus.subscribe("imu", {.kinds = Kind::stale, .deadline = 1ms});
  const Update stale = late.next(60s).value();
  CHECK(stale.kind() == Kind::stale && stale.size() == 0);
  CHECK(stale.seq() == bus.last_write("imu").value().seq);
}

void run_one_loop(Bus& bus) {
  Subscriber jobs = bus.subscribe("job");
  Durable worker = bus.stream("jobs", {.pattern = "job"}).durable("worker");
  Server<> server = bus.server("echo");
  Client<> client = bus.client("echo");
  NodeWatch nodes = bus.watch_nodes();
  const int replies = client.fd();
  Call<> call = client.send("ping");

  Executor loop({.spin = 0s});
  std::set<std::string> heard;
  const auto hear = [&](const std::string& what) {
    if (heard.insert(what).second && heard.size() == 5) loop.stop();
  };
  loop.after(1ms, [&] { bus.put("job", "dig"); });
  loop.on(jobs, [&](const UpdateView& update) { hear("saw " + update.text()); });
  loop.on(worker, [&](Message& message) { hear(message.ack() ? "did " + message.text() : ""); });
  loop.on(server, [](Request<>& request) { request.reply(request.value().bytes()); });
  loop.on(replies, [&] {
    client.clear_fd();
    if (const std::optional<Value> reply = call.try_get()) hear(reply->text());
  });
  loop.on(nodes, [&](const NodeEvent& event) { hear(event.node.name); });
  const SourceId timer = loop.every(1ms, [&](std::uint64_t periods) {
    CHECK(periods >= 1);
    hear("tick");
  });
  CHECK(loop.run_for(60s) >= 7 && loop.remove(timer) && !loop.remove(timer));
  CHECK(heard == std::set<std::string>{"did dig", "ping", "saw dig", "supervisor", "tick"});
}

void give_room_back(Bus& bus) {
  constexpr std::size_t kBurst = 8 << 20;
  Publisher<> burst = bus.publisher("burst", {.exclusive = true});
  burst.publish(burst.loan(kBurst));
  CHECK(footprint_of(5, kBurst) >= kBurst && bus.available_bytes() <= (64 << 20) - kBurst);
  CHECK(burst.erase() && bus.trim() > 0 && bus.get("count").value().as<std::int64_t>() == 1);
}

}  // namespace

int main() {
  Bus bus = Bus::open("program", {.capacity_bytes = 64 << 20,
                                  .store_dir = "own-store",
                                  .wake_interval = 1ms,
                                  .node = "supervisor"});
  keep_the_newest(bus);
  change_several_keys(bus);
  send_arrays(bus);
  use_types(bus);
  call_a_service(bus);
  watch_a_driver(bus);
  run_one_loop(bus);
  give_room_back(bus);
  CHECK(bus.check().ok() && bus.stats().store_remembered && Bus::remove("program"));
}
