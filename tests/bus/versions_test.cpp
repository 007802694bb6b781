// History, diffs between versions, rules by pattern, and expiry.
#include "helpers.hpp"
#include "support/child.hpp"

namespace latchbus::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

std::size_t versions_kept(Bus& bus, const std::string& key) {
  for (int count = 0; count < 20; ++count) bus.put(key, "x");
  return bus.history(key).size();
}

TEST(Versions, TheLastWriteIsKnownForAnEraseAndShowsADefault) {
  ScratchBus bus;
  Publisher<> publisher = bus->publisher("gain");
  EXPECT_FALSE(bus->last_write("gain"));
  for (const std::size_t size :
       {std::size_t{2}, std::size_t{96}, std::size_t{255}, kMaxCopiedBytes + 1}) {
    const Seq seq = bus->put_if("gain", patterned(size, 1), 0).value();
    EXPECT_TRUE(bus->last_write("gain")->if_absent);
    EXPECT_EQ(bus->get("gain")->text(), patterned(size, 1));
    bus->put_if("gain", patterned(size, 2), seq);
    EXPECT_FALSE(bus->last_write("gain")->if_absent);
    publisher.publish(patterned(size, 3));
    EXPECT_FALSE(bus->last_write("gain")->if_absent);
    EXPECT_EQ(bus->last_write("gain")->writer, bus->writer_id());

    const Clock::time_point published = bus->get("gain")->time();
    Bus other = bus.open();
    other.erase("gain");
    const LastWrite erase = bus->last_write("gain").value();
    EXPECT_EQ(erase.seq, seq + 3);
    EXPECT_GT(erase.time, published);
    EXPECT_EQ(erase.writer, other.writer_id());
    EXPECT_NE(erase.writer, bus->writer_id());
  }
}

TEST(Versions, ANoticeLeadsToItsVersionAndDiffAfterThePublisherHasGone) {
  ScratchBus bus;
  bus->configure("orders/#", {.history = 3});
  Subscriber notices = bus->subscribe("orders/#", {.keys_only = true});
  const auto text_for = [](Seq seq) { return patterned(kMiB, 1).insert(1000 * seq, "edit"); };
  Child writer([&](const Channel&) {
    for (Seq seq = 1; seq <= 4; ++seq) bus.open().put("orders/7", text_for(seq));
  });
  ASSERT_EQ(writer.wait(), 0);

  std::vector<VersionState> states;
  for (const Update& notice : drain(notices)) {
    states.push_back(bus->version_state(notice.key(), notice.seq()));
    EXPECT_TRUE(text_of(bus->get(notice.key(), notice.seq())) ==
                (notice.seq() == 1 ? "(none)" : text_for(notice.seq())));
  }
  using enum VersionState;
  EXPECT_THAT(states, ElementsAre(gone, kept, kept, kept));
  EXPECT_EQ(bus->version_state("orders/7", 5), never);
  EXPECT_EQ(bus->version_state("orders/7", 0), never);
  EXPECT_EQ(bus->version_state("orders/8", 1), never);

  const Diff diff = bus->diff("orders/7", 2, 4).value();
  EXPECT_LT(diff.bytes().size(), 200);
  EXPECT_EQ(hash_of(diff.apply(bus->get("orders/7", 2)->bytes())), bus->get("orders/7")->hash());
  EXPECT_FALSE(bus->diff("orders/7", 1, 4));
}

TEST(Versions, TheLastValueOfAnErasedKeyCanStillBeFetched) {
  ScratchBus bus({.capacity_bytes = kSmallCapacity});
  bus->configure("#", {.history = 2});
  bus->put("key", "last");
  bus->erase("key");
  EXPECT_EQ(text_of(bus->get("key", 1)), "last");
  EXPECT_EQ(bus->version_state("key", 2), VersionState::erase);
  drop_erased_keys(*bus);
  EXPECT_EQ(bus->version_state("key", 1), VersionState::gone);
  EXPECT_EQ(bus->stats().used_bytes, 0);
}

TEST(Versions, AreWholeWhileAWriterEvictsThemAndTheirDepthChanges) {
  ScratchBus bus;
  const auto text_for = [](Seq seq) { return patterned(seq % 3 * 60, seq); };
  Child writer([&](const Channel&) {
    Bus own = bus.open();
    for (Seq seq = 1; seq <= 50'000; ++seq) {
      if (seq % 100 == 1) own.configure("key", {.history = 1 + seq % 7});
      own.put("key", text_for(seq));
    }
  });
  const Clock::time_point deadline = Clock::now() + kLongWait;
  for (Seq latest = 0; latest < 50'000 && Clock::now() < deadline;) {
    for (const Seq seq : bus->history("key")) {
      latest = seq;
      const std::optional<Value> value = bus->get("key", seq);
      ASSERT_TRUE(value ? value->text() == text_for(seq)
                        : bus->version_state("key", seq) == VersionState::gone);
    }
  }
  EXPECT_EQ(writer.wait(), 0);
}

