// Streams: what goes in, reading it back, and what is dropped.
#include <map>
#include <thread>

#include "support/child.hpp"
#include "support/readable.hpp"
#include "support/stored_bus.hpp"

namespace latchbus::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

struct alignas(64) Scan {
  std::array<float, 64> ranges;
};
LATCHBUS_DESCRIBE(Scan, ranges);

constexpr std::size_t kSmallSegment = 64 * kKiB;

TEST(Stream, TakesEveryUpdateUnderItsPatternWithNoConsumerRunning) {
  StoredBus bus;
  bus->put("orders/0", "before");
  const Stream orders = bus->stream("orders", {.pattern = "orders/#"});
  Child publisher([&](const Channel&) {
    BusOptions options = bus.scratch().options();
    options.store_dir.clear();  // The bus knows where its store is.
    options.housekeeping_thread = false;
    Bus own = Bus::open(ScratchBus::kName, options);
    own.put("orders/0", "changed");
    own.put("quotes/1", "not taken");
    own.put("orders/1", "new");
    own.erase("orders/1");
  });
  ASSERT_EQ(publisher.wait(), 0);

  StreamReader reader = orders.read();
  const auto expect = [&](Offset offset, std::string_view key, Seq seq, Kind kind,
                          std::string_view text) {
    const Message message = reader.try_next().value();
    EXPECT_EQ(std::tuple(message.offset(), message.key(), message.seq(), message.kind()),
              std::tuple(offset, key, seq, kind));
    EXPECT_EQ(message.text(), text);
    EXPECT_EQ(message.hash(), kind == Kind::erased ? 0 : hash_of(message.bytes()));
  };
  expect(1, "orders/0", 2, Kind::updated, "changed");
  expect(2, "orders/1", 1, Kind::created, "new");
  expect(3, "orders/1", 2, Kind::erased, "");
  EXPECT_FALSE(reader.try_next());
  EXPECT_EQ(orders.read().try_next()->time(), bus->get("orders/0")->time());
}

TEST(Stream, AppendsWithoutTouchingTheTable) {
  StoredBus bus;
  Stream jobs = bus->stream("jobs");
  EXPECT_EQ(jobs.append("plain"), 1);
  EXPECT_EQ(jobs.append("", "tagged/7"), 2);
  EXPECT_THAT(thrown_by([&] { jobs.append("x", "bad/#"); }), Fails(Errc::invalid_argument));

  StreamReader reader = jobs.read();
  EXPECT_EQ(reader.try_next()->key(), "");
  const Message tagged = reader.try_next().value();
  EXPECT_EQ(std::tuple(tagged.key(), tagged.seq(), tagged.size()), std::tuple("tagged/7", 0, 0));
  EXPECT_THAT(thrown_by([&] { tagged.ack(); }),
              Fails(Errc::invalid_argument, {"not from a durable"}));
  EXPECT_EQ(bus->stats().keys, 0);
}

TEST(Stream, PublishesThatChangeNothingAreNotLogged) {
  StoredBus bus;
  const Stream all = bus->stream("all", {.pattern = "#"});
  Publisher<> publisher = bus->publisher("a", {.exclusive = true, .skip_unchanged = true});
  publisher.publish("same");
  publisher.publish("same");
  EXPECT_THAT(thrown_by([&] { bus->put("a", "refused"); }), Fails(Errc::exclusive));
  EXPECT_FALSE(bus->put_if("b", "unmet", 3));
  EXPECT_FALSE(bus->erase("c"));
  EXPECT_THAT(texts(all.read()), ElementsAre("same"));
}

TEST(Stream, EveryStreamThatTakesAKeyGetsIt) {
  StoredBus bus;
  std::vector<Stream> streams;
  streams.reserve(kMaxStreams);
  for (std::size_t index = 0; index < kMaxStreams - 1; ++index) {
    const std::string name = std::to_string(index);
    streams.push_back(bus->stream(name, {.pattern = "own/" + name}));
    bus->put("own/" + name, "alone");
  }
  const Stream all = bus->stream("all", {.pattern = "own/+"});
  EXPECT_THAT(thrown_by([&] { bus->stream("one-more"); }), Fails(Errc::limit, {"255 streams"}));
  for (const Stream& stream : streams) bus->put("own/" + stream.name(), "shared");

  for (const Stream& stream : streams) {
    EXPECT_THAT(texts(stream.read()), ElementsAre("alone", "shared")) << stream.name();
  }
  EXPECT_EQ(all.info().last, streams.size());
}

