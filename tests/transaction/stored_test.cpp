// Transactions on stored keys and in streams.
#include <fstream>

#include "support/stored_bus.hpp"

namespace latchbus::test {
namespace {

using testing::ElementsAre;

/// Such as "a b. c.", with a full stop after each message that ends a transaction.
std::string keys_in(const Stream& stream) {
  std::string all;
  StreamReader reader = stream.read();
  while (const std::optional<Message> message = reader.try_next()) {
    all.append(all.empty() ? "" : " ").append(message->key());
    if (message->ends_transaction()) all += '.';
  }
  return all;
}

TEST(StoredTransaction, GivesEachLogItsOwnPartAndSurvivesAReboot) {
  StoredBus bus;
  bus->persist("kept/#", Sync::always);
  bus->stream("all", {.pattern = "#"});
  bus->stream("kept", {.pattern = "kept/#", .sync = Sync::always});
  bus->put("kept/old", "old");
  Transaction transaction = bus->transaction();
  transaction.put("kept/typed", 1.5).erase("kept/old").erase("kept/never").expect("kept/c", 0);
  EXPECT_TRUE(transaction.put("kept/large", patterned(100 * kKiB, 1)).put("loose", "").commit());
  const StreamInfo info = bus->stream("kept").info();
  EXPECT_EQ(info.synced, info.last);
  EXPECT_FALSE(transaction.expect("loose", 0).put("kept/refused", "").commit());
  bus->group_publisher<int, int>("kept/x", "kept/y").publish(3, 4);
  EXPECT_EQ(bus->add("kept/x", 2), 5);
  const Seq seq = bus->get("kept/typed")->seq();

  static_cast<void>(Transaction(std::move(transaction)));  // It would keep the old bus open.
  bus.reboot();
  EXPECT_EQ(keys_in(bus->stream("all")),
            "kept/old. kept/typed kept/old kept/large loose. kept/x kept/y. kept/x.");
  EXPECT_EQ(keys_in(bus->stream("kept")),
            "kept/old. kept/typed kept/old kept/large. kept/x kept/y. kept/x.");
  const auto kept = bus->get_many({"kept/typed", "kept/old", "kept/large", "kept/x", "loose"});
  EXPECT_EQ(kept[0]->as<double>(), 1.5);
  EXPECT_EQ(kept[0]->seq(), seq);
  EXPECT_EQ(text_of(kept[2]), patterned(100 * kKiB, 1));
  EXPECT_EQ(kept[3]->as<int>(), 5);
  EXPECT_FALSE(kept[1] || kept[4]);
}

TEST(StoredTransaction, MayBeLargerThanASegment) {
  StoredBus bus;
  std::optional reader = bus->stream("all", {.pattern = "#", .segment_bytes = 64 * kKiB}).read();
  std::vector<std::string> written;
  for (const int keys : {1, 100, 3, 1024, 2}) {
    Transaction transaction = bus->transaction();
    for (int key = 0; key < keys; ++key) {
      written.push_back(patterned(1000 + key % 7, written.size()));
      transaction.put(std::to_string(key), written.back());
    }
    ASSERT_TRUE(transaction.commit());
    for (const std::string& text : std::span(written).last(keys))
      ASSERT_EQ(reader->try_next().value().text(), text);
  }
  reader.reset();
  bus.reboot();
  EXPECT_EQ(texts(bus->stream("all").read()), written);
}

TEST(StoredTransaction, ThatOneStreamRefusesChangesNothing) {
  StoredBus bus;
  bus->persist("#");
  const Stream all = bus->stream("all", {.pattern = "#"});
  bus->stream("small", {.pattern = "small/#", .max_bytes = 256 * kKiB, .until_acknowledged = true});
  const std::string half = patterned(150 * kKiB, 1);
  Transaction transaction = bus->transaction();
  transaction.put("a", "1").put("small/1", half).put("small/2", half);
  EXPECT_THAT(thrown_by([&] { transaction.commit(); }), Fails(Errc::too_large, {"'small'"}));
  EXPECT_TRUE(transaction.erase("small/2").commit());
  EXPECT_THAT(thrown_by([&] { transaction.put("a", "2").put("small/2", half).commit(); }),
              Fails(Errc::full));
  EXPECT_EQ(text_of(bus->get("a")), "1");
  EXPECT_EQ(keys_in(all), "a small/1.");
}

/// Overwrites the first place in the stream's file that has these bytes.
void spoil(const StoredBus& bus, const std::string& text) {
  std::fstream file(bus.files(".log").back(), std::ios::in | std::ios::out | std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  file.seekp(static_cast<std::streamoff>(bytes.find(text))).put('?');
}

TEST(StoredTransaction, ADeadLetterFromInsideOneStandsAlone) {
  for (const std::size_t size : {1, 70'000}) {
    StoredBus bus;
    const std::string value(size, 'x');
    {
      Durable worker = bus->stream("s", {.pattern = "#"}).durable("d", {.max_deliveries = 1});
      Transaction transaction = bus->transaction();
      transaction.put("a", value);
      transaction.put("b", "y");
      transaction.commit();
      worker.try_next().value().nack();
      EXPECT_EQ(worker.try_next().value().key(), "b");
    }
    bus.reboot();
    const Message letter = bus->stream("s.d.dead").read().try_next().value();
    EXPECT_EQ(letter.text(), value);
    EXPECT_TRUE(letter.ends_transaction());
  }
}

TEST(StoredTransaction, SalvageKeepsWhatItCanOfOne) {
  for (const std::string lost : {"first", "middle", "last"}) {
    StoredBus bus;
    bus->stream("all", {.pattern = "#"});
    bus->transaction().put("a", "first").put("b", "middle").put("c", "last").commit();
    bus->sync();
    bus.shut_down();
    spoil(bus, lost);
    EXPECT_EQ(Bus::salvage(bus.store()).lost, 1U);
    bus.boot();
    bus->put("d", "later");
    std::vector<std::string> rest{"first", "middle", "last", "later"};
    std::erase(rest, lost);
    EXPECT_EQ(texts(bus->stream("all").read()), rest);
  }
}

TEST(StoredTransaction, SalvageWithNoStateLeavesOutOneThatHasNoEnd) {
  StoredBus bus;
  bus->stream("all", {.pattern = "#"});
  bus->put("a", "plain");
  bus->transaction().put("a", "first").put("b", "middle").put("c", "last").commit();
  bus.shut_down();
  spoil(bus, "last");
  std::filesystem::remove(bus.files("/state").back());
  Bus::salvage(bus.store());
  bus.boot();
  EXPECT_THAT(texts(bus->stream("all").read()), ElementsAre("plain"));
}

}  // namespace
}  // namespace latchbus::test
