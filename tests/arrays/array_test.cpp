// Messages of any length.
#include <algorithm>
#include <cstring>

#include "arrays/messages.hpp"
#include "support/stored_bus.hpp"

namespace latchbus::test {
namespace {

using namespace lidar;
using testing::ElementsAre;

TEST(Array, IsLoanedAndReadInPlaceAtAnyLength) {
  ScratchBus bus;
  Publisher<Scan> lidar = bus->publisher<Scan>("lidar");
  Reader<Scan> reader = bus->reader<Scan>("lidar");
  Subscriber subscriber = bus->subscribe("lidar");
  for (const std::size_t count : {0U, 1U, 2U, 63U, 64U, 20'000U, 3U}) {
    auto loan = lidar.loan(count);
    loan.header() = {static_cast<std::uint32_t>(count), "front"};
    const std::span<Point> items = loan.items();
    std::ranges::copy(points(count), items.begin());
    lidar.publish(std::move(loan));

    const Value value = bus->get("lidar").value();
    const auto scan = value.view<Scan>();
    EXPECT_EQ(scan.header().frame, count);
    EXPECT_EQ(listed(scan.items()), points(count));
    EXPECT_EQ(listed(value.as<Scan>().items()), points(count));
    const auto sample = reader.read().value();
    EXPECT_EQ(sample.value.size(), count);
    if (value.size() > kMaxCopiedBytes) {
      EXPECT_EQ(scan.items().data(), items.data());
      EXPECT_EQ(sample.value.items().data(), items.data());
    }
    const auto handle = [&](const UpdateView& update) {
      EXPECT_EQ(listed(update.view<Scan>().items()), points(count));
    };
    EXPECT_EQ(subscriber.poll(handle, 8), 1);
  }
}

TEST(Array, NeedsNoHeaderAndMayBeEmpty) {
  ScratchBus bus;
  Publisher<Array<double>> ranges = bus->publisher<Array<double>>("ranges");
  Subscriber subscriber = bus->subscribe("ranges");
  ranges.publish(std::vector{1.5, 2.5});
  ranges.publish(Array<double>());
  bus->erase("ranges");
  const std::vector<Update> updates = drain(subscriber);
  ASSERT_EQ(updates.size(), 3);
  EXPECT_THAT(listed(updates[0].view<Array<double>>().items()), ElementsAre(1.5, 2.5));
  EXPECT_EQ(updates[1].view<Array<double>>().size(), 0);
  EXPECT_THAT(thrown_by([&] { return updates[2].view<Array<double>>(); }),
              Fails(Errc::type_mismatch, {"no bytes"}));
}

TEST(Array, ItemsAreAlignedAfterAnyHeader) {
  const Array<double, char> array('a', std::vector{1.0});
  EXPECT_EQ(array.bytes().size(), 16);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(array.items().data()) % alignof(double), 0);
  EXPECT_EQ(array.header(), 'a');
}

TEST(Array, AnotherItemOrHeaderIsRefusedByEveryPath) {
  ScratchBus bus;
  bus->publisher<Scan>("lidar").publish({1, "front"}, points(4));
  const Value value = bus->get("lidar").value();
  const auto mismatch = Fails(Errc::type_mismatch, {"Array<lidar::Point, lidar::ScanHeader>"});
  EXPECT_THAT(thrown_by([&] { return value.view<Array<Point>>(); }), mismatch);
  EXPECT_THAT(thrown_by([&] { return value.view<Array<float, ScanHeader>>(); }), mismatch);
  EXPECT_THAT(thrown_by([&] { return value.view<Tensor<>>(); }), mismatch);
  EXPECT_THAT(thrown_by([&] { return value.as<Point>(); }), mismatch);
  EXPECT_THAT(thrown_by([&] { return bus->reader<Array<Point>>("lidar"); }), mismatch);
  EXPECT_THAT(thrown_by([&] { bus->publisher<Array<Point>>("lidar"); }), mismatch);
  EXPECT_THAT(thrown_by([&] { bus->put("lidar", value.bytes()); }), mismatch);

  Schema moved = schema_of<Point>();
  std::swap(moved.fields[0].name, moved.fields[1].name);
  EXPECT_THAT(
      thrown_by([&] { bus->publisher_as("lidar", array_schema(moved, schema_of<ScanHeader>())); }),
      mismatch);
  bus->put("bytes", value.bytes());
  EXPECT_THAT(thrown_by([&] { return bus->get("bytes")->view<Scan>(); }), mismatch);
}

TEST(Array, ALoanShrinksAndOneTooLongIsRefused) {
  ScratchBus bus;
  Publisher<Scan> lidar = bus->publisher<Scan>("lidar");
  auto loan = lidar.try_loan(1000).value();
  loan.shrink(2);
  EXPECT_THAT(thrown_by([&] { loan.shrink(3); }), Fails(Errc::invalid_argument));
  EXPECT_TRUE(lidar.try_publish(std::move(loan)));
  EXPECT_EQ(bus->get("lidar")->view<Scan>().size(), 2);
  // This many items would wrap round to a small size.
  EXPECT_EQ(lidar.try_loan((SIZE_MAX / sizeof(Point)) + 2).error(), Errc::too_large);
  EXPECT_THAT(thrown_by([&] { lidar.loan(kMaxValueBytes); }), Fails(Errc::too_large));
}

TEST(Array, PaddingChangesNoHash) {
  ScratchBus bus;
  Publisher<Scan> lidar = bus->publisher<Scan>("lidar");
  for (const std::size_t count : {3U, 500U}) {
    std::vector<Point> dirty = points(count);
    lidar.publish({1, "front"}, dirty);
    const Hash clean = bus->get("lidar")->hash();
    for (Point& point : dirty) std::memset(&point.ring + 1, 0xff, 3);
    lidar.publish({1, "front"}, dirty);
    EXPECT_EQ(bus->get("lidar")->hash(), clean);
    lidar.publish(Scan({1, "front"}, dirty));
    EXPECT_EQ(bus->get("lidar")->hash(), clean);
  }
}

TEST(Array, IsTakenApartAndPublishedWithATypeKnownAtRunTime) {
  ScratchBus bus;
  const Scan scan({7, "rear"}, points(3));
  const Schema type = array_schema(schema_of<Point>(), schema_of<ScanHeader>());
  EXPECT_EQ(type, schema_of<Scan>());
  Publisher<> publisher = bus->publisher_as("lidar/{sensor}", type);
  for (int round = 0; round < 3; ++round) publisher.publish(scan.bytes());

  const Value value = bus->get("lidar/rear").value();
  const Schema found = value.schema().value();
  const ArrayParts parts = array_parts(found, value.bytes());
  EXPECT_EQ(parts.count, 3);
  EXPECT_EQ(parts.header.size(), sizeof(ScanHeader));
  EXPECT_EQ(parts.item_type->fields.size(), 4);
  EXPECT_EQ(parts.items.data(), value.bytes().data() + 16);
}

TEST(Array, PartOfAnItemIsRefusedAlsoOnTheFastPath) {
  ScratchBus bus;
  const Scan scan({7, "rear"}, points(100));
  Publisher<> publisher = bus->publisher_as("lidar", schema_of<Scan>());
  const auto refusal = Fails(Errc::type_mismatch, {"16 bytes for each item"});
  for (const std::size_t size : {0U, 15U, 17U, 1500U}) {
    const Seq before = (publisher.publish(scan.bytes()), publisher.publish(scan.bytes()));
    const std::span<const std::byte> cut = scan.bytes().first(size);
    EXPECT_THAT(thrown_by([&] { publisher.publish(cut); }), refusal);
    EXPECT_THAT(thrown_by([&] { publisher.publish(publisher.loan(size)); }), refusal);
    EXPECT_THAT(thrown_by([&] { bus->put_as("lidar", schema_of<Scan>(), cut); }), refusal);
    EXPECT_THAT(thrown_by([&] { return array_parts(schema_of<Scan>(), cut); }), refusal);
    EXPECT_EQ(bus->get("lidar")->seq(), before);
  }
}

TEST(Array, FiltersSeeTheHeaderAndTheCount) {
  StoredBus bus;
  Stream stream = bus->stream("scans", {.pattern = "lidar"});
  Publisher<Scan> lidar = bus->publisher<Scan>("lidar");
  const std::string where = "count >= 2 and frame != 3 and header.sensor == 'front'";
  Subscriber subscriber = bus->subscribe("lidar", {.where = where});
  Subscriber empty = bus->subscribe("lidar", {.where = "count == 0"});
  Durable durable = stream.durable("long", {.where = where});
  for (const std::uint32_t count : {0U, 1U, 2U, 3U, 400U}) {
    lidar.publish({count, "front"}, points(count));
  }
  std::vector<std::size_t> counts;
  for (const Update& update : drain(subscriber)) {
    if (update.kind() != Kind::unmatched) counts.push_back(update.view<Scan>().size());
  }
  EXPECT_THAT(counts, ElementsAre(2, 400));
  EXPECT_EQ(empty.try_next()->seq(), 1);
  EXPECT_EQ(consume(durable).size(), 2);
  EXPECT_THAT(thrown_by([&] { return bus->subscribe("lidar", {.where = "items.x > 0"}); }),
              Fails(Errc::invalid_argument, {"items.x", "header, and its count"}));
}

TEST(Array, KeepsItsTypeThroughHistoryDiffsStreamsAndAReboot) {
  StoredBus bus;
  bus->persist("lidar");
  bus->configure("lidar", {.history = 4});
  bus->stream("scans", {.pattern = "lidar"});
  for (const std::uint32_t count : {300U, 2U, 301U}) {
    bus->publisher<Scan>("lidar").publish({count, "front"}, points(count));
  }
  EXPECT_EQ(listed(bus->get("lidar", 2)->view<Scan>().items()), points(2));
  const auto patched = bus->diff("lidar", 1, 3)->apply(bus->get("lidar", 1)->bytes());
  EXPECT_EQ(array_parts(schema_of<Scan>(), patched).count, 301);

  bus.reboot();
  EXPECT_EQ(listed(bus->get("lidar")->view<Scan>().items()), points(301));
  StreamReader reader = bus->stream("scans").read();
  for (const std::size_t count : {300U, 2U, 301U}) {
    EXPECT_EQ(listed(reader.try_next()->view<Scan>().items()), points(count));
  }
}

}  // namespace
}  // namespace latchbus::test