TEST(Stream, ConcurrentPublishersAreInOneOrderInEveryStream) {
  StoredBus bus;
  const Stream first = bus->stream("first", {.pattern = "#", .segment_bytes = kSmallSegment});
  const Stream second = bus->stream("second", {.pattern = "k/#"});
  constexpr int kEach = 3000;
  const auto publish = [&](const Channel&) {
    Bus own = bus.open();
    for (int count = 0; count < kEach; ++count) {
      own.put("k/" + std::to_string(count % 3), patterned(count % 200, count));
    }
  };
  Child one(publish);
  Child two(publish);

  std::map<std::string, Seq, std::less<>> latest;
  StreamReader left = first.read();
  StreamReader right = second.read();
  for (int count = 0; count < 2 * kEach; ++count) {
    const Message message = left.next(kLongWait).value();
    ASSERT_EQ(message.seq(), ++latest[std::string(message.key())]);
    const Message twin = right.next(kLongWait).value();
    ASSERT_EQ(std::tuple(twin.key(), twin.seq(), twin.hash()),
              std::tuple(message.key(), message.seq(), message.hash()));
  }
  EXPECT_EQ(one.wait() + two.wait(), 0);
}

TEST(Stream, DatesNeverGoBackThoughPublishersRaceInBursts) {
  StoredBus bus;
  const Stream stream = bus->stream("s", {.pattern = "#"});
  constexpr std::uint64_t kEach = 50'000;
  WallClock::time_point last = WallClock::now();
  {
    const auto burst = [&](const char* key) {
      Publisher<std::uint64_t> publisher = bus->publisher<std::uint64_t>(key);
      for (std::uint64_t number = 0; number < kEach; ++number) publisher.publish(number);
    };
    const std::jthread one(burst, "one");
    const std::jthread two(burst, "two");
  }
  StreamReader reader = stream.read();
  for (std::uint64_t count = 0; count < 2 * kEach; ++count) {
    const WallClock::time_point date = reader.try_next().value().wall_time();
    ASSERT_GE(date, std::exchange(last, date)) << "at offset " << count + 1;
  }
  EXPECT_LE(last, WallClock::now());
}

TEST(Stream, ReadsFromAnyOffsetOrTime) {
  StoredBus bus;
  Stream stream = bus->stream("s", {.segment_bytes = kSmallSegment});
  constexpr Offset kCount = 5000;
  const auto text_at = [](Offset offset) {
    return patterned(offset == 777 ? 3 * kSmallSegment : offset % 300, offset);
  };
  for (Offset offset = 1; offset <= kCount; ++offset) stream.append(text_at(offset));
  ASSERT_GT(bus.files(".log").size(), 10);

  for (Offset offset = 1; offset <= kCount; offset += 97) {
    const Message message = stream.read(From::at(offset)).try_next().value();
    ASSERT_EQ(message.text(), text_at(offset));
    ASSERT_EQ(stream.read(From::at(message.wall_time())).try_next()->offset(), offset);
  }
  EXPECT_EQ(texts(stream.read(From::at(WallClock::time_point::min()))).size(), kCount);
  EXPECT_THAT(texts(stream.read(From::at(WallClock::now() + 1h))), IsEmpty());
  EXPECT_THAT(thrown_by([&] { static_cast<void>(stream.read(From::at(kCount + 2))); }),
              Fails(Errc::invalid_argument, {"5002", "5001"}));

  StreamReader later = stream.read(From::end());
  stream.append("later");
  EXPECT_THAT(texts(std::move(later)), ElementsAre("later"));
}

TEST(Stream, AMessageKeepsItsTypeAndOutlivesItsStream) {
  StoredBus bus;
  Scan scan{};
  scan.ranges[63] = 2.5F;
  const std::string long_key = "lidar/" + std::string(900, 'k');
  bus->stream("scans", {.pattern = "lidar/#"});
  bus->publisher<Scan>(long_key).publish(scan);
  bus.reboot();

  const Value value = bus->stream("scans").read().try_next().value();
  EXPECT_EQ(bus->schema(value), schema_of<Scan>());
  EXPECT_TRUE(bus->remove_stream("scans"));
  bus.shut_down();
  EXPECT_EQ(value.key(), long_key);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(value.bytes().data()) % 64, 0);
  EXPECT_EQ(value.view<Scan>().ranges[63], 2.5F);
}

TEST(Stream, CarriesOnAfterAReboot) {
  StoredBus bus;
  bus->stream("s", {.pattern = "a/#", .sync = Sync::always, .segment_bytes = kSmallSegment});
  for (int boots = 0; boots < 3; ++boots) {
    for (int count = 0; count < 100; ++count) bus->put("a/b", patterned(1000, boots * 100 + count));
    bus.reboot();
  }
  EXPECT_FALSE(bus->get("a/b"));
  const Stream stream = bus->stream("s", {.create = false});
  EXPECT_EQ(stream.info().options.sync, Sync::always);
  const std::vector<std::string> all = texts(stream.read());
  ASSERT_EQ(all.size(), 300);
  for (std::size_t index = 0; index < all.size(); ++index)
    ASSERT_EQ(all[index], patterned(1000, index));
}