TEST(Rules, TheMostSpecificPatternWinsWhateverTheOrder) {
  std::vector<std::pair<std::string, std::size_t>> rules = {{"#", 2},   {"+/b/c", 3}, {"a/#", 4},
                                                            {"a/+", 5}, {"a/b", 6},   {"a", 7}};
  for (int order = 0; order < 2; ++order) {
    ScratchBus bus;
    bus->put("a/b", "made before the rules");
    for (const auto& [pattern, depth] : rules) bus->configure(pattern, {.history = depth});
    std::vector<std::size_t> depths;
    for (const char* key : {"z", "z/b/c", "a/b/c", "a/z", "a/b", "a"}) {
      depths.push_back(versions_kept(*bus, key));
    }
    EXPECT_THAT(depths, ElementsAre(2, 3, 4, 5, 6, 7));
    std::ranges::reverse(rules);
  }
}

TEST(Rules, EachFieldIsSetAndInheritedOnItsOwn) {
  ScratchBus bus;
  bus->configure("a/#", {.history = 4});
  bus->configure("a/#", {.ttl = 1h});
  bus->configure("a/b", {.ttl = 2h});
  EXPECT_EQ(versions_kept(*bus, "a/b"), 4);
  const std::vector<Rule> rules = bus.open().rules();
  ASSERT_EQ(rules.size(), 2);
  EXPECT_EQ(std::tuple(rules[0].pattern, rules[0].options.history, rules[0].options.ttl),
            std::tuple("a/#", 4, 1h));
  EXPECT_EQ(rules[1].options.history, std::nullopt);
}

TEST(Rules, ALowerDepthHoldsAtOnceAndFreesMemoryWithTheNextWrite) {
  ScratchBus bus;
  bus->configure("key", {.history = 8});
  for (Seq seq = 1; seq <= 8; ++seq) bus->put("key", patterned(kMiB, seq));
  EXPECT_GT(bus->stats().used_bytes, 8 * kMiB);
  bus->configure("key", {.history = 1});
  EXPECT_THAT(bus->history("key"), ElementsAre(8));
  EXPECT_FALSE(bus->get("key", 7));
  bus->put("key", patterned(kMiB, 9));
  EXPECT_LT(bus->stats().used_bytes, 2 * kMiB);
}

TEST(Rules, ValuesOutOfRangeAreRefused) {
  ScratchBus bus;
  for (const KeyOptions& options : {KeyOptions{},
                                    {.history = 0},
                                    {.history = kMaxHistory + 1},
                                    {.ttl = -1s},
                                    {.ttl = kForever}}) {
    EXPECT_THAT(thrown_by([&] { bus->configure("#", options); }), Fails(Errc::invalid_argument));
  }
  EXPECT_TRUE(bus->rules().empty());
}

TEST(Expiry, IsHeardAsAnEraseAndNeverComesEarly) {
  ScratchBus bus;
  bus->configure("session/#", {.ttl = 30ms});
  bus->configure("session/admin", {.ttl = 0s});
  bus->put("session/admin", "x");
  Subscriber subscriber = bus->subscribe("session/#", {.start = Start::now});
  Publisher<> publisher = bus->publisher("session/1", {.exclusive = true});
  for (int round = 0; round < 2; ++round) {
    publisher.publish("x");
    const Update created = subscriber.next(kLongWait).value();
    const Update expired = subscriber.next(kLongWait).value();
    EXPECT_EQ(std::tuple(expired.key(), expired.kind()), std::tuple("session/1", Kind::erased));
    EXPECT_GE(expired.time() - created.time(), 30ms);
    EXPECT_FALSE(bus->get("session/1"));
  }
  EXPECT_TRUE(bus->get("session/admin"));
}

TEST(Expiry, CountsFromTheLatestPublish) {
  ScratchBus bus({.housekeeping_thread = false});
  bus->configure("key", {.ttl = 20ms});
  for (const auto end = Clock::now() + 100ms; Clock::now() < end;) {
    const Clock::time_point before = Clock::now();
    bus->put("key", "x");
    bus->maintain();
    ASSERT_TRUE(bus->get("key") || Clock::now() - before >= 19ms);
  }
}

TEST(Expiry, AppliesToOlderValuesAndIsDoneByTheNextOpener) {
  ScratchBus bus({.housekeeping_thread = false});
  bus->put("key", "x");
  ASSERT_TRUE(eventually([&] { return bus->get("key")->age() > 2ms; }));
  bus->configure("#", {.ttl = 1ms});
  EXPECT_FALSE(bus.open().get("key"));
}

}  // namespace
}  // namespace latchbus::test
