// A program written against release 0.1's C++ interface. It names every option, in its order.
#include <poll.h>

#include <array>
#include <chrono>
#include <span>
#include <string>
#include <vector>

#include "shop.hpp"

using namespace latchbus;
using namespace shop;
using namespace std::chrono_literals;

namespace {

std::span<const std::byte> bytes_of(std::string_view text) {
  return std::as_bytes(std::span(text));
}

void use_as_a_map(Bus& bus) {
  CHECK(bus.put("mode", "auto") == 1 && !bus.get("absent"));
  const Value mode = bus.get("mode").value();
  CHECK(mode.key() == "mode" && mode.text() == "auto" && mode.size() == 4 && mode.seq() == 1);
  CHECK(mode.hash() == hash_of(mode.bytes()) && mode.time() <= Clock::now() && mode.age() >= 0s);
  CHECK(bus.alive(mode.writer()) && mode.type_tag() == 0 && !bus.schema(mode));
  CHECK(!bus.put_if("mode", "manual", 0) && bus.put_if("mode", "manual", 1) == 2U);
  CHECK(!bus.erase_if("mode", 1) && bus.erase("mode") && !bus.erase("mode"));
  CHECK(matches("a/#", "a") && code_of([] { validate_key("a/#"); }) == 1);
  CHECK(code_of([] { validate_pattern("a/#/b"); }) == 1 && to_string(Errc::busy) == "busy");
}

void publish_and_read(Bus& bus) {
  Publisher<Order> publisher = bus.publisher<Order>("order", {.exclusive = true,
                                                              .backpressure = true,
                                                              .backpressure_timeout = 1s,
                                                              .eager_hash = true,
                                                              .skip_unchanged = true,
                                                              .defer_wakes = true});
  Reader<Order> reader = bus.reader<Order>("order");
  CHECK(!reader.read() && publisher.key() == reader.key());
  const Seq first = publisher.publish(order(1));
  const Result<Seq> same = publisher.try_publish(order(1));
  CHECK(same && *same == first && code_of([&] { bus.erase("order"); }) == 4);
  TypedLoan<Order> draft = publisher.loan();
  *draft = order(2);
  publisher.publish(std::move(draft));
  const std::optional<Sample<Order>> sample = reader.read();
  CHECK(sample->value.id == 2 && sample->seq == first + 1 && reader.writer_alive());
  CHECK(bus.get("order")->view<Order>().urgent);

  Publisher<> camera = bus.publisher("camera");
  Loan frame = camera.try_loan(4096).value();
  frame.bytes()[0] = std::byte{7};
  frame.shrink(1000);
  camera.publish(std::move(frame));
  CHECK(bus.reader("camera").read()->bytes()[0] == std::byte{7});
  CHECK(camera.try_loan(kMaxValueBytes + 1).error() == Errc::too_large);

  const std::array<Order, 3> batch = {order(3), order(4), order(5)};
  CHECK(publisher.publish_batch(batch) == first + 4 && *publisher.try_publish_batch(batch) == 3);
  CHECK(*camera.try_publish_batch(bytes_of("aabb"), 2) == 2 && bus.get("camera")->text() == "bb");
  bus.wake_sleepers();
  CHECK(bus.residency().mapped_bytes >= 4 << 20);

  const Schema schema{"float", FieldKind::floating, 0, 4, 1, {}};
  validate_schema(schema);
  const std::array<float, 1> gain = {0.5F};
  bus.put_as("gain", schema, std::as_bytes(std::span(gain)));
  CHECK(bus.get("gain")->as<float>() == 0.5F);
}

void subscribe(Bus& bus) {
  Subscriber large = bus.subscribe("sales/#", {.delivery = Delivery::every,
                                               .start = Start::now,
                                               .queue_depth = 64,
                                               .queue_bytes = 1 << 20,
                                               .spin = 0s,
                                               .kinds = Kind::created | Kind::updated,
                                               .keys_only = false,
                                               .known = {},
                                               .where = "price.cents > 150",
                                               .report_unmatched = false});
  Subscriber latest = bus.subscribe({"sales/+", "other"}, {.delivery = Delivery::latest});
  const FilterId urgent = large.add_filter("urgent == true");
  pollfd ready{large.fd(), POLLIN, 0};
  Publisher<Order> sales = bus.publisher<Order>("sales/{price.currency}");
  sales.publish(order(1));
  sales.publish(order(2));

  CHECK(poll(&ready, 1, 60'000) == 1);
  const Update update = large.next(60s).value();
  CHECK(update.key() == "sales/EUR" && update.as<Order>().id == 2 && update.missed() == 0);
  CHECK(update.matches().size() == 2 && update.matches()[1] == urgent);
  CHECK(large.remove_filter(urgent) && !large.try_next() && large.caught_up());
  large.interrupt();
  CHECK(!large.next());
  std::array<Update, 4> batch;
  CHECK(latest.try_next(batch) == 1 && batch[0].kind() == Kind::created);
}

void scan(Bus& bus) {
  WatchSet set = bus.watch({"scan/a", "scan/b"}, {.compare = Compare::hashes});
  const Changes before = bus.changes_since(Cursor{}, "scan/#");
  bus.put("scan/b", "1");
  const std::span<const std::size_t> positions = set.scan();
  CHECK(positions.size() == 1 && set.key(positions[0]) == "scan/b" && set.get(1)->text() == "1");
  const std::vector<KeyHash> differ = {{"scan/b", set.hash(1)}};
  CHECK(bus.changed({{"scan/a", 0}, {"scan/b", 0}}) == differ);
  const Changes after = bus.changes_since(Cursor::parse(before.cursor.text()), "scan/#");
  CHECK(before.reset && !after.reset && after.keys == differ);
  // A cursor that release 0.1 wrote, of another bus.
  CHECK(bus.changes_since(Cursor::parse("lb1-37427bf8f911183f-0000000000000002-7485")).reset);
}

void keep_versions(Bus& bus) {
  bus.configure("versions/#", {.history = 2, .ttl = 1h});
  const Seq first = bus.put("versions/a", "one");
  bus.put("versions/a", "two");
  bus.put("versions/a", "three");
  CHECK(bus.history("versions/a") == std::vector<Seq>{first + 1, first + 2});
  CHECK(bus.version_state("versions/a", first) == VersionState::gone);
  const Diff diff = bus.diff("versions/a", first + 1, first + 2).value();
  CHECK(hash_of(diff.apply(bus.get("versions/a", first + 1)->bytes())) == diff.target_hash());

  // A diff that release 0.1 wrote.
  constexpr std::array<unsigned char, 39> kDiff = {
      0x4c, 0x42, 0x44, 0x01, 0x5d, 0x3e, 0x17, 0x8f, 0xfa, 0x22, 0xbd, 0xe0, 0x24,
      0x31, 0xf4, 0xc5, 0xb6, 0xb8, 0x6d, 0xb7, 0x09, 0x0b, 0x05, 0x04, 0x06, 0x6d,
      0x61, 0x6e, 0x75, 0x61, 0x6c, 0xfb, 0x5e, 0x13, 0x8a, 0x61, 0x13, 0xc4, 0x49};
  const Diff kept = Diff::from_bytes(std::as_bytes(std::span(kDiff)));
  CHECK(hash_of(kept.apply(bytes_of("mode=auto"))) == hash_of(bytes_of("mode=manual")));
}

void filter() {
  FilterIndex index({.adaptive = false});
  const FilterId id = index.add("symbol in ('INTC', 'AMD') and not price between 1 and 50");
  Event event;
  event.set("symbol", "INTC").set(event.attribute("price"), 51.5);
  CHECK(index.match(event).size() == 1 && index.match(event)[0] == id);
  CHECK(Filter("symbol starts_with 'IN' or exists size").matches(event));
  CHECK(index.remove(id) && index.stats().filters == 0);
}

void use_streams(Bus& bus) {
  Stream jobs = bus.stream("jobs", {.pattern = "jobs/#",
                                    .sync = Sync::interval,
                                    .max_bytes = 1 << 20,
                                    .max_age = 0s,
                                    .until_acknowledged = false,
                                    .segment_bytes = 64 << 10,
                                    .create = true});
  Durable worker = jobs.durable("worker", {.pattern = "jobs/+",
                                           .where = "true",
                                           .from = From::end(),
                                           .ack_wait = 60s,
                                           .max_deliveries = 5,
                                           .dead_letter = "failed",
                                           .ordered_by_key = true,
                                           .max_pending = 16,
                                           .create = true});
  bus.publisher<Order>("jobs/1").publish(order(1));
  CHECK(worker.next(60s)->nack());
  const Message job = worker.next(60s).value();
  CHECK(job.offset() == 1 && job.deliveries() == 2 && job.extend() && job.ack());
  jobs.rewind("worker", From::at(1));
  CHECK(worker.next(60s)->as<Order>().id == 1);
  CHECK(jobs.append("note") == 2 && jobs.read(From::at(2)).try_next()->text() == "note");
  jobs.sync();
  CHECK(jobs.info().synced == 2 && jobs.durables().at(0).name == "worker");
  CHECK(jobs.remove_durable("worker") && bus.remove_stream("jobs") && bus.streams().empty());
  bus.persist("kept/#");
  CHECK(bus.unpersist("kept/#"));
}

}  // namespace

int main() {
  Bus bus = Bus::open("program", {.capacity_bytes = 32 << 20,
                                  .preallocate_bytes = 4 << 20,
                                  .store_dir = "own-store",
                                  .lock_timeout = 60s,
                                  .group = "",
                                  .housekeeping_thread = true,
                                  .create = true,
                                  .directory = {},
                                  .sync_interval = 1s,
                                  .remove_store = false,
                                  .lock_memory = false,
                                  .wake_interval = 1ms});
  use_as_a_map(bus);
  publish_and_read(bus);
  subscribe(bus);
  scan(bus);
  keep_versions(bus);
  filter();
  use_streams(bus);

  bus.maintain();
  CHECK(bus.stats().capacity_bytes == 32 << 20 && bus.stats().processes.size() == 1);
  CHECK(bus.check().ok() && Bus::names() == std::vector{bus.name()});
  CHECK(Bus::remove("program") && code_of([&] { bus.put("late", ""); }) == 9);
  CHECK(code_of([] { Bus::open("program", {.create = false}); }) == 11);
}