TEST(Stream, IsSyncedAtOnceOrByTheInterval) {
  StoredBus bus({.housekeeping_thread = false, .sync_interval = 1h});
  Stream careful = bus->stream("careful", {.pattern = "c", .sync = Sync::always});
  Stream usual = bus->stream("usual");
  bus->put("c", "published");
  EXPECT_EQ(careful.info().synced, 1);
  careful.append("appended");
  EXPECT_EQ(careful.info().synced, 2);

  usual.append("one");
  EXPECT_EQ(usual.info().synced, 0);
  usual.sync();
  EXPECT_EQ(usual.info().synced, 1);
  usual.append("two");
  bus->sync();
  EXPECT_EQ(usual.info().synced, 2);
  bus.open().stream("usual").append("by a process that then closes the bus");
  EXPECT_EQ(usual.info().synced, 3);

  BusOptions options = bus.scratch().options();
  options.housekeeping_thread = true;
  options.sync_interval = 5ms;
  const Bus keeper = Bus::open(ScratchBus::kName, options);
  usual.append("four");
  EXPECT_TRUE(eventually([&] { return usual.info().synced == 4; }));
}

TEST(Stream, WakesItsReaders) {
  StoredBus bus;
  Stream stream = bus->stream("s", {.pattern = "k"});
  StreamReader reader = stream.read();
  EXPECT_FALSE(is_readable(reader.fd()));
  bus->put("k", "by fd");
  EXPECT_TRUE(is_readable(reader.fd()));
  EXPECT_EQ(reader.try_next()->text(), "by fd");
  EXPECT_FALSE(reader.try_next());
  EXPECT_FALSE(is_readable(reader.fd()));
  EXPECT_THAT(bus->stats().subscribers, IsEmpty());

  std::jthread waker([&] {
    stream.append("by next");
    reader.interrupt();
  });
  while (reader.next(kForever)) {
  }
  waker.join();
  std::jthread remover([&] { bus->remove_stream("s"); });
  EXPECT_THAT(thrown_by([&] {
                while (reader.next(kLongWait)) {
                }
              }),
              Fails(Errc::removed, {"'s'"}));
}

TEST(Stream, ItsNameCanBeUsedAgain) {
  StoredBus bus;
  Stream old = bus->stream("s", {.pattern = "old"});
  bus->put("old", "1");
  EXPECT_TRUE(bus->remove_stream("s"));
  EXPECT_FALSE(bus->remove_stream("s"));
  EXPECT_THAT(bus.files(".log"), IsEmpty());

  const Stream fresh = bus->stream("s", {.pattern = "new"});
  bus->put("old", "2");
  bus->put("new", "3");
  EXPECT_THAT(thrown_by([&] { old.append("4"); }), Fails(Errc::removed));
  EXPECT_THAT(texts(fresh.read()), ElementsAre("3"));
}

TEST(Stream, RefusesWhatItCannotApply) {
  ScratchBus plain;
  EXPECT_THAT(thrown_by([&] { plain->stream("s"); }), Fails(Errc::invalid_argument, {"store_dir"}));
  EXPECT_THAT(plain->streams(), IsEmpty());

  StoredBus bus;
  const auto refused = [&](const StreamOptions& options, Errc code, const std::string& words) {
    EXPECT_THAT(thrown_by([&] { bus->stream("s", options); }), Fails(code, {words}));
  };
  refused({.create = false}, Errc::not_found, "'s'");
  refused({.pattern = "a/#/b"}, Errc::invalid_argument, "a/#/b");
  refused({.max_bytes = 1000}, Errc::invalid_argument, "256 KiB");
  refused({.max_bytes = kMiB, .segment_bytes = kMiB}, Errc::invalid_argument, "half");
  refused({.max_age = 1s, .until_acknowledged = true}, Errc::invalid_argument, "both");
  EXPECT_THAT(thrown_by([&] { bus->stream("../up"); }),
              Fails(Errc::invalid_argument, {"stream name"}));
  EXPECT_THAT(bus->streams(), IsEmpty());

  bus->stream("s", {.pattern = "a/#"});
  EXPECT_THAT(thrown_by([&] { bus->stream("s", {.pattern = "b/#"}); }),
              Fails(Errc::conflict, {"'a/#'", "'b/#'"}));
  bus->stream("s", {.max_age = 1h});
  const StreamOptions options = bus->streams().at(0).options;
  EXPECT_EQ(std::tuple(options.pattern, options.max_age), std::tuple("a/#", 1h));
}

TEST(Retention, ByBytesDropsTheOldestAndSaysSo) {
  StoredBus bus({.housekeeping_thread = false});
  Stream stream = bus->stream("s", {.max_bytes = 256 * kKiB});
  StreamReader reader = stream.read();
  Durable durable = stream.durable("d");
  constexpr Offset kCount = 2000;
  for (Offset offset = 1; offset <= kCount; ++offset) {
    stream.append(patterned(1000, offset));
    if (offset == 1) durable.try_next()->ack();
    ASSERT_LE(stream.info().disk_bytes, 256 * kKiB);
  }
  const Offset first = stream.info().first;
  EXPECT_GT(kCount - first, 100);
  EXPECT_EQ(reader.try_next()->missed(), first - 1);

  EXPECT_EQ(durable.info().lost, first - 2);
  const Message message = durable.try_next().value();
  EXPECT_EQ(std::tuple(message.offset(), message.missed()), std::tuple(first, first - 2));
  EXPECT_EQ(std::tuple(durable.info().lost, durable.info().lag),
            std::tuple(first - 2, kCount - first + 1));
  EXPECT_THAT(thrown_by([&] { stream.append(std::string(kMiB, 'x')); }),
              Fails(Errc::too_large, {"max_bytes"}));

  bus.reboot();
  EXPECT_EQ(bus->stream("s").read(From::at(kCount)).try_next()->text(), patterned(1000, kCount));
}

TEST(Retention, ByAgeHoldsAcrossAReboot) {
  StoredBus bus;
  Stream before = bus->stream("s", {.segment_bytes = kSmallSegment});
  for (int count = 0; count < 300; ++count) before.append(patterned(1000, count));
  const Message oldest = before.read().try_next().value();
  ASSERT_TRUE(eventually([&] { return oldest.age() > 20ms; }));
  bus.reboot();

  Stream stream = bus->stream("s", {.max_age = 1h});
  EXPECT_GT(stream.read().try_next()->age(), 20ms);
  EXPECT_EQ(stream.info().first, 1);
  bus->stream("s", {.max_age = 10ms});
  EXPECT_TRUE(
      eventually([&] { return stream.info().first == 301 && bus.files(".log").size() == 1; }));
  bus.reboot();
  EXPECT_EQ(bus->stream("s").append("next"), 301);
}

TEST(Retention, ByAgeAppliesAtOnceToAStreamThatNobodyWasLookingAfter) {
  StoredBus bus({.housekeeping_thread = false, .sync_interval = 1h});
  Stream stream = bus->stream("s", {.max_age = 20ms});
  stream.append("old");
  const Message message = stream.read().try_next().value();
  ASSERT_TRUE(eventually([&] { return message.age() > 21ms; }));
  EXPECT_THAT(texts(bus->stream("s").read()), IsEmpty());
}

TEST(Stream, KeepsWhatABusyPublisherWroteToPagesThatWereMappedAheadAndUnmappedBehind) {
  constexpr std::size_t kCount = 3000;
  StoredBus bus;
  Stream stream = bus->stream("s");
  const std::string text = patterned(8 * kKiB, 1);
  for (std::size_t count = 0; count < kCount; ++count) stream.append(text);
  EXPECT_EQ(std::ranges::count(texts(stream.read()), text), kCount);
}

TEST(Stream, RoomKeptForARefusedPublishDoesNotStretchASegment) {
  StoredBus bus;
  bus->stream("roomy", {.pattern = "#", .segment_bytes = 64 * kKiB});
  bus->stream("tight", {.pattern = "large", .max_bytes = 256 * kKiB});
  EXPECT_THAT(thrown_by([&] { bus->put("large", patterned(300 * kKiB, 0)); }),
              Fails(Errc::too_large));
  bus->remove_stream("tight");
  for (int count = 0; count < 100; ++count) bus->put("small", patterned(1000, count));
  EXPECT_EQ(bus.files(".log").size(), 2);
}

TEST(Retention, UntilAcknowledgedRefusesPublishesRatherThanDrop) {
  StoredBus bus({.housekeeping_thread = false});
  Stream stream =
      bus->stream("s", {.pattern = "k", .max_bytes = 256 * kKiB, .until_acknowledged = true});
  Durable quick = stream.durable("quick");
  Durable slow = stream.durable("slow");
  Publisher<> publisher = bus->publisher("k");
  Seq published = 0;
  while (publisher.try_publish(patterned(1000, published))) ++published;
  EXPECT_GT(published, 200);
  EXPECT_EQ(consume(quick).size(), published);
  EXPECT_THAT(thrown_by([&] { publisher.publish(patterned(1000, 0)); }),
              Fails(Errc::full, {"'s'", "acknowledged"}));
  EXPECT_EQ(bus->get("k")->seq(), published);

  EXPECT_EQ(consume(slow).size(), published);
  EXPECT_EQ(publisher.publish(patterned(1000, 0)), published + 1);
  EXPECT_EQ(stream.info().first, published + 1);
  EXPECT_EQ(slow.info().lost, 0);
}

}  // namespace
}  // namespace latchbus::test
